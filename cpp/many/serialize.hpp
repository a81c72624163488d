// Moments as bytes: the payload of the format in docs/files.md.
#pragma once

#include <string>
#include <string_view>

#include "many/groups/table.hpp"
#include "moments/moments.hpp"

namespace sigmafit {

/// Appends the moments to `bytes`.
void serialize(const Moments& moments, std::string& bytes);

/// Takes one Moments off the front of `bytes`. Throws std::invalid_argument if they do not hold
/// one, before allocating more than they could fill.
Moments deserialize(std::string_view& bytes);

/// The same for a finished table.
void serialize(GroupTable& table, std::string& bytes);

/// Adds the groups in all of `bytes` to a table. After an error the table must be discarded.
void deserialize_into(GroupTable& table, std::string_view bytes);

}  // namespace sigmafit
