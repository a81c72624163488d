// Tallies as bytes: a section of the format in docs/format.md.
#include "moments/serialize.hpp"
#include "moments/tallies.hpp"

namespace sigmafit {
namespace {

void append_list(std::string& bytes, const std::vector<std::uint32_t>& values) {
  append_word(bytes, values.size());
  for (const auto value : values) append_word(bytes, value);
}

std::vector<std::uint32_t> take_rising(WordReader& reader, std::size_t longest, std::size_t bound) {
  std::vector<std::uint32_t> values(reader.integer(longest));
  require_consistent(values.empty() || bound > 0);
  for (auto& value : values) value = static_cast<std::uint32_t>(reader.integer(bound - 1));
  require_consistent(std::ranges::is_sorted(values));
  return values;
}

Tally take_table(WordReader& reader, const TermSums& sums, std::size_t variables) {
  const auto factors = take_rising(reader, sums.labels.size(), sums.labels.size());
  std::vector<Monomial> monomials(reader.integer(std::min(reader.left(), Products::limit)));
  for (Monomial& monomial : monomials) monomial = take_rising(reader, 4 * max_degree, variables);
  // Each divisor must be listed, which bounds the work of finding them.
  const auto by_degree = [](const Monomial& m) { return std::pair(m.size(), m); };
  for (const Monomial& monomial : monomials) {
    for (std::size_t i = 0; i < monomial.size(); ++i) {
      Monomial divisor = monomial;
      divisor.erase(divisor.begin() + static_cast<std::ptrdiff_t>(i));
      require_consistent(std::ranges::binary_search(monomials, by_degree(divisor), {}, by_degree));
    }
  }
  Tally table{factors, {}, CellSums(std::make_shared<Products>(monomials))};
  require_consistent(table.sums.products()->monomials() == monomials);
  table.sums.resize(reader.integer(reader.left() / (factors.size() + 2 * monomials.size())));
  for (std::size_t cell = 0; cell < table.sums.cells(); ++cell) {
    for (const auto f : factors) {
      require_consistent(!sums.labels[f].empty());
      table.levels.push_back(static_cast<std::uint32_t>(reader.integer(sums.labels[f].size() - 1)));
    }
    for (std::size_t m = 0; m < monomials.size(); ++m) table.sums.set(cell, m, reader.pair());
  }
  return table;
}

}  // namespace

void TallyScalings::append_to(std::string& bytes) const {
  append_number(bytes, weight_exponent);
  for (const Scaling& scaling : variables) {
    append_pair(bytes, scaling.origin);
    append_number(bytes, scaling.exponent);
  }
}

TallyScalings TallyScalings::read(WordReader& reader, const Sums& sums) {
  TallyScalings scalings{sums.scalings, reader.exponent()};
  for (Scaling& scaling : scalings.variables) {
    scaling.origin = reader.pair();
    scaling.exponent = reader.exponent();
  }
  return scalings;
}

void serialize_tallies(const TermSums& sums, std::string& bytes) {
  append_word(bytes, sums.labels.size());
  for (const auto& labels : sums.labels) {
    append_word(bytes, labels.size());
    for (const std::string& label : labels) {
      append_word(bytes, label.size());
      bytes += label;
    }
  }
  for (const auto& [scalings, tables] : sums.targets) {
    scalings.append_to(bytes);
    append_word(bytes, tables.size());
    for (const Tally& table : tables) {
      const auto& monomials = table.sums.products()->monomials();
      append_list(bytes, table.factors);
      append_word(bytes, monomials.size());
      for (const Monomial& monomial : monomials) append_list(bytes, monomial);
      append_word(bytes, table.sums.cells());
      for (std::size_t cell = 0; cell < table.sums.cells(); ++cell) {
        for (const auto level : table.levels_of(cell)) append_word(bytes, level);
        for (std::size_t m = 0; m < monomials.size(); ++m)
          append_pair(bytes, table.sums.at(cell, m));
      }
    }
  }
}

TermSums deserialize_tallies(std::shared_ptr<const Moments> moments, std::string_view bytes) {
  WordReader reader(bytes);
  TermSums sums{std::move(moments), {}, {}};
  sums.labels.resize(reader.integer(reader.left()));
  for (auto& labels : sums.labels) {
    labels.resize(reader.integer(reader.left()));
    for (std::string& label : labels) label = reader.text(reader.integer(bytes.size()));
    require_consistent(std::ranges::adjacent_find(labels, std::greater_equal()) == labels.end());
  }
  for (std::size_t k = 0; k < sums.moments->targets(); ++k) {
    auto& [scalings, tables] = sums.targets.emplace_back();
    scalings = TallyScalings::read(reader, sums_of_target(*sums.moments, k));
    for (std::size_t count = reader.integer(reader.left()); count > 0; --count) {
      tables.push_back(take_table(reader, sums, scalings.variables.size()));
    }
  }
  require_consistent(bytes.empty());
  return sums;
}

}  // namespace sigmafit
