#include "bindings/formulas.hpp"

#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <array>
#include <cstring>

#include "bindings/pass.hpp"
#include "bindings/solution.hpp"
#include "fit/design_solution.hpp"
#include "moments/decay.hpp"
#include "moments/tally_sink.hpp"
#include "stages/expressions.hpp"
#include "stages/required_keys.hpp"

namespace sigmafit {
namespace {

using namespace instruction;

/// Each of its methods adds an instruction, and returns the number of the result.
struct Program {
  std::size_t add(Instruction step) {
    steps.push_back(std::move(step));
    return steps.size() - 1;
  }

  std::vector<Instruction> steps;
};

/// A source through its expressions.
struct Derived {
  Derived(Source& input, Derivation derivation)
      : stage(std::move(derivation)), source(input, stage) {
    stage.read_from(input.layout());
  }

  Expressions stage;
  StagedSource source;
};

std::unique_ptr<Derived> derive(
    Source& input, const Program& program, std::vector<std::size_t> outputs, std::size_t predictors,
    std::optional<std::size_t> condition,
    const std::optional<py::array_t<std::int8_t, py::array::c_style>>& mask, bool keeps_rows,
    std::size_t own_keys, std::optional<double> deviation) {
  Derivation derivation{program.steps, std::move(outputs), predictors, condition, {},
                        keeps_rows,    own_keys,           deviation};
  if (mask) derivation.mask = std::span(mask->data(), static_cast<std::size_t>(mask->size()));
  return std::make_unique<Derived>(input, std::move(derivation));
}

py::list labels_in(const Codes& codes) {
  py::list labels;
  for (std::size_t code = 0; code < codes.size(); ++code)
    labels.append(py::bytes(codes.label_of(code)));
  return labels;
}

void bind_programs(py::module_& module) {
  using enum Operation;
  py::native_enum<Operation> operations(module, "Operation", "enum.Enum");
  for (const auto& [name, operation] :
       std::initializer_list<std::pair<const char*, Operation>>{{"ADD", add},
                                                                {"SUBTRACT", subtract},
                                                                {"MULTIPLY", multiply},
                                                                {"DIVIDE", divide},
                                                                {"FLOOR_DIVIDE", floor_divide},
                                                                {"REMAINDER", remainder},
                                                                {"POWER", power},
                                                                {"MINIMUM", minimum},
                                                                {"MAXIMUM", maximum},
                                                                {"LESS", less},
                                                                {"LESS_EQUAL", less_equal},
                                                                {"EQUAL", equal},
                                                                {"BOTH", both},
                                                                {"EITHER", either},
                                                                {"NEGATION", negation},
                                                                {"ABS", absolute},
                                                                {"SQRT", sqrt},
                                                                {"EXP", exp},
                                                                {"LOG", log},
                                                                {"LOG2", log2},
                                                                {"LOG10", log10},
                                                                {"LOG1P", log1p},
                                                                {"SIN", sin},
                                                                {"COS", cos}}) {
    operations.value(name, operation);
  }
  operations.finalize();
  py::native_enum<CalendarPart>(module, "CalendarPart", "enum.Enum")
      .value("YEAR", CalendarPart::year)
      .value("MONTH", CalendarPart::month)
      .value("WEEKDAY", CalendarPart::weekday)
      .value("HOUR", CalendarPart::hour)
      .finalize();
  py::class_<Codes, std::shared_ptr<Codes>>(module, "Codes")
      .def(py::init())
      .def(py::init<const std::vector<std::string>&, double>())
      .def_property_readonly("has_met_others", &Codes::has_met_others)
      .def("labels", labels_in);
  using Size = std::size_t;
  py::class_<Program>(module, "Program")
      .def(py::init())
      .def("input", [](Program& it, Size column) { return it.add(Input{column}); })
      .def("constant", [](Program& it, double hi, double lo) { return it.add(Constant{{hi, lo}}); })
      .def("operate", [](Program& it, Operation operation, Size a, Size b,
                         bool is_exact) { return it.add(Arithmetic{operation, a, b, is_exact}); })
      .def("calendar",
           [](Program& it, CalendarPart part, Size time) { return it.add(Calendar{part, time}); })
      .def("spline",
           [](Program& it, Size x, const std::vector<std::array<double, 5>>& pieces) {
             Spline step{x, {}};
             for (const auto& [knot, a, b, c, d] : pieces)
               step.pieces.push_back({knot, {a, b, c, d}});
             return it.add(std::move(step));
           })
      .def("code",
           [](Program& it, bool is_key, Size of, const std::shared_ptr<Codes>& codes) {
             return it.add(Code{is_key, of, codes});
           })
      .def("same_text",
           [](Program& it, Size key, Size other) { return it.add(SameText{key, other}); });
  py::class_<Derived>(module, "Derived")
      .def(py::init(&derive), py::keep_alive<1, 2>(), py::keep_alive<1, 7>())
      .def_property_readonly("source", [](Derived& it) -> Source& { return it.source; })
      .def_property_readonly("rows_seen", [](const Derived& it) { return it.stage.rows_seen(); })
      .def_property_readonly("rows_rejected",
                             [](const Derived& it) { return it.stage.rows_rejected(); });
}

using Factors = std::vector<std::uint32_t>;

TermSums accumulate_term_rows(py::handle rows, std::size_t threads, py::handle watcher,
                              const std::vector<TermShape>& shapes,
                              const std::vector<std::shared_ptr<Codes>>& factors, Missing missing) {
  const Pass pass(rows, threads, watcher);
  const WithoutGil released;
  return with_required_keys(pass.source(), missing, [&](Source& source) {
    return accumulate_terms(source, shapes, factors, missing, pass.schedule());
  });
}

using CodedTerm = std::pair<Monomial, std::vector<std::pair<std::uint32_t, bool>>>;

Design design_of(const std::vector<CodedTerm>& coded, std::vector<Factors> levels, bool intercept) {
  std::vector<DesignTerm> terms;
  for (const auto& [variables, factors] : coded) {
    auto& term = terms.emplace_back(DesignTerm{variables, {}});
    for (const auto& [factor, omits_base] : factors) term.factors.push_back({factor, omits_base});
  }
  return {std::move(terms), std::move(levels), intercept};
}

py::tuple solve_terms(std::shared_ptr<TermSums> sums, const Design& design, const Model& model,
                      bool flat, std::size_t threads, std::size_t least_eliminated) {
  Solution solution = [&] {
    const Unlocked unlocked(0, design.columns());
    return solve_design(std::move(sums), design, model.ridge, Detail::coefficients,
                        {threads, check_signals}, least_eliminated);
  }();
  return present(std::move(solution), flat);
}

py::bytes tallies_of(const TermSums& sums) {
  std::string bytes;
  serialize_tallies(sums, bytes);
  return bytes;
}

std::shared_ptr<Moments> moments_of(const TermSums& sums) {
  return std::const_pointer_cast<Moments>(sums.moments);
}

TermSums from_parts(std::shared_ptr<Moments> moments, const py::bytes& tallies) {
  const auto bytes = static_cast<std::string_view>(tallies);
  return bytes.empty() ? TermSums{std::move(moments), {}, {}}
                       : deserialize_tallies(std::move(moments), bytes);
}

/// By factor and level, whether the target has rows there.
std::vector<std::vector<bool>> levels_with_rows(const TermSums& sums, std::size_t target) {
  std::vector<std::vector<bool>> found;
  found.reserve(sums.labels.size());
  for (const auto& labels : sums.labels) found.emplace_back(labels.size());
  for (const Tally& table : sums.targets.at(target).tables) {
    for (std::size_t i = 0; i < table.levels.size(); ++i)
      found[table.factors[i % table.factors.size()]][table.levels[i]] = true;
  }
  return found;
}

}  // namespace

void bind_formulas(py::module_& module) {
  bind_programs(module);
  module.attr("MANY_LEVELS") = many_levels;
  py::class_<TermShape>(module, "TermShape").def(py::init<Monomial, Factors>());
  py::class_<Design>(module, "Design").def(py::init(&design_of));
  py::class_<TermSums, std::shared_ptr<TermSums>>(module, "TermSums")
      .def(py::init(&from_parts))
      .def_property_readonly("moments", moments_of)
      .def("labels",
           [](const TermSums& sums, std::size_t factor) {
             py::list labels;
             for (const std::string& label : sums.labels.at(factor))
               labels.append(py::bytes(label));
             return labels;
           })
      .def_property_readonly("factors", [](const TermSums& sums) { return sums.labels.size(); })
      .def("levels_with_rows", levels_with_rows)
      .def("plus", &TermSums::plus)
      .def("decayed", py::overload_cast<TermSums, double>(decayed))
      .def("of_targets", &TermSums::of_targets)
      .def("tallies",
           [](const TermSums& sums) {
             return sums.targets.empty() ? py::bytes() : tallies_of(sums);
           })
      .def("__reduce__", [](const py::object& sums) {
        return py::make_tuple(py::type::of(sums),
                              py::make_tuple(sums.attr("moments"), sums.attr("tallies")()));
      });
  def_pass(module, "accumulate_terms", accumulate_term_rows, "terms", "factors", "missing");
  module.def("solve_terms", solve_terms);
}

}  // namespace sigmafit
