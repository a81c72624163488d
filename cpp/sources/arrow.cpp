#include "sources/arrow.hpp"

#include <array>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "sources/array_decode.hpp"

namespace sigmafit {
namespace {

using Kind = Encoding::Kind;
using Entries = std::vector<std::int32_t>;

template <class Struct>
std::shared_ptr<Struct> taken(Struct& value) {
  std::shared_ptr<Struct> held(new Struct(value), [](Struct* own) {
    if (own->release) own->release(own);
    delete own;
  });
  value.release = nullptr;
  return held;
}

template <class T>
const char* kept_by(Chunk& chunk, std::vector<T> values) {
  const auto held = std::make_shared<std::vector<T>>(std::move(values));
  chunk.owners.push_back(held);
  return reinterpret_cast<const char*>(held->data());
}

const std::uint8_t* validity_of(const ArrowArray& array) {
  return array.null_count == 0 ? nullptr : static_cast<const std::uint8_t*>(array.buffers[0]);
}

Array numbers_of(const Encoding& encoding, const ArrowArray& array) {
  Array found{{}, {}, 1, encoding};
  if (encoding.kind == Kind::nothing || array.length == 0) return found;
  found.values = {static_cast<const char*>(array.buffers[1]),
                  static_cast<std::ptrdiff_t>(encoding.bytes), 0};
  found.validity = validity_of(array);
  found.skip(static_cast<std::size_t>(array.offset));
  return found;
}

Array indices_of(const ArrowSchema& schema, const ArrowArray& array) {
  ArrowSchema plain = schema;
  plain.dictionary = nullptr;
  plain.metadata = nullptr;
  return numbers_of(ArrowField(plain).encoding.value_or(Encoding{}), array);
}

template <class Offset>
std::string_view between_offsets(const void* const* buffers, std::size_t i) {
  const auto* offsets = static_cast<const Offset*>(buffers[1]);
  const auto* bytes = static_cast<const char*>(buffers[2]);
  return {(bytes ? bytes : "") + offsets[i], static_cast<std::size_t>(offsets[i + 1] - offsets[i])};
}

/// A view is a length, and then up to 12 bytes of text or a prefix, a buffer and an offset.
std::string_view in_view(const void* const* buffers, std::size_t i) {
  const std::int32_t* view = static_cast<const std::int32_t*>(buffers[1]) + 4 * i;
  const char* start = view[0] <= 12 ? reinterpret_cast<const char*>(view + 1)
                                    : static_cast<const char*>(buffers[2 + view[2]]) + view[3];
  return {start, static_cast<std::size_t>(view[0])};
}

using ReadShort = const ShortText* (*)(const ArrowArray&, std::size_t, std::size_t, ShortText*);

const ShortText* short_from_views(const ArrowArray& array, std::size_t first, std::size_t rows,
                                  ShortText* room) {
  const void* views = static_cast<const char*>(array.buffers[1]) + first * sizeof *room;
  if (std::bit_cast<std::uintptr_t>(views) % alignof(ShortText) != 0)
    views = std::memcpy(room, views, rows * sizeof *room);
  return static_cast<const ShortText*>(views);
}

template <class Offset>
const ShortText* short_from_offsets(const ArrowArray& array, std::size_t first, std::size_t rows,
                                    ShortText* texts) {
  constexpr std::size_t most = ShortText::most_bytes;
  static constexpr auto masks = [] {
    std::array<ShortText, most + 2> all{};
    for (std::size_t size = 1; size <= most; ++size) {
      all[size] = all[size - 1];
      (size <= 4 ? all[size].first : all[size].second) |= std::uint64_t{0xFF} << (size + 3) % 8 * 8;
    }
    return all;
  }();
  const auto* const offsets = static_cast<const Offset*>(array.buffers[1]);
  const auto* const bytes = static_cast<const char*>(array.buffers[2]);
  const std::int64_t end = offsets[array.offset + array.length];
  for (std::size_t i = 0; i < rows; ++i) {
    const std::int64_t start = offsets[first + i];
    const auto size = std::min(static_cast<std::size_t>(offsets[first + i + 1] - start), most + 1);
    std::array<char, most> last{};
    const char* from = last.data();
    if (end - start >= std::int64_t{most}) [[likely]] {
      from = bytes + start;
    } else if (size > 0) {
      std::copy_n(bytes + start, size, last.data());
    }
    std::uint32_t head = 0;
    std::uint64_t rest = 0;
    std::memcpy(&head, from, sizeof head);
    std::memcpy(&rest, from + sizeof head, sizeof rest);
    texts[i] = {(std::uint64_t{head} << 32U & masks[size].first) | size, rest & masks[size].second};
  }
  return texts;
}

template <std::string_view (*TextAt)(const void* const*, std::size_t)>
void read_as_texts(KeyArray& key, const ArrowArray& array, ReadShort read_short) {
  key.read_short_texts = [&array, read_short](std::size_t first, std::size_t rows,
                                              ShortText* room) {
    first += static_cast<std::size_t>(array.offset);
    const ShortText* texts = read_short(array, first, rows, room);
    for_each_null(validity_of(array), first, rows, [&](std::size_t i) {
      if (texts != room) std::copy_n(std::exchange(texts, room), rows, room);
      room[i] = {ShortText::missing_size, 0};
    });
    return texts;
  };
  key.read_texts = [&array](std::size_t first, std::size_t rows, std::string_view* texts,
                            std::string&) {
    const std::uint8_t* const validity = validity_of(array);
    first += static_cast<std::size_t>(array.offset);
    for (std::size_t i = 0; i < rows; ++i) {
      const bool is_null = validity && !bit_at(validity, first + i);
      texts[i] = is_null ? std::string_view() : TextAt(array.buffers, first + i);
    }
  };
}

std::shared_ptr<Dictionary> dictionary_of(const Chunk& texts) {
  return std::make_shared<Dictionary>(texts.rows, [texts](std::size_t entry) {
    std::string_view text;
    std::string unused;
    texts.contents.read_texts(texts.contents.first_text + entry, 1, &text, unused);
    return text;
  });
}

/// The given rows of a chunk, where -1 stands for a missing value.
Chunk picked(const Chunk& from, Entries entries) {
  Chunk chunk{{}, entries.size(), {}};
  const Array& numbers = from.contents.numbers;
  const auto& dictionary = from.contents.dictionary;
  if (dictionary) {
    Entries own(from.rows);
    decode_entries(numbers, 0, from.rows, dictionary->size, own.data());
    for (auto& entry : entries) entry = entry < 0 ? entry : own[entry];
  }
  if (dictionary || from.contents.read_texts) {
    chunk.contents.dictionary = dictionary ? dictionary : dictionary_of(from);
    chunk.contents.numbers = {
        {kept_by(chunk, std::move(entries)), 4, 0}, {}, 1, {Kind::signed_integer, 4}};
    return chunk;
  }
  Encoding encoding = numbers.encoding;
  const bool is_bit = encoding.kind == Kind::bit;
  if (is_bit) encoding = {Kind::unsigned_integer, 1};
  const std::size_t columns = numbers.columns;
  const std::size_t size = encoding.bytes;
  std::vector<char> values(chunk.rows * columns * size);
  std::vector<char> mask(chunk.rows * columns, 1);
  for (std::size_t i = 0; i < mask.size() && size > 0; ++i) {
    const std::int32_t entry = entries[columns == 1 ? i : i / columns];
    const std::size_t column = columns == 1 ? 0 : i % columns;
    if (entry < 0 || is_missing_at(numbers, entry, column)) continue;
    mask[i] = 0;
    if (is_bit) {
      values[i] = static_cast<char>(bit_value_at(numbers, entry));
    } else {
      std::memcpy(&values[i * size], numbers.values.at(entry, column), size);
    }
  }
  const auto grid = [&](std::vector<char>& bytes, std::size_t each) {
    return Grid{kept_by(chunk, std::move(bytes)), static_cast<std::ptrdiff_t>(columns * each),
                static_cast<std::ptrdiff_t>(each)};
  };
  chunk.contents.numbers = {grid(values, size), grid(mask, 1), columns, encoding};
  return chunk;
}

Entries entries_of_runs(const ArrowSchema& schema, const ArrowArray& array) {
  Entries ends(static_cast<std::size_t>(array.children[0]->length));
  decode_entries(indices_of(*schema.children[0], *array.children[0]), 0, ends.size(), INT32_MAX,
                 ends.data());
  Entries entries(static_cast<std::size_t>(array.length));
  auto run = std::ranges::upper_bound(ends, array.offset);
  for (std::int64_t i = 0; i < array.length; ++i) {
    while (run != ends.end() && *run <= array.offset + i) ++run;
    entries[i] = run == ends.end() ? -1 : static_cast<std::int32_t>(run - ends.begin());
  }
  return entries;
}

Chunk chunk_of_lists(const ArrowField& field, Chunk chunk, const ArrowArray& array) {
  Array& lists = chunk.contents.numbers;
  const std::size_t width = field.width.value_or(1);
  if (lists.validity) {
    std::vector<char> mask(chunk.rows);
    for (std::size_t i = 0; i < chunk.rows; ++i)
      mask[i] = static_cast<char>(is_missing_at(lists, i, 0));
    lists.mask = {kept_by(chunk, std::move(mask)), static_cast<std::ptrdiff_t>(width), 1};
  }
  const std::ptrdiff_t size = lists.values.row_stride;
  lists = {{lists.values.start, size * static_cast<std::ptrdiff_t>(width), size},
           lists.mask,
           width,
           lists.encoding,
           validity_of(array)};
  lists.skip(static_cast<std::size_t>(array.offset));
  chunk.rows = static_cast<std::size_t>(array.length);
  return chunk;
}

Chunk chunk_of(const ArrowSchema& schema, const ArrowArray& array,
               const std::shared_ptr<const void>& owner) {
  const ArrowField field(schema);
  Chunk chunk{{}, static_cast<std::size_t>(array.length), {owner}};
  if (schema.dictionary) {
    const Chunk values = chunk_of(*schema.dictionary, *array.dictionary, owner);
    chunk.contents.numbers = indices_of(schema, array);
    if (values.contents.read_texts) {
      chunk.contents.dictionary = dictionary_of(values);
      return chunk;
    }
    Entries entries(chunk.rows);
    decode_entries(chunk.contents.numbers, 0, chunk.rows, values.rows, entries.data());
    return picked(values, std::move(entries));
  }
  if (std::string_view(schema.format) == "+r") {
    return picked(chunk_of(*schema.children[1], *array.children[1], owner),
                  entries_of_runs(schema, array));
  }
  if (field.width) {
    return chunk_of_lists(field, chunk_of(*schema.children[0], *array.children[0], owner), array);
  }
  if (field.encoding) {
    chunk.contents.numbers = numbers_of(*field.encoding, array);
  } else if (field.format[0] == 'v') {
    read_as_texts<in_view>(chunk.contents, array, short_from_views);
  } else if (field.format == "u" || field.format == "z") {
    read_as_texts<between_offsets<std::int32_t>>(chunk.contents, array,
                                                 short_from_offsets<std::int32_t>);
  } else {
    read_as_texts<between_offsets<std::int64_t>>(chunk.contents, array,
                                                 short_from_offsets<std::int64_t>);
  }
  return chunk;
}

void refuse_months(const ArrowField& field, const Array& intervals, std::size_t rows) {
  for (std::size_t i = 0; i < rows * intervals.columns; ++i) {
    const std::size_t row = i / intervals.columns;
    const std::size_t column = i % intervals.columns;
    std::int32_t months = 0;
    std::memcpy(&months, intervals.values.at(row, column), sizeof months);
    if (months != 0 && !is_missing_at(intervals, row, column)) {
      throw StreamFailure((field.name.empty() ? "it" : "column '" + field.name + "'") +
                          " holds intervals of months or years, which have no fixed length");
    }
  }
}

/// `table` is the batch that the array is a field of, or null.
void append(ArrowColumn& column, const ArrowSchema& schema, const ArrowArray& array,
            const ArrowArray* table, const std::shared_ptr<const void>& owner) {
  const ArrowField& field = column.field;
  const auto rows = static_cast<std::size_t>((table ? *table : array).length);
  column.rows += rows;
  if (rows == 0 || !(field.encoding || field.is_text)) return;
  Chunk chunk = chunk_of(schema, array, owner);
  const auto offset = static_cast<std::size_t>(table ? table->offset : 0);
  chunk.contents.skip(offset);
  chunk.rows = rows;
  if (const std::uint8_t* validity = table ? validity_of(*table) : nullptr) {
    Entries entries(rows);
    for (std::size_t i = 0; i < rows; ++i)
      entries[i] = bit_at(validity, offset + i) ? static_cast<std::int32_t>(i) : -1;
    chunk = picked(chunk, std::move(entries));
  }
  const Array numbers = chunk.contents.numbers;
  if (numbers.encoding.kind == Kind::interval) refuse_months(field, numbers, rows);
  if (numbers.encoding.kind == Kind::decimal) {
    // As keys, they may have more digits than two doubles hold.
    chunk.contents.first_text = 0;
    chunk.contents.read_texts = [numbers, scale = field.scale](std::size_t first, std::size_t count,
                                                               std::string_view* texts,
                                                               std::string& storage) {
      write_decimals(numbers, scale, first, {texts, count}, storage);
    };
  }
  column.chunks.push_back(std::move(chunk));
}

void check(ArrowArrayStream& stream, int status) {
  if (status == 0) return;
  const char* message = stream.get_last_error(&stream);
  throw StreamFailure(message ? message : "error " + std::to_string(status));
}

}  // namespace

ArrowColumn ArrowColumn::of_array(const ArrowSchema& schema, ArrowArray& array) {
  ArrowColumn column(schema);
  const auto own = taken(array);
  append(column, schema, *own, nullptr, own);
  return column;
}

KeyArray ArrowColumn::first_contents() const {
  if (!field.encoding && !field.is_text) throw std::invalid_argument("the type cannot be read");
  if (!chunks.empty()) return chunks.front().contents;
  return {{{}, {}, field.width.value_or(1), field.encoding.value_or(Encoding{})}, {}, {}};
}

ArrowStream::ArrowStream(ArrowArrayStream& stream) : stream_(taken(stream)) {
  if (!stream_->release) throw StreamFailure("the stream has been read already");
  ArrowSchema schema{};
  check(*stream_, stream_->get_schema(stream_.get(), &schema));
  schema_ = taken(schema);
}

std::vector<ArrowField> ArrowStream::fields() const {
  if (std::string_view(schema_->format) != "+s")
    throw StreamFailure("the stream holds one column, not a table");
  std::vector<ArrowField> found;
  found.reserve(static_cast<std::size_t>(schema_->n_children));
  for (std::int64_t j = 0; j < schema_->n_children; ++j) found.emplace_back(*schema_->children[j]);
  return found;
}

std::shared_ptr<ArrowArray> ArrowStream::next_batch() {
  ArrowArray batch{};
  check(*stream_, stream_->get_next(stream_.get(), &batch));
  return batch.release ? taken(batch) : nullptr;
}

std::vector<ArrowColumn> ArrowStream::read(const std::vector<std::size_t>& places,
                                           std::size_t least_rows) {
  std::vector<ArrowColumn> columns;
  for (const auto j : places) {
    if (j >= static_cast<std::size_t>(schema_->n_children))
      throw std::out_of_range("no such field");
    columns.emplace_back(*schema_->children[j]);
  }
  while (columns.at(0).rows < least_rows) {
    const auto batch = next_batch();
    if (!batch) break;
    for (std::size_t c = 0; c < places.size(); ++c) {
      append(columns[c], *schema_->children[places[c]], *batch->children[places[c]], batch.get(),
             batch);
    }
  }
  return columns;
}

ArrowColumn ArrowStream::read_column() {
  ArrowColumn column(*schema_);
  while (const auto batch = next_batch()) append(column, *schema_, *batch, nullptr, batch);
  return column;
}

}  // namespace sigmafit
