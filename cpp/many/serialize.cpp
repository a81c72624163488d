#include "many/serialize.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");
constexpr std::size_t word = 8;
constexpr std::size_t scaling_words = 7;

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the sums are not consistent");
}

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

void append_word(std::string& bytes, std::uint64_t value) {
  bytes.append(reinterpret_cast<const char*>(&value), word);
}

/// Whether the bytes are those of a key of these kinds; see Key.
bool is_key(std::string_view bytes, std::span<const KeyKind> kinds) {
  for (const KeyKind kind : kinds) {
    std::uint32_t length = 0;
    if (kind == KeyKind::text) bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    const std::size_t size = kind == KeyKind::text ? sizeof length + length : word;
    if (size > bytes.size()) return false;
    bytes.remove_prefix(size);
  }
  return bytes.empty();
}

class WordReader {
 public:
  explicit WordReader(std::string_view& bytes) : bytes_(bytes) {}

  [[nodiscard]] std::size_t left() const { return bytes_.size() / word; }

  std::uint64_t integer(std::uint64_t greatest) {
    require(left() > 0);
    std::uint64_t value = 0;
    std::memcpy(&value, bytes_.data(), word);
    bytes_.remove_prefix(word);
    require(value <= greatest);
    return value;
  }

  double number() {
    const auto value = std::bit_cast<double>(integer(std::numeric_limits<std::uint64_t>::max()));
    require(std::isfinite(value));
    return value;
  }

 private:
  std::string_view& bytes_;
};

Cohort read_cohort(WordReader& reader, const std::shared_ptr<const Basis>& basis,
                   std::vector<bool>& seen) {
  std::vector<std::uint32_t> targets(reader.integer(seen.size()));
  require(targets.empty() == seen.empty());
  for (auto& target : targets) {
    target = static_cast<std::uint32_t>(reader.integer(seen.size() - 1));
    require(!seen[target]);
    seen[target] = true;
  }
  require(std::ranges::is_sorted(targets));
  require(reader.left() >=
          2 * basis->target_offset(targets.size()) + scaling_words * targets.size());

  Sums sums(basis, targets.size());
  sums.rows = reader.integer(std::numeric_limits<std::int64_t>::max());
  sums.dropped = reader.integer(std::numeric_limits<std::int64_t>::max());
  for_each_number(sums, [&](double& number) { number = reader.number(); });
  const auto is_exponent = [](double e) { return e == std::trunc(e) && std::abs(e) <= 1022; };
  require(is_exponent(sums.weight_sums.weight_exponent));
  require(std::ranges::all_of(sums.scalings, is_exponent, &Scaling::exponent));
  require(sums.rows == 0 || sums.weight().hi > 0);
  return {std::move(targets), std::move(sums)};
}

}  // namespace

void serialize(const Moments& moments, std::string& bytes) {
  const auto integer = [&](std::uint64_t value) { append_word(bytes, value); };
  const auto number = [&](double value) { integer(std::bit_cast<std::uint64_t>(value)); };
  integer(moments.basis().predictors);
  integer(moments.basis().degree);
  integer(moments.targets());
  integer(moments.cohorts.size());
  for (const ColumnType type : moments.types) {
    integer(static_cast<std::uint64_t>(type.quantity));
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
  require(cohorts > 0 && Basis::count(predictors, 2 * degree) <= reader.left());
  const auto basis = Basis::of(predictors, degree);

  Moments moments;
  for (std::size_t j = 0; j < predictors + targets; ++j) {
    const auto quantity = reader.integer(static_cast<std::uint64_t>(Quantity::duration));
    moments.types.push_back({static_cast<Quantity>(quantity), reader.number()});
  }
  std::vector<bool> seen(targets);
  for (std::size_t c = 0; c < cohorts; ++c)
    moments.cohorts.push_back(read_cohort(reader, basis, seen));
  require(std::ranges::find(seen, false) == seen.end());
  return moments;
}

void serialize(GroupTable& table, std::string& bytes) {
  const MemberPlan& plan = table.plan();
  append_word(bytes, plan.layout.keys.size());
  for (const KeyKind kind : plan.layout.keys) append_word(bytes, static_cast<std::uint64_t>(kind));
  append_word(bytes, table.rows_seen());
  append_word(bytes, table.rows_without_key());
  append_word(bytes, table.size());
  serialize(Moments::none(plan.layout, plan.basis), bytes);
  // The bytes are copied on their way to a file.
  check_memory("saving the groups",
               3.0 * sizeof(double) * static_cast<double>(table.size() * plan.member_size()));
  ShardWorker worker(plan);
  table.for_each_group([&](Key key, std::size_t group) {
    append_word(bytes, key.bytes.empty() ? key.word : key.bytes.size());
    bytes += key.bytes;
    serialize(table.moments_of(group, worker), bytes);
  });
}

void deserialize_into(GroupTable& table, std::string_view bytes) {
  constexpr std::uint64_t most_rows = std::numeric_limits<std::int64_t>::max();
  WordReader reader(bytes);
  std::vector<KeyKind> kinds(reader.integer(reader.left()));
  for (KeyKind& kind : kinds) kind = static_cast<KeyKind>(reader.integer(1));
  const std::uint64_t seen = reader.integer(most_rows);
  table.count_rows(seen, reader.integer(most_rows));
  const std::size_t groups = reader.integer(reader.left());
  const Moments columns = deserialize(bytes);
  const std::size_t predictors = columns.basis().predictors;
  require(!kinds.empty() && columns.basis().degree == table.degree_of_sums());
  table.adopt({columns.types, predictors, false, kinds});

  const MemberPlan& plan = table.plan();
  std::vector<double> member;
  for (std::size_t g = 0; g < groups; ++g) {
    Key key{reader.integer(std::numeric_limits<std::uint64_t>::max()), {}};
    if (!is_one_integer(kinds)) {
      require(key.word <= bytes.size() && is_key(bytes.substr(0, key.word), kinds));
      key = Key::of_bytes(bytes.substr(0, key.word));
      bytes.remove_prefix(key.bytes.size());
    }
    const Moments moments = deserialize(bytes);
    require(moments.types.size() == columns.types.size() &&
            moments.basis().predictors == predictors &&
            moments.basis().degree == plan.basis->degree &&
            moments.cohorts.size() == moments.targets());
    member.assign(plan.member_size(), 0);
    plan.add(member.data(), moments);
    table.merge(key, member.data());
  }
  require(bytes.empty());
}

}  // namespace sigmafit
