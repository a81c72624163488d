// Expressions as a list of instructions over whole columns. Each has the number of its result.
#pragma once

#include <deque>
#include <memory>
#include <variant>
#include <vector>

#include "kernels/dispatch.hpp"
#include "pass/codes.hpp"

namespace sigmafit {

enum class CalendarPart : std::uint8_t { year, month, weekday, hour };

namespace instruction {

struct Input {
  std::size_t column;
};
struct Constant {
  DD value;
};
/// It keeps a low word if it is exact.
struct Arithmetic {
  Operation operation;
  std::size_t a, b;
  bool is_exact;
};
/// Of nanoseconds since 1970.
struct Calendar {
  CalendarPart part;
  std::size_t time;
};
struct Spline {
  std::size_t x;
  std::vector<SplinePiece> pieces;
};
/// Of a key of the input, or else of an earlier result.
struct Code {
  bool is_key;
  std::size_t of;
  std::shared_ptr<Codes> codes;
};
struct SameText {
  std::size_t key, other;
};

}  // namespace instruction

using Instruction = std::variant<instruction::Input, instruction::Constant, instruction::Arithmetic,
                                 instruction::Calendar, instruction::Spline, instruction::Code,
                                 instruction::SameText>;

/// One thread's means of running instructions.
class Interpreter {
 public:
  /// Of the `program`, it runs what these results need. Throws std::invalid_argument if an
  /// instruction refers to a later one, or to a column that the layout lacks.
  Interpreter(const std::vector<Instruction>& program, const std::vector<std::size_t>& results,
              const Layout& input);

  void run(const Block& block);

  /// Valid until the next run.
  [[nodiscard]] Column result(std::size_t number) const { return results_[number]; }

  /// The input's columns and then its keys, counted as in BadValue, that a result comes from.
  [[nodiscard]] std::vector<std::size_t> sources_of(std::size_t number) const;

 private:
  [[nodiscard]] std::vector<bool> needs_of(const std::vector<std::size_t>& results) const;

  const std::vector<Instruction>& program_;
  const Layout& input_;
  std::vector<std::size_t> needed_;
  std::vector<Column> results_;
  std::vector<Buffer<double>> storage_;
  std::vector<std::unique_ptr<Codes::Coder>> coders_;
};

}  // namespace sigmafit
