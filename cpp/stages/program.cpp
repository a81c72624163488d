#include "stages/program.hpp"

#include <cmath>
#include <stdexcept>

#include "base/calendar.hpp"

namespace sigmafit {
namespace {

using namespace instruction;

template <class... Cases>
struct Either : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Either(Cases...) -> Either<Cases...>;

std::vector<std::size_t> operands_of(const Instruction& step) {
  using Numbers = std::vector<std::size_t>;
  return std::visit(Either{[](const Arithmetic& it) { return Numbers{it.a, it.b}; },
                           [](const Calendar& it) { return Numbers{it.time}; },
                           [](const Spline& it) { return Numbers{it.x}; },
                           [](const Code& it) { return it.is_key ? Numbers{} : Numbers{it.of}; },
                           [](const auto&) { return Numbers{}; }},
                    step);
}

std::vector<std::size_t> keys_of(const Instruction& step) {
  if (const auto* same = std::get_if<SameText>(&step)) return {same->key, same->other};
  const auto* code = std::get_if<Code>(&step);
  return code && code->is_key ? std::vector{code->of} : std::vector<std::size_t>{};
}

double part_of(DD nanoseconds, CalendarPart part) {
  constexpr double per_hour = 3600 * nanoseconds_per_second;
  if (!(std::abs(nanoseconds.hi) < 1e28)) return nanoseconds.hi * HUGE_VAL;
  double hours = std::floor(nanoseconds.hi / per_hour);
  const double left = difference(nanoseconds, two_product(hours, per_hour)).hi;
  hours += left < 0 ? -1 : (left >= per_hour ? 1 : 0);
  const double days = std::floor(hours / 24);
  if (part == CalendarPart::hour) return hours - 24 * days;
  if (part == CalendarPart::weekday)
    return days + 3 - 7 * std::floor((days + 3) / 7);  // from a Thursday
  // A month starts within two days of where it would if all were alike.
  double months = std::floor((days + 5) / 30.436875);
  months -= days_before_month(static_cast<std::int64_t>(months)) > static_cast<std::int64_t>(days)
                ? 1
                : 0;
  const double years = std::floor(months / 12);
  return part == CalendarPart::year ? 1970 + years : 1 + months - 12 * years;
}

}  // namespace

Interpreter::Interpreter(const std::vector<Instruction>& program,
                         const std::vector<std::size_t>& results, const Layout& input)
    : program_(program),
      input_(input),
      results_(program.size()),
      storage_(program.size()),
      coders_(program.size()) {
  const std::vector<bool> needs = needs_of(results);
  for (std::size_t i = 0; i < program.size(); ++i) {
    if (!needs[i]) continue;
    needed_.push_back(i);
    const auto* load = std::get_if<Input>(&program[i]);
    if ((load && load->column >= input.types.size()) ||
        std::ranges::any_of(keys_of(program[i]), [&](auto key) { return key >= input.keys; })) {
      throw std::invalid_argument("the input has no such column");
    }
    if (const auto* code = std::get_if<Code>(&program[i]))
      coders_[i] = std::make_unique<Codes::Coder>(*code->codes);
  }
}

std::vector<bool> Interpreter::needs_of(const std::vector<std::size_t>& results) const {
  std::vector<bool> needs(program_.size());
  for (const auto number : results) needs.at(number) = true;
  for (std::size_t i = program_.size(); i-- > 0;) {
    if (!needs[i]) continue;
    for (const auto operand : operands_of(program_[i])) {
      if (operand >= i) throw std::invalid_argument("an instruction needs a later one");
      needs[operand] = true;
    }
  }
  return needs;
}

std::vector<std::size_t> Interpreter::sources_of(std::size_t number) const {
  const std::vector<bool> needs = needs_of({number});
  std::vector<std::size_t> sources;
  for (std::size_t i = 0; i < program_.size(); ++i) {
    if (!needs[i]) continue;
    if (const auto* load = std::get_if<Input>(&program_[i])) sources.push_back(load->column);
    for (const auto key : keys_of(program_[i]))
      sources.push_back(input_.types.size() + (input_.weighted ? 1 : 0) + key);
  }
  return sources;
}

void Interpreter::run(const Block& block) {
  const std::size_t rows = block.rows;
  const std::size_t stride = column_stride(rows);
  for (const auto i : needed_) {
    const auto room = [&](std::size_t words) { return storage_[i].reserve(words * stride); };
    const auto each_row = [&](auto value_at) {
      double* const output = room(1);
      for (std::size_t row = 0; row < rows; ++row) output[row] = value_at(row);
      return Column{output, nullptr};
    };
    results_[i] = std::visit(
        Either{[&](const Input& it) { return block.columns[it.column]; },
               [&](const Constant& it) {
                 double* const output = room(it.value.lo != 0 ? 2 : 1);
                 std::fill_n(output, rows, it.value.hi);
                 if (it.value.lo != 0) std::fill_n(output + stride, rows, it.value.lo);
                 return Column{output, it.value.lo != 0 ? output + stride : nullptr};
               },
               [&](const Arithmetic& it) {
                 const Column a = results_[it.a];
                 const Column b = results_[it.b];

                 double* const hi = room(it.is_exact ? 2 : 1);
                 double* const lo = it.is_exact ? hi + stride : nullptr;
                 kernel().formula.operate({it.operation, rows, a, b, hi, lo});
                 return Column{hi, lo};
               },
               [&](const Calendar& it) {
                 const Column time = results_[it.time];
                 return each_row([&](std::size_t row) {
                   return part_of({time.hi[row], time.lo ? time.lo[row] : 0}, it.part);
                 });
               },
               [&](const Spline& it) {
                 kernel().formula.spline(results_[it.x].hi, rows, it.pieces.data(),
                                         it.pieces.size(), room(1));
                 return Column{room(1), nullptr};
               },
               [&](const Code& it) {
                 coders_[i]->code(it.is_key ? block.keys[it.of] : KeyColumn{results_[it.of]}, rows,
                                  room(1));
                 return Column{room(1), nullptr};
               },
               [&](const SameText& it) {
                 const KeyColumn& a = block.keys[it.key];
                 const KeyColumn& b = block.keys[it.other];
                 return each_row([&](std::size_t row) {
                   const bool is_known =
                       a.is_text() && b.is_text() && a.text_at(row).data() && b.text_at(row).data();
                   return is_known ? static_cast<double>(a.text_at(row) == b.text_at(row))
                                   : std::nan("");
                 });
               }},
        program_[i]);
  }
}

}  // namespace sigmafit
