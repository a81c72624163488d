// The sums of absorbed factors as bytes: a section of the format in docs/format.md.
#include "moments/panel/sums.hpp"

namespace sigmafit {
namespace {

/// The solve follows links from level to level, and trusts the counts to lead somewhere.
void check_rows(const Panel& panel, const Links& links) {
  std::vector<std::uint64_t> own(links.levels());
  std::vector<std::uint64_t> other(panel.rows[links.other_factor()].size());
  links.for_each([&](std::uint32_t level, std::size_t link) {
    own[level] += links.at(link).rows;
    other[links.at(link).level] += links.at(link).rows;
  });
  const auto agree = [](std::uint64_t sum, std::uint32_t rows) {
    return std::min<std::uint64_t>(sum, UINT32_MAX) == rows;
  };
  require_consistent(std::ranges::equal(own, panel.rows[links.own_factor()], agree) &&
                     std::ranges::equal(other, panel.rows[links.other_factor()], agree));
}

Panel read_panel(WordReader& reader, const Sums& sums, std::span<const std::size_t> sizes) {
  const std::size_t width = 1 + sums.scalings.size();
  for (const auto size : sizes) require_consistent(size <= reader.left() / width);
  Panel panel(sizes.size(), width - 1);
  panel.scalings = TallyScalings::read(reader, sums);
  panel.grow_to(sizes);
  for (std::uint32_t g = 0; g < sizes.size(); ++g) {
    std::uint64_t rows = 0;
    for (std::size_t level = 0; level < sizes[g]; ++level) {
      rows += panel.rows[g][level] = reader.integer(UINT32_MAX);
      for (std::size_t m = 0; m < width; ++m) panel.sums[g].set(level, m, reader.pair());
    }
    require_consistent(rows == sums.rows || (rows < sums.rows && rows >= UINT32_MAX));
    for (std::uint32_t f = 0; f < g; ++f) {
      check_rows(panel, *panel.links.emplace_back(std::make_shared<Links>(
                            f, g, sizes, panel.scalings.weight_exponent, reader)));
    }
  }
  return panel;
}

}  // namespace

void PanelSums::append_to(std::string& bytes) const {
  append_word(bytes, factors.size());
  for (const auto& factor : factors) factor->append_to(bytes);
  for (const Panel& panel : panels) {
    panel.scalings.append_to(bytes);
    for (std::size_t g = 0; g < factors.size(); ++g) {
      const CellSums& sums = panel.sums[g];
      for (std::size_t level = 0; level < sums.cells(); ++level) {
        append_word(bytes, panel.rows[g][level]);
        // As they are, so that a loaded fit has the same bits.
        const double* const cell = sums.data() + 2 * sums.stride() * level;
        for (std::size_t m = 0; m < sums.products()->size(); ++m)
          append_pair(bytes, {cell[m], cell[sums.stride() + m]});
      }
      for (std::size_t f = 0; f < g; ++f) panel.links_of(f, g).append_to(bytes);
    }
  }
}

PanelSums PanelSums::read(std::shared_ptr<const Moments> moments, std::string_view bytes) {
  require_consistent(moments->basis().degree == 1 && moments->targets() > 0);
  WordReader reader(bytes);
  PanelSums sums{std::move(moments), {}, {}};
  sums.factors.resize(reader.integer(max_absorbed));
  for (auto& factor : sums.factors)
    factor = std::make_shared<AbsorbedFactor>(AbsorbedFactor::read(reader));
  for (const Cohort& cohort : sums.moments->cohorts)
    sums.panels.push_back(read_panel(reader, cohort.sums, sums.sizes()));
  require_consistent(bytes.empty());
  return sums;
}

}  // namespace sigmafit
