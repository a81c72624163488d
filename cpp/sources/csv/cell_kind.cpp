#include "sources/csv/cell_kind.hpp"

#include "sources/csv/scanner.hpp"

namespace sigmafit {

std::string_view symbol_in(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest[0] == '%') return rest.substr(0, 1);
    for (const std::string_view sign : {"¢", "£", "¥"}) {
      if (rest.starts_with(sign)) return sign;
    }
    if (rest >= "\u20A0" && rest < "\u20C0") return rest.substr(0, 3);  // Unicode's currency signs
    if (rest[0] != '$') continue;
    std::size_t start = i;
    while (start > 0 && i - start < 2 && text[start - 1] >= 'A' && text[start - 1] <= 'Z') --start;
    return text.substr(start, i + 1 - start);
  }
  return {};
}

CellKind kind_of(std::string_view text, const std::shared_ptr<const Spelling>& spelling) {
  // These say too little to be read, but they are no more names than dates are.
  constexpr std::array partial_times{"",      "%H:%M", "%I:%M %p", "%b-%y",
                                     "%b %y", "%d-%b", "%d/%m",    "%m/%d"};
  if (spelling->is_missing(text)) return CellKind::missing;
  // A column may be called "inf".
  if (std::ranges::none_of(text, is_digit)) return CellKind::text;
  if (text.size() < 20 && std::ranges::all_of(text, is_digit)) return CellKind::number;
  CellFormat format{Quantity::number, "", '.', ',', std::string(symbol_in(text)), spelling};
  if (read_number(text, format)) return CellKind::number;
  std::swap(format.decimal, format.thousands);
  if (read_number(text, format)) return CellKind::number;
  const auto reads = [&](const char* time_format) {
    return read_time(text, time_format).has_value();
  };
  const bool is_time =
      std::ranges::any_of(date_formats, reads) || std::ranges::any_of(partial_times, reads);
  return is_time ? CellKind::time : CellKind::text;
}

}  // namespace sigmafit
