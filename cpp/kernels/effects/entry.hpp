// The kernels of absorbed effects. Their lanes are the columns, padded to a multiple of four.
//
// A cell is a level's row of `stride` high words and as many low words, as in a tally. Its first
// lane is that of the constant, so among sums it holds the level's weight. The largest factor is
// eliminated exactly, and the levels of all others are numbered in one run, the rest.
#pragma once

#include "kernels/formula/entry.hpp"

namespace sigmafit {

constexpr std::size_t max_absorbed = 32;

/// Some rows that a level shares with a level of another factor.
struct Link {
  std::uint32_t level, rows;
};

struct LinkTable {
  const std::uint64_t* starts;  ///< of each level's links, and their end
  const Link* links;
  const DD* weights;       ///< null if they are the numbers of rows
  std::size_t own, other;  ///< where the two factors' levels start among the rest
};

/// Work on some levels of one factor. It adds to `output`, which is for all the rest.
struct SweepJob {
  std::size_t first, end, stride;
  const LinkTable* tables;
  std::size_t table_count;
  const double* input;
  double* output;
};

/// Adds each row's `weight * (value * scale - origin)` to its cell in each table.
struct LevelsJob {
  std::size_t rows, stride;
  const double *high, *low;  ///< rows of `stride`; `low` may be null
  const double* weights;     ///< null for none
  double weight_scale;
  const double* scales;   ///< by lane
  const double* origins;  ///< a cell
  const TallyTarget* tables;
  std::size_t table_count;
};

/// Writes each column less its effects, for rows whose levels are known.
struct WithinJob {
  std::size_t rows, stride, factors, columns;
  const std::uint32_t* const* levels;  ///< by factor and row
  const double* const* effects;        ///< the cells of each factor
  const Column* input;                 ///< one without values counts as 0
  const double* units;                 ///< of each column's effects
  double* output;                      ///< each column's high words, and then its low words
  std::size_t output_stride;
  bool is_rounded;  ///< whether to do without all low words
};

struct EffectsKernels {
  /// A null column is 0. The output needs room for eight more rows.
  void (*to_rows)(const double* const* columns, std::size_t width, std::size_t rows,
                  double* output);
  void (*add_rows)(const LevelsJob& job);

  // On float64 rows. With A for the products of the dummies, and 1 and r for the two parts:
  /// (Arr - Ar1 A11^-1 A1r) input, but for the products of two different factors of the rest.
  void (*multiply_eliminated)(const SweepJob& job);
  /// Those products, for the one table.
  void (*multiply_coupled)(const SweepJob& job);

  // On cells:
  /// Writes the largest factor's effects given the input's, and adds Ar1 times them. Adds to
  /// `explained` their products with the sums, in float64.
  void (*settle_eliminated)(const SweepJob& job, const double* sums, double* effects,
                            double* explained);
  void (*settle_coupled)(const SweepJob& job);
  /// Adds lane i of each left cell times the right cell to cell i of `products`, from lane i on.
  void (*add_cell_products)(const double* left, const double* right, std::size_t cells,
                            std::size_t width, double* products);

  void (*within)(const WithinJob& job);
};

inline namespace SIGMAFIT_TARGET {
extern const EffectsKernels effects_kernels;
}

}  // namespace sigmafit
