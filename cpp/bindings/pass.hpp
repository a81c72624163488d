// One pass over a source that Python supplied: the GIL, Ctrl-C and progress.
#pragma once

#include <optional>

#include "bindings/arrays.hpp"

namespace sigmafit {

/// Runs Python's signal handlers, so that Ctrl-C stops the work.
void check_signals();

/// Lets other Python threads run, unless the work is over sooner than the GIL would come back.
class Unlocked {
 public:
  Unlocked(std::optional<std::size_t> rows, std::size_t terms) {
    if (!rows || (*rows + 100) * terms * terms > 100'000) released_.emplace();
  }

 private:
  std::optional<py::gil_scoped_release> released_;
};

class Pass {
 public:
  /// `rows` is a Source or a tuple for `source_of_arrays`. `watcher` is None, or is called now and
  /// then with the source's progress. Both must outlive this.
  Pass(py::handle rows, std::size_t threads, py::handle watcher);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  [[nodiscard]] Source& source() const { return *source_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] Unlocked unlock(std::size_t terms) const { return {source_->rows(), terms}; }

 private:
  std::optional<ArraySource> arrays_;
  Source* source_;
  Schedule schedule_;
};

}  // namespace sigmafit
