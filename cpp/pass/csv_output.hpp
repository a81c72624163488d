// Cells of CSV output.
#pragma once

#include <string>
#include <string_view>

namespace sigmafit {

/// Quoted where needed. A cell that a spreadsheet would run as a formula gets an apostrophe.
void append_text(std::string& line, std::string_view cell);

/// The shortest text that reads back as the same number.
void append_number(std::string& line, double value);

}  // namespace sigmafit
