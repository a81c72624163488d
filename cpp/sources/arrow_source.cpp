#include "sources/arrow_source.hpp"

#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>

#include "sources/array_decode.hpp"

namespace sigmafit {
namespace {

using Kind = Encoding::Kind;
using TextAt = std::function<std::string_view(std::size_t)>;

template <class Struct>
std::shared_ptr<Struct> owned(Struct value) {
  return {new Struct(value), [](Struct* held) {
            if (held->release) held->release(held);
            delete held;
          }};
}

void check(ArrowArrayStream& stream, int status) {
  if (status == 0) return;
  const char* message = stream.get_last_error(&stream);
  throw StreamFailure(message ? message : "error " + std::to_string(status));
}

/// "d:precision,scale" or "d:precision,scale,bits"
Encoding decimal_encoding(const std::string& format) {
  const std::size_t first = format.find(',');
  const std::size_t second = format.find(',', first + 1);
  const int scale = std::stoi(format.substr(first + 1));
  DD power{1, 0};
  for (int i = 0; i < std::abs(scale); ++i) power = power * DD{10, 0};
  const std::size_t bits =
      second == std::string::npos ? 128 : std::stoul(format.substr(second + 1));
  return {
      Kind::decimal, bits / 8, false, Quantity::number, scale > 0 ? DD{1, 0} / power : power, 0};
}

std::optional<Encoding> encoding_of(const std::string& format) {
  static const std::map<char, std::pair<Kind, std::size_t>> plain = {
      {'b', {Kind::bit, 0}},
      {'c', {Kind::signed_integer, 1}},
      {'C', {Kind::unsigned_integer, 1}},
      {'s', {Kind::signed_integer, 2}},
      {'S', {Kind::unsigned_integer, 2}},
      {'i', {Kind::signed_integer, 4}},
      {'I', {Kind::unsigned_integer, 4}},
      {'l', {Kind::signed_integer, 8}},
      {'L', {Kind::unsigned_integer, 8}},
      {'e', {Kind::floating, 2}},
      {'f', {Kind::floating, 4}},
      {'g', {Kind::floating, 8}}};
  static const std::map<char, double> nanoseconds = {
      {'D', 86400e9}, {'s', 1e9}, {'m', 1e6}, {'u', 1e3}, {'n', 1}};
  if (format.size() == 1 && plain.contains(format[0])) {
    const auto [kind, bytes] = plain.at(format[0]);
    return Encoding{kind, bytes, false, Quantity::number, {1, 0}, 0};
  }
  if (format.starts_with("d:")) return decimal_encoding(format);
  // "t", then d for a date, s for a time stamp in UTC, t for a time of day or D for a duration.
  if (format.size() < 3 || format[0] != 't' || format[1] == 'i' || !nanoseconds.contains(format[2]))
    return std::nullopt;
  const bool is_short = format == "tdD" || format == "tts" || format == "ttm";
  const bool is_stamp = format[1] == 'd' || format[1] == 's';
  return Encoding{Kind::signed_integer,
                  is_short ? 4U : 8U,
                  false,
                  is_stamp ? Quantity::time_stamp : Quantity::duration,
                  {nanoseconds.at(format[2]), 0},
                  0};
}

bool is_text(const ArrowSchema& field) {
  const std::string_view format = field.dictionary ? field.dictionary->format : field.format;
  return format == "u" || format == "U" || format == "vu";
}

const std::uint8_t* validity_of(const ArrowArray& array) {
  return array.null_count == 0 ? nullptr : static_cast<const std::uint8_t*>(array.buffers[0]);
}

Array numbers_of(const Encoding& encoding, const ArrowArray* array, std::int64_t batch_offset) {
  Array found{
      {nullptr, static_cast<std::ptrdiff_t>(encoding.bytes), 0}, {}, 1, encoding, nullptr, 0};
  if (array == nullptr) return found;
  found.first_bit = static_cast<std::size_t>(array->offset + batch_offset);
  found.values.start =
      static_cast<const char*>(array->buffers[1]) + found.first_bit * encoding.bytes;
  found.validity = validity_of(*array);
  return found;
}

template <class Offset>
std::string_view between_offsets(const ArrowArray& array, std::size_t i) {
  const auto* offsets = static_cast<const Offset*>(array.buffers[1]);
  if (offsets[i] == offsets[i + 1]) return "";
  return {static_cast<const char*>(array.buffers[2]) + offsets[i],
          static_cast<std::size_t>(offsets[i + 1] - offsets[i])};
}

/// A view is a length, and then up to 12 bytes of text or a prefix, a buffer and an offset.
std::string_view in_view(const ArrowArray& array, std::size_t i) {
  const std::int32_t* view = static_cast<const std::int32_t*>(array.buffers[1]) + 4 * i;
  const char* start = view[0] <= 12
                          ? reinterpret_cast<const char*>(view + 1)
                          : static_cast<const char*>(array.buffers[2 + view[2]]) + view[3];
  return {start, static_cast<std::size_t>(view[0])};
}

TextAt texts_of(const ArrowSchema& field, const ArrowArray& array, std::int64_t batch_offset) {
  const auto unless_null = [&](const auto& text_at) -> TextAt {
    return [&array, text_at, validity = validity_of(array),
            offset = static_cast<std::size_t>(array.offset + batch_offset)](std::size_t row) {
      return validity && !bit_at(validity, offset + row) ? std::string_view()
                                                         : text_at(array, offset + row);
    };
  };
  if (field.dictionary) {
    const std::size_t bytes = encoding_of(field.format).value_or(Encoding{}).bytes;
    return unless_null([bytes, entry = texts_of(*field.dictionary, *array.dictionary, 0)](
                           const ArrowArray& indices, std::size_t i) {
      std::uint64_t index = 0;
      std::memcpy(&index, static_cast<const char*>(indices.buffers[1]) + i * bytes, bytes);
      return entry(index);
    });
  }
  if (field.format[0] == 'v')
    return unless_null([](const ArrowArray& a, std::size_t i) { return in_view(a, i); });
  if (field.format[0] == 'u')
    return unless_null(
        [](const ArrowArray& a, std::size_t i) { return between_offsets<std::int32_t>(a, i); });
  return unless_null(
      [](const ArrowArray& a, std::size_t i) { return between_offsets<std::int64_t>(a, i); });
}

}  // namespace

ArrowStream::ArrowStream(ArrowArrayStream& stream)
    : stream_(owned(stream)), schema_(owned(ArrowSchema{})) {
  stream.release = nullptr;
  if (!stream_->release) throw StreamFailure("the stream has been read already");
  check(*stream_, stream_->get_schema(stream_.get(), schema_.get()));
  if (std::string_view(schema_->format) != "+s")
    throw StreamFailure("the stream holds one column, not a table");
}

std::vector<ArrowField> ArrowStream::fields() const {
  std::vector<ArrowField> found;
  for (const ArrowSchema* field :
       std::span(schema_->children, static_cast<std::size_t>(schema_->n_children))) {
    found.push_back({field->name ? field->name : "", field->format,
                     field->dictionary ? std::nullopt : encoding_of(field->format),
                     is_text(*field)});
  }
  return found;
}

ArraySource ArrowStream::source(const std::vector<std::size_t>& columns, std::size_t predictors,
                                bool weighted, const std::vector<std::size_t>& keys,
                                std::optional<std::size_t> rows) {
  // Without a batch, a segment of no rows that shows the columns' types.
  const auto segment_of = [columns, keys, fields = fields(),
                           schema = schema_](const std::shared_ptr<ArrowArray>& batch) {
    const std::int64_t offset = batch ? batch->offset : 0;
    const auto numbers = [&](std::size_t j) {
      const auto& encoding = fields.at(j).encoding;
      if (!encoding) throw std::invalid_argument("the field holds no numbers");
      return numbers_of(*encoding, batch ? batch->children[j] : nullptr, offset);
    };
    Segment segment{{}, {}, batch ? static_cast<std::size_t>(batch->length) : 0, batch};
    for (const auto j : columns) segment.arrays.push_back(numbers(j));
    for (const auto j : keys) {
      if (!fields.at(j).is_text) {
        segment.keys.push_back({numbers(j), {}});
      } else if (batch) {
        segment.keys.push_back({{}, texts_of(*schema->children[j], *batch->children[j], offset)});
      } else {
        segment.keys.push_back({{}, [](std::size_t) { return std::string_view(); }});
      }
    }
    return segment;
  };
  ArraySource source(segment_of(nullptr), predictors, weighted);
  const auto next_segment = [segment_of, stream = stream_]() -> std::shared_ptr<const Segment> {
    while (true) {
      const auto batch = owned(ArrowArray{});
      check(*stream, stream->get_next(stream.get(), batch.get()));
      if (!batch->release) return nullptr;
      if (batch->length > 0) return std::make_shared<Segment>(segment_of(batch));
    }
  };
  source.continue_with(next_segment, rows);
  return source;
}

}  // namespace sigmafit
