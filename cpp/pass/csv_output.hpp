// Cells of CSV output. Each function returns the end of what it wrote.
#pragma once

#include <string_view>

namespace sigmafit {

constexpr std::size_t room_for_number = 48;
constexpr std::size_t room_for_text(std::size_t bytes) { return 2 * bytes + 3; }

/// Quoted where needed. A cell that a spreadsheet would run as a formula gets an apostrophe.
char* write_text(char* to, std::string_view cell);

/// The shortest text that reads back as the same number. A count has no exponent.
char* write_number(char* to, double value);

}  // namespace sigmafit
