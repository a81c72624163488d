#include "moments/sums.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/buffer.hpp"
#include "pass/block.hpp"

namespace sigmafit {

Sums::Sums(std::shared_ptr<const Basis> basis, std::size_t targets)
    : basis(std::move(basis)),
      scalings(this->basis->predictors + targets),
      values(on_huge_pages<DD>(this->basis->target_offset(targets))) {}

Sums Sums::select(std::shared_ptr<const Basis> sub_basis, std::span<const std::uint32_t> predictors,
                  std::span<const std::uint32_t> chosen_targets) const {
  Sums part(std::move(sub_basis), chosen_targets.size());
  part.rows = rows;
  part.dropped = dropped;
  part.weight_sums = weight_sums;

  std::vector<std::size_t> own_terms{0};
  for (const Term term : std::span(part.basis->terms, part.basis->term_count).subspan(1)) {
    own_terms.push_back(basis->times(own_terms[term.parent], predictors[term.predictor]));
  }
  auto scaling = part.scalings.begin();
  auto value = part.values.begin();
  for (const auto predictor : predictors) *scaling++ = scalings[predictor];
  const bool has_all = std::ranges::equal(predictors, indices(basis->predictors));
  if (has_all) value = std::copy_n(values.begin(), basis->sum_count, value);
  for (const ProductRange run :
       std::span(part.basis->ranges, has_all ? 0 : part.basis->range_count)) {
    for (std::size_t i = 0; i < run.count; ++i) {
      *value++ = values[basis->product(own_terms[run.left], own_terms[run.right + i])];
    }
  }
  for (const auto target : chosen_targets) {
    *scaling++ = scalings[basis->predictors + target];
    const DD* cross = &values[basis->target_offset(target)];
    for (const auto term : own_terms) *value++ = cross[term];
    *value++ = cross[basis->term_count];
  }
  return part;
}

Sums& Sums::operator+=(Sums other) {
  if (rows == 0) std::swap(*this, other);
  dropped += other.dropped;
  if (other.rows == 0) return *this;
  const auto view_of = [](Sums& sums) {
    return SumsView<double>{sums.targets(), &sums.weight_sums, sums.scalings.data(),
                            sums.values.data()};
  };
  std::array<double, 2 * max_terms> workspace;
  kernel().sums.merge(*basis, view_of(*this), view_of(other), workspace.data());
  rows += other.rows;
  return *this;
}

}  // namespace sigmafit
