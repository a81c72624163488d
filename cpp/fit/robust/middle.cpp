#include "fit/robust/middle.hpp"

#include "kernels/scaling.hpp"

namespace sigmafit {

void add_products_about_zero(const Moments& moments, DD factor,
                             std::span<const std::uint32_t> places, Matrix& total) {
  const Sums& sums = moments.cohorts[0].sums;
  if (sums.rows == 0) return;
  const std::size_t terms = places.size() + 1;
  for (std::size_t a = 0; a < places.size(); ++a) {
    const DD origin = -locate_zero(sums.scalings[a]);
    const DD whole = add_product(sums.values[1 + a], origin, sums.weight());
    for (std::size_t b = a; b < places.size(); ++b) {
      const DD centred =
          add_product(sums.values[linear_place(terms, 1 + a, 1 + b)], origin, sums.values[1 + b]);
      const DD product = add_product(centred, whole, -locate_zero(sums.scalings[b]));
      const double unit = power_of_two(sums.scalings[a].exponent + sums.scalings[b].exponent +
                                       sums.weight_sums.weight_exponent);
      DD& entry = total.at(places[a], places[b]);
      total.at(places[b], places[a]) = entry = add_product(entry, scaled(product, unit), factor);
    }
  }
}

}  // namespace sigmafit
