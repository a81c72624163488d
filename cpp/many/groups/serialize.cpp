#include "many/groups/serialize.hpp"

#include <array>
#include <charconv>
#include <limits>

#include "base/machine.hpp"
#include "moments/serialize.hpp"

namespace sigmafit {
namespace {

constexpr std::uint64_t any_word = std::numeric_limits<std::uint64_t>::max();

bool is_one_integer(std::span<const KeyKind> kinds) {
  return kinds.size() == 1 && kinds[0] != KeyKind::text;
}

void append_key(std::string& bytes, const Levels& levels, std::uint64_t word, KeyKind kind) {
  if (kind != KeyKind::text && !key_word::is_labelled(word)) return append_word(bytes, word);
  const std::string label = levels.label_of(word);
  if (kind == KeyKind::text) {
    const auto size = static_cast<std::uint32_t>(label.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(label);
    return;
  }
  const bool is_negative = label.starts_with('-');
  const char* const end = label.data() + label.size();
  const auto [stop, error] = std::from_chars(label.data() + (is_negative ? 1 : 0), end, word);
  require_consistent(stop == end && error == std::errc());
  append_word(bytes, is_negative ? -word : word);
}

std::uint64_t take_key(std::string_view& bytes, Levels& levels, KeyKind kind) {
  std::string label;
  std::uint64_t word = 0;
  if (kind == KeyKind::text) {
    std::uint32_t size = 0;
    require_consistent(bytes.copy(reinterpret_cast<char*>(&size), sizeof size) == sizeof size &&
                       size <= bytes.size() - sizeof size);
    label = bytes.substr(sizeof size, size);
    bytes.remove_prefix(sizeof size + size);
  } else {
    word = WordReader(bytes).integer(any_word);
    if (word < key_word::mark) return word;
    label = kind == KeyKind::integer ? std::to_string(static_cast<std::int64_t>(word))
                                     : std::to_string(word);
  }
  levels.look_up(std::array<std::string_view, 1>{label}, &word, NewLevels::add);
  return word;
}

std::uint64_t take_group(std::string_view& bytes, GroupLevels& levels,
                         std::span<const KeyKind> kinds) {
  if (is_one_integer(kinds)) return take_key(bytes, levels.column(0), kinds[0]);
  const std::size_t size = WordReader(bytes).integer(any_word);
  require_consistent(size <= bytes.size());
  std::string_view own = bytes.substr(0, size);
  bytes.remove_prefix(size);
  std::vector<std::uint64_t> words(kinds.size());
  for (std::size_t j = 0; j < kinds.size(); ++j)
    words[j] = take_key(own, levels.column(j), kinds[j]);
  require_consistent(own.empty());
  std::uint64_t group = words[0];
  if (kinds.size() > 1) levels.combine(words, &group, NewLevels::add);
  return group;
}

}  // namespace

void serialize(const GroupTable& table, std::span<const KeyKind> kinds, std::string& bytes) {
  const MemberPlan& plan = table.plan();
  const GroupLevels& levels = table.levels();
  require_consistent(kinds.size() == levels.columns());
  append_word(bytes, kinds.size());
  for (const KeyKind kind : kinds) append_word(bytes, kind == KeyKind::text ? 1 : 0);
  append_word(bytes, table.rows_seen());
  append_word(bytes, table.rows_without_key());
  append_word(bytes, table.size());
  serialize(Moments::none(plan.layout, plan.basis), bytes);
  // The bytes are copied on their way to a file.
  check_memory("saving the groups",
               3.0 * sizeof(double) * static_cast<double>(table.size() * plan.member_size()));
  ShardWorker worker(plan);
  std::vector<std::uint64_t> words(kinds.size());
  std::string key;
  table.for_each_group([&](std::uint64_t word, std::size_t group) {
    levels.split(word, words.data());
    key.clear();
    for (std::size_t j = 0; j < kinds.size(); ++j)
      append_key(key, levels.column(j), words[j], kinds[j]);
    if (!is_one_integer(kinds)) append_word(bytes, key.size());
    bytes += key;
    serialize(table.moments_of(group, worker), bytes);
  });
}

void deserialize_into(GroupTable& table, std::span<const KeyKind> kinds, std::string_view bytes) {
  constexpr std::uint64_t most_rows = std::numeric_limits<std::int64_t>::max();
  WordReader reader(bytes);
  require_consistent(reader.integer(any_word) == kinds.size() &&
                     kinds.size() == table.levels().columns());
  for (const KeyKind kind : kinds) {
    require_consistent(reader.integer(1) == (kind == KeyKind::text ? 1 : 0));
  }
  const std::uint64_t seen = reader.integer(most_rows);
  table.count_rows(seen, reader.integer(most_rows));
  const std::size_t groups = reader.integer(reader.left());
  const Moments columns = deserialize(bytes);
  const std::size_t predictors = columns.basis().predictors;
  require_consistent(columns.basis().degree == table.degree_of_sums());
  table.adopt({columns.types, predictors, false, 0});

  const MemberPlan& plan = table.plan();
  std::vector<double> member;
  for (std::size_t g = 0; g < groups; ++g) {
    pulse();
    const std::uint64_t word = take_group(bytes, table.levels(), kinds);
    const Moments moments = deserialize(bytes);
    require_consistent(moments.types.size() == columns.types.size() &&
                       moments.basis().predictors == predictors &&
                       moments.basis().degree == plan.basis->degree &&
                       moments.cohorts.size() == moments.targets());
    member.assign(plan.member_size(), 0);
    plan.add(member.data(), moments);
    table.plan().merge(table.member_for(word), member.data());
  }
  require_consistent(bytes.empty());
}

}  // namespace sigmafit
