#include "bindings/paths.hpp"

#include <pybind11/stl.h>

#include "bindings/pass.hpp"
#include "bindings/solution.hpp"
#include "fit/folds.hpp"
#include "fit/paths/chosen.hpp"
#include "fit/paths/lasso.hpp"
#include "fit/paths/subsets.hpp"

namespace sigmafit {
namespace {

using Pairs = std::vector<std::pair<std::shared_ptr<Moments>, std::shared_ptr<Moments>>>;

py::array_t<double> matrix_of(const std::vector<std::vector<double>>& rows, std::size_t width) {
  return tabulate(rows.size(), width, [&](std::size_t i, std::size_t j) { return rows[i][j]; });
}

py::tuple candidates_of(const Search& search, const Moments& all, const Pairs& pairs,
                        bool intercept, std::size_t threads, py::handle watcher) {
  std::vector<Fold> folds;
  for (const auto& [training, held] : pairs) folds.push_back({training, held});
  SearchProgress progress = 0;
  const Candidates found = [&] {
    const WithoutGil released;
    const auto beat = [&] { report(watcher, progress * 100 / whole_search / (1 + folds.size())); };
    return find_candidates(all, folds, intercept, search, {threads, beat}, progress);
  }();
  return py::make_tuple(matrix_of(found.params, all.basis().term_count), array_of(found.errors),
                        matrix_of(found.held_errors, found.errors.size()));
}

void bind_folds(py::module_& module) {
  module.attr("FEW_FOLDS") = few_folds;
  py::class_<RowSplit>(module, "RowSplit")
      .def(py::init<std::uint64_t, double, std::uint64_t>())
      .def_readonly("rows_seen", &RowSplit::rows_seen);
  def_pass(
      module, "split_in_stretches",
      [](py::handle rows, std::size_t threads, py::handle watcher, std::size_t count) {
        const Pass pass(rows, threads, watcher);
        const WithoutGil released;
        return RowSplit::in_stretches(pass.source(), count, pass.schedule());
      },
      "count");
  def_pass(
      module, "accumulate_folds",
      [](py::handle rows, std::size_t threads, py::handle watcher, RowSplit& split,
         Missing missing) {
        const Pass pass(rows, threads, watcher);
        const WithoutGil released;
        return accumulate_folds(pass.source(), split, missing, pass.schedule());
      },
      "split", "missing");
  def_pass(
      module, "accumulate_term_folds",
      [](py::handle rows, std::size_t threads, py::handle watcher, RowSplit& split,
         const std::vector<TermShape>& terms, const std::vector<std::shared_ptr<Codes>>& factors,
         Missing missing) {
        const Pass pass(rows, threads, watcher);
        const WithoutGil released;
        return accumulate_folds(pass.source(), split, terms, factors, missing, pass.schedule());
      },
      "split", "terms", "factors", "missing");
}

}  // namespace

void bind_paths(py::module_& module) {
  bind_folds(module);
  module.attr("MAX_BEST_COLUMNS") = max_best_columns;
  py::class_<Penalty>(module, "Penalty").def(py::init<double, bool, bool>());
  py::class_<Search>(module, "Search")
      .def_static("lasso",
                  [](const Penalty& penalty, const std::vector<double>& alphas) {
                    return Search([=](const Gram& gram, SearchProgress& progress) {
                      return lasso_path(gram, penalty, alphas, progress);
                    });
                  })
      .def_static("subsets",
                  [](bool is_best, std::size_t most) {
                    return Search([=](const Gram& gram, SearchProgress& progress) {
                      return (is_best ? best_subsets : forward_subsets)(gram, most, progress);
                    });
                  })
      .def("run", candidates_of);
  module.def("greatest_alpha", [](const Moments& moments, bool intercept, const Penalty& penalty) {
    return greatest_alpha(Gram(moments, intercept), penalty);
  });
  module.def("columns_of", [](const TermSums& sums, const Design& design) {
    const WithoutGil released;
    return columns_of(sums, design);
  });
  module.def(
      "solve_chosen", [](std::shared_ptr<TermSums> sums, const Design* design, const Model& model,
                         std::vector<double> slopes, bool is_refitted, bool flat) {
        Solution solution = [&] {
          const WithoutGil released;
          const Heartbeat heartbeat = check_signals;
          const Pacer pacer(heartbeat);
          return solve_chosen(std::move(sums), design, model, {std::move(slopes), is_refitted});
        }();
        return present(std::move(solution), flat);
      });
}

}  // namespace sigmafit
