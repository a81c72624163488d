// One pass over a source that Python supplied: the GIL, Ctrl-C and progress.
#pragma once

#include <optional>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "pass/row_sink.hpp"

namespace sigmafit {

/// Runs Python's signal handlers, so that Ctrl-C stops the work.
void check_signals();

/// The same, and then calls the watcher unless it is None.
void report(py::handle watcher, std::uint64_t progress);

/// Lets other Python threads run, unless the work is over sooner than the GIL would come back.
class Unlocked {
 public:
  Unlocked(std::optional<std::size_t> rows, std::size_t terms) {
    if (!rows || (*rows + 100) * terms * terms > 100'000) released_.emplace();
  }

 private:
  std::optional<WithoutGil> released_;
};

/// Stands in for a source, and sends its results per row to `write` as CSV instead of to an array.
struct CsvOutput {
  py::object rows;
  std::size_t kept;
  py::function write;
};

/// A row of results per input row, and at how many rows the fit cannot estimate the mean.
using Predicted = std::pair<py::array_t<double>, std::uint64_t>;

class Pass {
 public:
  /// `rows` is a Source or a tuple for `source_of_arrays`. `watcher` is None, or is called now and
  /// then with the source's progress. Both must outlive this.
  Pass(py::handle rows, std::size_t threads, py::handle watcher);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  [[nodiscard]] Source& source() const { return *source_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const std::optional<CsvWriter>& csv() const { return csv_; }
  [[nodiscard]] Unlocked unlock(std::size_t terms) const {
    // Keys may call back into Python from other threads.
    return {arrays_ && !csv_ && arrays_->layout().keys == 0 ? arrays_->rows() : std::nullopt,
            terms};
  }

  /// Calls write(destination) without the GIL, and returns its `width` results for each row.
  template <class Write>
  Predicted per_row(std::size_t width, std::size_t terms, Write write) const {
    const auto run = [&](const Destination& destination) {
      const Unlocked unlocked = unlock(terms + width);
      return write(destination);
    };
    if (const auto count = source_->rows(); count && !csv_) {
      py::array_t<double> output({*count, width});
      return {output, run(output.mutable_data())};
    }
    GrowingArray output;
    const std::uint64_t inestimable =
        csv_ ? run(*csv_)
             : run(RowWriter([&](std::span<const double> values) { output.append(values); }));
    return {output.release(width), inestimable};
  }

 private:
  std::optional<ArraySource> arrays_;
  std::optional<CsvWriter> csv_;
  Source* source_ = nullptr;
  Schedule schedule_;
};

/// Binds a function whose first arguments are those of a Pass, and whose others have these names.
template <class Function, class... Names>
void def_pass(py::module_& module, const char* name, Function function, Names... options) {
  module.def(name, function, py::arg("source"), py::arg("threads"), py::arg("watcher"),
             py::pos_only(), py::arg(options)...);
}

}  // namespace sigmafit
