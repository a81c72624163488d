#include "bindings/pass.hpp"

namespace sigmafit {

void check_signals() {
  with_gil([] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

void report(py::handle watcher, std::uint64_t progress) {
  with_gil([&] {
    check_signals();
    if (!watcher.is_none()) watcher(progress);
  });
}

Pass::Pass(py::handle rows, std::size_t threads, py::handle watcher) {
  if (!PyTuple_Check(rows.ptr()) && py::isinstance<CsvOutput>(rows)) {
    const auto& output = rows.cast<const CsvOutput&>();
    rows = output.rows;
    csv_ = {output.kept,
            [&output](std::string_view text) { with_gil([&] { output.write(py::bytes(text)); }); }};
  }
  source_ = PyTuple_Check(rows.ptr())
                ? &arrays_.emplace(source_of_arrays(py::reinterpret_borrow<py::tuple>(rows)))
                : &rows.cast<Source&>();
  schedule_ = {threads, [this, watcher] { report(watcher, source_->progress()); }};
}

}  // namespace sigmafit
