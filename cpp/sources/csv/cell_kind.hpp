// What a cell could be, before its column's format is known. It asks the readers of cells.
#pragma once

#include <array>

#include "sources/csv/cell.hpp"

namespace sigmafit {

/// A time of day may follow any of these. Month-first with dots is not in use anywhere.
inline constexpr std::array date_formats{
    "%Y-%m-%d",  "%Y/%m/%d",  "%Y.%m.%d", "%Y-%m",    "%Y/%m",    "%m/%Y",
    "%d/%m/%Y",  "%m/%d/%Y",  "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d/%m/%y",
    "%m/%d/%y",  "%d-%m-%y",  "%m-%d-%y", "%d.%m.%y", "%y-%m-%d", "%y/%m/%d",
    "%y.%m.%d",  "%d %b %Y",  "%d-%b-%Y", "%d/%b/%Y", "%d %b %y", "%d-%b-%y",
    "%d. %b %Y", "%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%b %Y",    "%b-%Y"};

enum class CellKind : char { missing = '-', number = '0', time = 't', text = 'a' };

/// For a trimmed cell in UTF-8.
CellKind kind_of(std::string_view text, const std::shared_ptr<const Spelling>& spelling);

/// The first percent or currency sign in UTF-8, with the capitals of one like "US$"; or nothing.
std::string_view symbol_in(std::string_view text);

}  // namespace sigmafit
