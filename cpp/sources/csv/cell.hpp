// From the text of a cell to its value.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pass/block.hpp"

namespace sigmafit {

/// What holds for all of a file's columns, in the bytes of its encoding.
struct Spelling {
  /// For a trimmed cell.
  [[nodiscard]] bool is_missing(std::string_view text, bool is_quoted = false) const;

  std::vector<std::string> missing_texts;     ///< in lower case
  std::vector<std::string> missing_unquoted;  ///< likewise, but in quotes they are text
  std::vector<double> missing_values;
  std::vector<std::string> spacers;  ///< marks that can only group digits, such as a no-break space
  std::vector<std::string> minus_signs;
};

struct CellFormat {
  Quantity quantity;
  std::string time_format;  ///< see `read_time`
  char decimal, thousands;  ///< no thousands mark if 0
  std::string symbol;       ///< a currency or percent sign, which is ignored
  std::shared_ptr<const Spelling> spelling;
  bool is_truth = false;       ///< the numbers are written as true and false
  bool doubts_groups = false;  ///< refuse `1.234`, since its mark may as well group digits
  bool is_lenient = false;     ///< a column gets infinity for a cell that is no value
  bool is_level = false;       ///< a key that is a value gets that value's label, but `04` stays
};

/// Turns a key that is not ASCII into UTF-8.
using Recode = std::function<std::string(std::string_view)>;

bool is_ascii(std::string_view text);

/// A cell without the spaces and quotes around it.
std::string_view trim_cell(std::string_view raw);

/// The same with doubled quotes made single.
std::string unescape(std::string_view raw);

/// NaN if the cell is missing, and nothing if it is not a value of this format.
std::optional<DD> read_cell(std::string_view raw, const CellFormat& format);

/// The same for many cells, by the kernel where it can. `lo` is used only for times. Returns how
/// many cells were read before the first that is not a value.
std::size_t read_column(const Cells& cells, const CellFormat& format, double* hi, double* lo);

/// Collects a block's keys: texts as they are written, and times as nanoseconds.
class KeyReader {
 public:
  void clear();
  /// Returns how many cells were read, as `read_column` does. `recode` may be empty.
  std::size_t append(const Cells& cells, const CellFormat& format, const Recode& recode);
  [[nodiscard]] KeyColumn column() const;

 private:
  std::string_view as_level(std::string_view text, const CellFormat& format);

  std::unordered_map<std::string, std::string> levels_;  ///< empty if missing
  std::vector<double> hi_, lo_;
  std::vector<std::string_view> texts_;
  std::deque<std::string> unescaped_;
  std::unordered_map<std::string, std::string> recoded_;
};

/// The nearest float64 to a trimmed number as people write it.
std::optional<double> read_number(std::string_view text, const CellFormat& format);

/// Nanoseconds since 1970 in UTC, for a format of strptime's directives. A time of day may follow
/// a format that has none; alone, after an empty format, it is a duration.
std::optional<DD> read_time(std::string_view text, std::string_view format);

}  // namespace sigmafit
