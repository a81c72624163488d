// A libFuzzer target for the CSV reader. An input is four bytes of options and then the text.
// Besides touching no stray byte, the reader must give the same rows or the same error wherever
// the text is cut and under every kernel.
#include <array>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>

#include "kernels/dispatch.hpp"
#include "pass/csv_output.hpp"
#include "sources/csv/csv_source.hpp"

using namespace sigmafit;

namespace {

constexpr std::size_t option_bytes = 4;

CsvTable table_for(const std::uint8_t* options) {
  static const auto spelling = std::make_shared<Spelling>(
      Spelling{{"na", "#n/a"}, {"none"}, {-9}, {" ", "\xc2\xa0"}, {"-"}});
  static const std::array<CellFormat, 8> formats{{
      {Quantity::number, "", '.', 0, "", spelling},
      {Quantity::number, "", '.', ',', "", spelling},
      {Quantity::number, "", ',', '.', "", spelling},
      {Quantity::number, "", '.', ',', "%", spelling},
      {Quantity::time_stamp, "%Y-%m-%d", '.', 0, "", spelling},
      {Quantity::time_stamp, "%a %d %b %y %I:%M:%S.%f%p %z", '.', 0, "", spelling},
      {Quantity::time_stamp, "%Y%j%H%M", '.', 0, "", spelling},
      {Quantity::duration, "", '.', 0, "", spelling},
  }};
  const std::size_t width = 1 + options[0] / 8 % 4;
  CsvTable table{};
  table.dialect = {",; \t"[options[0] % 4], options[0] / 4 % 2 == 0 ? '\n' : '\r'};
  table.shape = {width, options[0] / 32 % 2 == 1, options[0] >= 128 ? 0 : width - 1, width / 2};
  table.columns = {{0, formats[options[1] % 8]}, {width - 1, formats[options[1] / 8 % 8]}};
  if (options[2] % 2 == 1) table.keys.push_back({width / 2, formats[options[2] / 2 % 8]});
  return table;
}

void append_number(std::string& transcript, double value) {
  std::string text(room_for_number, '\0');
  text.resize(static_cast<std::size_t>(write_number(text.data(), value) - text.data()));
  if (!std::isnan(value) && std::strtod(text.c_str(), nullptr) != value) std::abort();
  transcript += text;
}

void append_text(std::string& transcript, std::string_view cell) {
  std::string text(room_for_text(cell.size()), '\0');
  transcript.append(text.data(), write_text(text.data(), cell));
}

void append_rows(std::string& transcript, const Block& block) {
  for (std::size_t row = 0; row < block.rows; ++row) {
    const auto append_value = [&](Column column) {
      append_number(transcript, column.hi[row]);
      if (column.lo) append_number(transcript, column.lo[row]);
    };
    for (const Column column : block.columns) append_value(column);
    for (const KeyColumn& key : block.keys) {
      key.texts ? append_text(transcript, key.texts[row]) : append_value(key.numbers);
    }
    transcript += '\n';
  }
}

/// Every row that is read, and then the error if there is one.
std::string transcript_of(std::string_view text, const CsvTable& table, std::size_t piece_bytes) {
  const Stream read = [&](std::size_t count) {
    const std::string_view part = text.substr(0, count);
    text.remove_prefix(part.size());
    return std::make_shared<std::string_view>(part);
  };
  CsvSource source(read, table, piece_bytes);
  const auto reader = source.reader();
  std::string transcript;
  try {
    for (Piece piece; source.claim(piece); ++piece.number) {
      reader->open(piece);
      while (const Block* block = reader->next()) append_rows(transcript, *block);
    }
  } catch (const BadText& bad) {
    transcript += static_cast<char>(bad.problem) + std::to_string(bad.line);
  }
  return transcript;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < option_bytes) return 0;
  const std::string_view text(reinterpret_cast<const char*>(data) + option_bytes,
                              size - option_bytes);
  const CsvTable table = table_for(data);
  const auto kernels = usable_kernels();
  use_kernel(kernels.front()->name);
  const std::string whole = transcript_of(text, table, size);
  use_kernel(kernels[data[2] / 16 % kernels.size()]->name);
  if (transcript_of(text, table, 1U + data[3]) != whole) std::abort();
  return 0;
}
