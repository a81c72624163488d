#include "sources/arrow_types.hpp"

#include <cstring>
#include <map>
#include <set>

namespace sigmafit {
namespace {

using Kind = Encoding::Kind;

Encoding encoded(Kind kind, std::size_t bytes, Quantity quantity = Quantity::number,
                 double tick = 1) {
  return {kind, bytes, false, quantity, {tick, 0}};
}

/// "d:precision,scale" or "d:precision,scale,bits"
Encoding decimal_encoding(const std::string& format, int& scale) {
  const std::size_t first = format.find(',');
  const std::size_t second = format.find(',', first + 1);
  scale = std::stoi(format.substr(first + 1));
  DD power{1, 0};
  for (int i = 0; i < std::abs(scale); ++i) power = power * DD{10, 0};
  const std::size_t bits =
      second == std::string::npos ? 128 : std::stoul(format.substr(second + 1));
  return {Kind::decimal, bits / 8, false, Quantity::number, scale > 0 ? DD{1, 0} / power : power};
}

/// "t", then d for a date, s for a time stamp in UTC, t for a time of day or D for a duration.
std::optional<Encoding> time_encoding(const std::string& format) {
  static const std::map<char, double> nanoseconds = {
      {'D', 86400e9}, {'s', 1e9}, {'m', 1e6}, {'u', 1e3}, {'n', 1}};
  if (format == "tin") return encoded(Kind::interval, 16, Quantity::duration);
  if (format.size() < 3 || format[1] == 'i' || !nanoseconds.contains(format[2]))
    return std::nullopt;
  const bool is_short = format == "tdD" || format == "tts" || format == "ttm";
  const bool is_stamp = format[1] == 'd' || format[1] == 's';
  Encoding encoding =
      encoded(Kind::signed_integer, is_short ? 4 : 8,
              is_stamp ? Quantity::time_stamp : Quantity::duration, nanoseconds.at(format[2]));
  encoding.has_infinity = is_stamp;  // as DuckDB and PostgreSQL write it
  return encoding;
}

/// pandas counts periods from 1970, and describes them as in {"freq": "2Q-MAR"}. They become their
/// start times.
std::optional<Encoding> period_encoding(const std::string& description) {
  static const std::map<std::string, double> nanoseconds = {
      {"D", 86400e9}, {"h", 3600e9}, {"H", 3600e9}, {"min", 60e9}, {"T", 60e9}, {"s", 1e9},
      {"S", 1e9},     {"ms", 1e6},   {"L", 1e6},    {"us", 1e3},   {"U", 1e3},  {"ns", 1}};
  const std::size_t end = description.rfind('"');
  const std::size_t start = description.find_last_of("\"0123456789", end - 1) + 1;
  const std::string frequency = description.substr(start, end - start);
  const std::string unit = frequency.substr(0, frequency.find('-'));
  const auto anchor = [&](std::string_view names) {
    return static_cast<std::int64_t>(names.find(frequency.substr(unit.size())) / 4 % 12);
  };
  Encoding encoding = encoded(Kind::signed_integer, 8, Quantity::time_stamp);
  if (nanoseconds.contains(unit)) {
    encoding.tick.hi = nanoseconds.at(unit);
  } else if (unit == "W") {
    encoding.days = 7;
    encoding.offset = anchor("-SUN-MON-TUE-WED-THU-FRI-SAT") - 10;
  } else if (unit == "M" || unit == "Q" || unit == "Y" || unit == "A") {
    encoding.months = unit == "M" ? 1 : (unit == "Q" ? 3 : 12);
    encoding.offset = -anchor("-DEC-NOV-OCT-SEP-AUG-JUL-JUN-MAY-APR-MAR-FEB-JAN");
  } else {
    return std::nullopt;
  }
  return encoding;
}

const ArrowSchema& values_of(const ArrowSchema& schema) {
  if (schema.dictionary) return values_of(*schema.dictionary);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): schemas are never temporaries
  return std::string_view(schema.format) == "+r" ? values_of(*schema.children[1]) : schema;
}

}  // namespace

std::string metadata_of(const ArrowSchema& schema, std::string_view key) {
  const char* next = schema.metadata;
  const auto take_count = [&] {
    std::uint32_t count = 0;
    std::memcpy(&count, next, sizeof count);
    next += sizeof count;
    return count;
  };
  const auto take_text = [&] {
    const std::size_t size = take_count();
    return std::string_view((next += size) - size, size);
  };
  for (std::size_t left = next ? take_count() : 0; left > 0; --left) {
    const bool is_wanted = take_text() == key;
    if (const std::string_view value = take_text(); is_wanted) return std::string(value);
  }
  return {};
}

ArrowField::ArrowField(const ArrowSchema& schema)
    : name(schema.name ? schema.name : ""),
      format(values_of(schema).format),
      is_ordered(schema.dictionary != nullptr && schema.flags % 2 == 1) {
  static const std::map<std::string, Encoding> plain = {
      {"n", encoded(Kind::nothing, 0, Quantity::unknown)},
      {"b", encoded(Kind::bit, 0)},
      {"c", encoded(Kind::signed_integer, 1)},
      {"C", encoded(Kind::unsigned_integer, 1)},
      {"s", encoded(Kind::signed_integer, 2)},
      {"S", encoded(Kind::unsigned_integer, 2)},
      {"i", encoded(Kind::signed_integer, 4)},
      {"I", encoded(Kind::unsigned_integer, 4)},
      {"l", encoded(Kind::signed_integer, 8)},
      {"L", encoded(Kind::unsigned_integer, 8)},
      {"e", encoded(Kind::floating, 2)},
      {"f", encoded(Kind::floating, 4)},
      {"g", encoded(Kind::floating, 8)}};
  static const std::set<std::string> texts = {"u", "U", "vu", "z", "Z", "vz"};
  if (format == "_pli128") format = "d:38,0";  // polars' own name for it
  if (metadata_of(schema, "ARROW:extension:name") == "pandas.period") {
    encoding = period_encoding(metadata_of(schema, "ARROW:extension:metadata"));
    format = "period";
  } else if (format.starts_with("+w:") && format == schema.format) {
    const ArrowSchema& element = *schema.children[0];
    const ArrowField inner(element);
    if (&values_of(element) != &element || inner.width || !inner.encoding ||
        inner.encoding->bytes == 0) {
      return;
    }
    encoding = inner.encoding;
    width = std::stoul(format.substr(3));
  } else if (format.starts_with("d:")) {
    encoding = decimal_encoding(format, scale);
  } else if (format.starts_with('t')) {
    encoding = time_encoding(format);
  } else if (plain.contains(format)) {
    encoding = plain.at(format);
  }
  is_text = texts.contains(format);
}

}  // namespace sigmafit
