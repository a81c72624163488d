// A stream's wanted columns in a temporary file, for a second pass.
#pragma once

#include <mutex>
#include <vector>

#include "pass/stage.hpp"

namespace sigmafit {

/// As a stage, it copies each block that passes to a file, which it does not own.
class Spool : public Stage {
 public:
  explicit Spool(int descriptor) : descriptor_(descriptor) {}

  [[nodiscard]] std::size_t products_per_row() const override { return 20; }
  std::unique_ptr<Worker> worker() override;

  /// After the pass, takes its source's final layout.
  void finish(Layout layout);

  /// The same rows again. `columns` are places among the predictors, targets and weights that
  /// passed, and `keys` among the keys. The spool must outlive the source.
  [[nodiscard]] std::unique_ptr<Source> source(std::vector<std::size_t> columns,
                                               std::size_t predictors, bool weighted,
                                               std::vector<std::size_t> keys) const;

 private:
  class Writer;
  class Replay;

  struct Record {
    std::uint64_t first_row, offset;
    std::size_t rows, bytes;
  };

  int descriptor_;
  Layout layout_;
  std::mutex mutex_;
  std::vector<Record> records_;
  std::uint64_t size_ = 0;
};

}  // namespace sigmafit
