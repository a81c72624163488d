// Moments as bytes: the payload of the format in docs/files.md.
#pragma once

#include <string>
#include <string_view>

#include "moments/moments.hpp"

namespace sigmafit {

/// Throws std::invalid_argument unless it holds.
void require_consistent(bool condition);

void append_word(std::string& bytes, std::uint64_t value);

void append_number(std::string& bytes, double value);
void append_pair(std::string& bytes, DD value);

/// Takes 8-byte words off the front of some bytes, and requires them to be there and in range.
class WordReader {
 public:
  explicit WordReader(std::string_view& bytes) : bytes_(bytes) {}

  [[nodiscard]] std::size_t left() const { return bytes_.size() / sizeof(std::uint64_t); }
  std::uint64_t integer(std::uint64_t greatest);
  double number();
  DD pair() { return {number(), number()}; }
  /// That of a power of two.
  double exponent();
  std::string_view text(std::size_t size);

 private:
  std::string_view& bytes_;
};

/// Appends the moments to `bytes`.
void serialize(const Moments& moments, std::string& bytes);

/// Takes one Moments off the front of `bytes`. Throws std::invalid_argument if they do not hold
/// one, before allocating more than they could fill.
Moments deserialize(std::string_view& bytes);

}  // namespace sigmafit
