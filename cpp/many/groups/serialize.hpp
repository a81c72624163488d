// Groups as bytes: the payload of the format in docs/files.md.
#pragma once

#include <string>
#include <string_view>

#include "many/groups/table.hpp"

namespace sigmafit {

/// How a column's keys are written. An unsigned integer is marked as an integer in the bytes.
enum class KeyKind : std::uint8_t { integer, text, unsigned_integer };

/// Appends a finished table. Throws std::invalid_argument if a key is not of its column's kind.
void serialize(const GroupTable& table, std::span<const KeyKind> kinds, std::string& bytes);

/// Adds the groups in all of `bytes` to a table. Throws std::invalid_argument unless they are
/// groups with such keys, and the table must then be discarded.
void deserialize_into(GroupTable& table, std::span<const KeyKind> kinds, std::string_view bytes);

}  // namespace sigmafit
