// Fitting without an intercept, and without un-shifting the sums.
//
// A model without an intercept is a combination of the shifted terms that is 0 where all the
// predictors are. So each term z is paired with the carrier c, the earlier term that is largest
// at that point for its norm, in the direction f = own * z + other * c that vanishes there. The
// first j directions span what the first j raw terms do. As in Gaussian elimination with
// pivoting, no multiplier exceeds 1, so they are as well conditioned as the shifted terms are,
// at any offset. The constant term has no direction; it is only the first carrier.
#pragma once

#include "solve/shifted_terms.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class OriginConstraint {
 public:
  using Number = Pair<T>;

  OriginConstraint(Arena& arena, const ShiftedTerms<T>& terms)
      : terms_(terms),
        directions_(arena.take<Direction>(terms.count)),
        carrier_products_(arena.take<Number>(terms.count)) {}

  /// Gives a term its direction. Given its products with the earlier terms and its square,
  /// leaves those of the direction with the earlier directions, and returns its square.
  Number propose(std::size_t t, Number* products, Number square) {
    Direction& direction = directions_[t];
    if (t == 0) {
      direction = {Number{}, Number{}, widened(terms_.shrinkage()), T{} != 0};
      take_over(0, T{} == 0);
      return Number{};
    }
    const auto [parent, v] = terms_.basis.terms[t];
    const Number at_zero = directions_[parent].at_zero * terms_.zero(v);
    const Mask<T> larger = is_larger(at_zero, t);
    const Number ratio =
        -select(larger, carrier_at_zero_, at_zero) / select(larger, at_zero, carrier_at_zero_);
    const Number one = widened(T{} + 1);
    direction = {select(larger, ratio, one), select(larger, one, ratio), at_zero, T{} != 0};
    return restrict(products, t, square, direction.own, direction.other);
  }

  /// Lets the proposed term become the carrier, unless it is left out of the model.
  void settle(std::size_t t, Mask<T> left_out) {
    if (t != 0) take_over(t, !left_out && is_larger(directions_[t].at_zero, t));
  }

  /// How much of the carrier must be taken from a column to make it vanish at the origin.
  [[nodiscard]] Number share_of_carrier(const FrameOf<T>& frame) const {
    return scaled(locate_zero(frame), terms_.shrinkage()) / carrier_at_zero_;
  }

  /// As `propose`, for own * column + other * carrier and the first `count` directions.
  Number restrict(Number* products, std::size_t count, Number square, Number own,
                  Number other) const {
    Number with_carrier{};
    Number carried{};
    for (std::size_t t = 0; t < count; ++t) {
      const Direction& direction = directions_[t];
      with_carrier = select(direction.carries, products[t], with_carrier);
      const Number with_term = add_product(own * products[t], other, carrier_products_[t]);
      products[t] = add_product(direction.own * with_term, direction.other, carried);
      carried = select(direction.carries, with_term, carried);
    }
    return add_product(own * add_product(own * square, other, with_carrier), other, carried);
  }

  /// Turns coefficients of the first `count` directions, and `share` of their last carrier, into
  /// coefficients of the shifted terms.
  void lift(Number* coefficients, std::size_t count, Number share) const {
    for (std::size_t t = count; t-- > 0;) {
      const Direction& direction = directions_[t];
      const Number amount = coefficients[t];
      coefficients[t] = add_product(zero_if(!direction.carries, share), direction.own, amount);
      share = add_product(zero_if(direction.carries, share), direction.other, amount);
    }
  }

 private:
  struct Direction {
    Number own, other;
    Number at_zero;   ///< of the term itself
    Mask<T> carries;  ///< whether the term became the carrier
  };

  [[nodiscard]] Mask<T> is_larger(Number at_zero, std::size_t t) const {
    return magnitude(at_zero.hi) * carrier_norm_ > magnitude(carrier_at_zero_.hi) * terms_.norm(t);
  }

  void take_over(std::size_t t, Mask<T> where) {
    directions_[t].carries = where;
    if (!any(where)) return;
    carrier_at_zero_ = select(where, directions_[t].at_zero, carrier_at_zero_);
    carrier_norm_ = where ? terms_.norm(t) : carrier_norm_;
    for (std::size_t k = 0; k < terms_.count; ++k) {
      const Number product = terms_.gram(k, t);
      carrier_products_[k] = t == 0 ? product : select(where, product, carrier_products_[k]);
    }
  }

  const ShiftedTerms<T>& terms_;
  Direction* directions_;
  Number* carrier_products_;  ///< with each shifted term
  Number carrier_at_zero_{};
  T carrier_norm_{};
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
