// Makes a row missing if it lacks one of its keys, such as the label of its cluster.
#pragma once

#include "pass/screen.hpp"
#include "pass/stage.hpp"

namespace sigmafit {

/// Throws BadValue for an infinite key, and for a missing one if `missing` says so.
class RequiredKeys : public Stage {
 public:
  RequiredKeys(const Layout& input, Missing missing)
      : predictors_(input.predictors), keys_(input.keys), missing_(missing) {}

  [[nodiscard]] std::size_t products_per_row() const override { return keys_; }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  std::unique_ptr<Worker> worker() override;

 private:
  std::size_t predictors_, keys_;
  Missing missing_;
};

/// Calls work(source), through that stage if the source has keys.
template <class Work>
auto with_required_keys(Source& source, Missing missing, Work work) {
  if (source.layout().keys == 0) return work(source);
  RequiredKeys stage(source.layout(), missing);
  StagedSource staged(source, stage);
  return work(staged);
}

}  // namespace sigmafit
