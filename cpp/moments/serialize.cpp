#include "moments/serialize.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace sigmafit {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");
constexpr std::size_t word = 8;
constexpr std::size_t scaling_words = 7;

/// Visits the floating-point fields of sums, in the format's order.
template <class MaybeConstSums, class Visit>
void for_each_number(MaybeConstSums& sums, Visit visit) {
  const auto visit_pair = [&](auto& pair) {
    visit(pair.hi);
    visit(pair.lo);
  };
  visit(sums.weight_sums.weight_exponent);
  visit(sums.weight_sums.squared_weights);
  visit(sums.weight_sums.log_weights);
  for (auto& scaling : sums.scalings) {
    visit_pair(scaling.origin);
    visit_pair(scaling.least);
    visit_pair(scaling.greatest);
    visit(scaling.exponent);
  }
  for (auto& value : sums.values) visit_pair(value);
}

Cohort read_cohort(WordReader& reader, const std::shared_ptr<const Basis>& basis,
                   std::vector<bool>& seen) {
  std::vector<std::uint32_t> targets(reader.integer(seen.size()));
  require_consistent(targets.empty() == seen.empty());
  for (auto& target : targets) {
    target = static_cast<std::uint32_t>(reader.integer(seen.size() - 1));
    require_consistent(!seen[target]);
    seen[target] = true;
  }
  require_consistent(std::ranges::is_sorted(targets));
  require_consistent(reader.left() >=
                     2 * basis->target_offset(targets.size()) + scaling_words * targets.size());

  Sums sums(basis, targets.size());
  sums.rows = reader.integer(std::numeric_limits<std::int64_t>::max());
  sums.dropped = reader.integer(std::numeric_limits<std::int64_t>::max());
  for_each_number(sums, [&](double& number) { number = reader.number(); });
  const auto is_exponent = [](double e) { return e == std::trunc(e) && std::abs(e) <= 1022; };
  require_consistent(is_exponent(sums.weight_sums.weight_exponent));
  require_consistent(std::ranges::all_of(sums.scalings, is_exponent, &Scaling::exponent));
  require_consistent(sums.rows == 0 || sums.weight().hi > 0);
  return {std::move(targets), std::move(sums)};
}

}  // namespace

void require_consistent(bool condition) {
  if (!condition) throw std::invalid_argument("the sums are not consistent");
}

void append_word(std::string& bytes, std::uint64_t value) {
  bytes.append(reinterpret_cast<const char*>(&value), word);
}

std::uint64_t WordReader::integer(std::uint64_t greatest) {
  require_consistent(left() > 0);
  std::uint64_t value = 0;
  std::memcpy(&value, bytes_.data(), word);
  bytes_.remove_prefix(word);
  require_consistent(value <= greatest);
  return value;
}

double WordReader::number() {
  const auto value = std::bit_cast<double>(integer(std::numeric_limits<std::uint64_t>::max()));
  require_consistent(std::isfinite(value));
  return value;
}

void append_number(std::string& bytes, double value) {
  append_word(bytes, std::bit_cast<std::uint64_t>(value));
}

void append_pair(std::string& bytes, DD value) {
  append_number(bytes, value.hi);
  append_number(bytes, value.lo);
}

double WordReader::exponent() {
  const double value = number();
  require_consistent(std::abs(value) <= 1100 && value == std::trunc(value));
  return value;
}

std::string_view WordReader::text(std::size_t size) {
  require_consistent(size <= bytes_.size());
  const std::string_view taken = bytes_.substr(0, size);
  bytes_.remove_prefix(size);
  return taken;
}

void serialize(const Moments& moments, std::string& bytes) {
  const auto integer = [&](std::uint64_t value) { append_word(bytes, value); };
  const auto number = [&](double value) { integer(std::bit_cast<std::uint64_t>(value)); };
  integer(moments.basis().predictors);
  integer(moments.basis().degree);
  integer(moments.targets());
  integer(moments.cohorts.size());
  for (const ColumnType type : moments.types) {
    integer(type.is_time() ? static_cast<std::uint64_t>(type.quantity) : 0);
    number(type.roundoff);
  }
  for (const auto& [targets, sums] : moments.cohorts) {
    integer(targets.size());
    for (const auto target : targets) integer(target);
    integer(sums.rows);
    integer(sums.dropped);
    for_each_number(sums, number);
  }
}

Moments deserialize(std::string_view& bytes) {
  WordReader reader(bytes);
  const std::size_t predictors = reader.integer(max_terms);
  const std::size_t degree = reader.integer(max_degree);
  const std::size_t targets = reader.integer(reader.left());
  const std::size_t cohorts = reader.integer(std::max<std::size_t>(targets, 1));
  require_consistent(cohorts > 0 && Basis::count(predictors, 2 * degree) <= reader.left());
  const auto basis = Basis::of(predictors, degree);

  Moments moments;
  for (std::size_t j = 0; j < predictors + targets; ++j) {
    const auto quantity = reader.integer(static_cast<std::uint64_t>(Quantity::duration));
    moments.types.push_back({static_cast<Quantity>(quantity), reader.number()});
  }
  std::vector<bool> seen(targets);
  for (std::size_t c = 0; c < cohorts; ++c)
    moments.cohorts.push_back(read_cohort(reader, basis, seen));
  require_consistent(std::ranges::find(seen, false) == seen.end());
  return moments;
}

}  // namespace sigmafit
