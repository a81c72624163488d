// Fitting without an intercept, and without un-shifting the sums.
//
// A model without an intercept is a combination of the shifted terms that is 0 where all the
// predictors are. So each term z is paired with the carrier c, the earlier term that is largest
// at that point for its norm, in the direction f = own * z + other * c that vanishes there. The
// first j directions span what the first j raw terms do. As in Gaussian elimination with
// pivoting, no multiplier exceeds 1, so they are as well conditioned as the shifted terms are,
// at any offset. The constant term has no direction; it is only the first carrier.
#pragma once

#include "kernels/solve/shifted_terms.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class OriginConstraint {
 public:
  using Number = Pair<T>;

  /// `kept` will hold the term of each direction.
  OriginConstraint(Arena& arena, const ShiftedTerms<T>& terms, const std::size_t* kept)
      : terms_(terms),
        kept_(kept),
        directions_(arena.take<Direction>(terms.count)),
        at_zero_(arena.take<Number>(terms.count)),
        carrier_products_(arena.take<Number>(terms.count)) {}

  void start() {
    at_zero_[0] = widened(terms_.shrinkage());
    for (std::size_t t = 1; t < terms_.count; ++t) {
      const auto [parent, v] = terms_.basis.terms[t];
      at_zero_[t] = at_zero_[parent] * terms_.zero(v);
    }
    take_over(0, T{} == 0);
  }

  /// Makes direction i. Given its term's products with the earlier directions' terms and its
  /// square, leaves its own products with those directions, and returns its square.
  Number propose(std::size_t i, Number* products, Number square) {
    Direction& direction = directions_[i];
    if (i == 0) {
      direction = {Number{}, Number{}, T{} == 0};
      return Number{};
    }
    const Number at_zero = at_zero_[kept_[i]];
    const Mask<T> larger = is_larger(kept_[i]);
    const Number ratio =
        -select(larger, carrier_at_zero_, at_zero) / select(larger, at_zero, carrier_at_zero_);
    const Number one = widened(T{} + 1);
    direction = {select(larger, ratio, one), select(larger, one, ratio), T{} != 0};
    return restrict(products, i, square, direction.own, direction.other);
  }

  /// Lets the proposed term become the carrier, unless it is left out of the model.
  void settle(std::size_t i, Mask<T> left_out) {
    if (i == 0) return;
    directions_[i].carries = !left_out && is_larger(kept_[i]);
    take_over(kept_[i], directions_[i].carries);
  }

  /// How much of the carrier must be taken from a combination of the shifted terms to make it
  /// vanish at the origin.
  [[nodiscard]] Number share_of_carrier(const Number* combination) const {
    Number value{};
    for (std::size_t t = 0; t < terms_.count; ++t)
      value = add_product(value, combination[t], at_zero_[t]);
    return value / carrier_at_zero_;
  }

  /// The same for a target in this scaling.
  [[nodiscard]] Number share_of_carrier(const ScalingOf<T>& scaling) const {
    return scaled(locate_zero(scaling), terms_.shrinkage()) / carrier_at_zero_;
  }

  /// As `propose`, for own * column + other * carrier and the first `count` directions.
  Number restrict(Number* products, std::size_t count, Number square, Number own,
                  Number other) const {
    Number with_carrier{};
    Number carried{};
    for (std::size_t t = 0; t < count; ++t) {
      const Direction& direction = directions_[t];
      with_carrier = select(direction.carries, products[t], with_carrier);
      const Number with_term = add_product(own * products[t], other, carrier_products_[kept_[t]]);
      products[t] = add_product(direction.own * with_term, direction.other, carried);
      carried = select(direction.carries, with_term, carried);
    }
    return add_product(own * add_product(own * square, other, with_carrier), other, carried);
  }

  /// Turns coefficients of the first `count` directions, and `share` of their last carrier, into
  /// coefficients of their shifted terms.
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
    Mask<T> carries;  ///< whether the term became the carrier
  };

  [[nodiscard]] Mask<T> is_larger(std::size_t t) const {
    return magnitude(at_zero_[t].hi) * carrier_norm_ >
           magnitude(carrier_at_zero_.hi) * terms_.norm(t);
  }

  void take_over(std::size_t t, Mask<T> where) {
    if (!any(where)) return;
    carrier_at_zero_ = select(where, at_zero_[t], carrier_at_zero_);
    carrier_norm_ = where ? terms_.norm(t) : carrier_norm_;
    for (std::size_t k = 0; k < terms_.count; ++k) {
      const Number product = terms_.gram(k, t);
      carrier_products_[k] = t == 0 ? product : select(where, product, carrier_products_[k]);
    }
  }

  const ShiftedTerms<T>& terms_;
  const std::size_t* kept_;
  Direction* directions_;
  Number* at_zero_;           ///< each shifted term's value at the origin
  Number* carrier_products_;  ///< with each shifted term
  Number carrier_at_zero_{};
  T carrier_norm_{};
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
