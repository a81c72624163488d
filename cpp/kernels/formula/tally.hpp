// Sums for terms that are 0 outside one cell, without their dummy columns.
#pragma once

#include "kernels/formula/sparse.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Rows whose monomials stay in the L1 cache while each table takes them.
constexpr std::size_t tally_rows = 64;

inline std::size_t tally_bytes(std::size_t monomials) {
  return (2 * monomials + 2 * lanes) * sizeof(VecPair) +
         (tally_rows + 1) * 2 * (tally_stride(monomials) + lanes) * sizeof(double);
}

/// Adds a strip's rows, each of `Stride` words if that is not 0, and a `Run` at a time.
template <class Run, std::size_t Stride>
void add_to_cells(const double* rows, std::size_t count, std::size_t row_stride, std::size_t stride,
                  const std::uint32_t* cells, double* sums) {
  if constexpr (Stride != 0) stride = Stride;
  for (std::size_t i = 0; i < count; ++i) {
    double* const cell = sums + 2 * stride * cells[i];
    const double* const row = rows + 2 * row_stride * i;
    for (std::size_t m = 0; m < stride; m += sizeof(Run) / 8) {
      Run hi = load<Run>(cell + m);
      Run lo = load<Run>(cell + stride + m);
      add_loosely(hi, lo, load<Run>(row + m), load<Run>(row + row_stride + m));
      __builtin_memcpy(cell + m, &hi, sizeof hi);
      __builtin_memcpy(cell + stride + m, &lo, sizeof lo);
    }
  }
}

inline void tally(const TallyJob& job, void* workspace) {
  using Four = double __attribute__((vector_size(4 * sizeof(double))));
  const Expansion& expansion = job.expansion;
  const std::size_t count = expansion.term_count;
  if (count == 1 && !job.weights && job.weight_scale == 1) {
    for (std::size_t t = 0; t < job.table_count; ++t) {
      const auto [cells, sums] = job.tables[t];
      for (std::size_t i = 0; i < expansion.rows; ++i) sums[2 * std::size_t{cells[i]}] += 1;
    }
    return;
  }

  const std::size_t stride = tally_stride(count);
  const std::size_t padded = (stride + lanes - 1) / lanes * lanes;
  auto* const values = static_cast<VecPair*>(workspace);
  VecPair* const totals = values + padded;
  auto* const rows = reinterpret_cast<double*>(totals + count);
  const bool is_one_cell = job.tables[0].cells == nullptr;
  for (std::size_t m = 0; m < padded + count; ++m) values[m] = VecPair{};

  for (std::size_t first = 0; first < expansion.rows; first += tally_rows) {
    const std::size_t length = lesser(tally_rows, expansion.rows - first);
    for (std::size_t i = 0; i < length; i += lanes) {
      const std::size_t used = lesser(lanes, length - i);
      values[0] = widened((job.weights ? load(job.weights + first + i, used, 0) : ones_in(used)) *
                          job.weight_scale);
      for (std::size_t m = 1; m < count; ++m) {
        const auto [parent, v] = expansion.terms[m];
        const VecPair z = zero_if(values[0].hi == 0, shifted(expansion.predictors[v],
                                                             expansion.shifts[v], first + i, used));
        values[m] = parent == 0 && !job.weights ? scaled(z, values[0].hi)
                                                : loose_product(values[parent], z);
      }
      for (std::size_t m = 0; is_one_cell && m < count; ++m)
        add_loosely(totals[m].hi, totals[m].lo, values[m].hi, values[m].lo);
      for (std::size_t m = 0; !is_one_cell && m < padded; m += lanes) {
        Vec hi[lanes];
        Vec lo[lanes];
        for (std::size_t k = 0; k < lanes; ++k) {
          hi[k] = values[m + k].hi;
          lo[k] = values[m + k].lo;
        }
        transpose(hi);
        transpose(lo);
        for (std::size_t k = 0; k < lanes; ++k) {
          store(rows + 2 * padded * (i + k) + m, hi[k]);
          store(rows + 2 * padded * (i + k) + padded + m, lo[k]);
        }
      }
    }
    for (std::size_t m = 0; is_one_cell && m < count; ++m)
      totals[m] = two_sum(totals[m].hi, totals[m].lo);
    for (std::size_t t = 0; !is_one_cell && t < job.table_count; ++t) {
      const auto add = stride == 1   ? add_to_cells<double, 1>
                       : stride == 4 ? add_to_cells<Four, 4>
                       : stride == 8 ? add_to_cells<Four, 8>
                                     : add_to_cells<Four, 0>;
      add(rows, length, padded, stride, job.tables[t].cells + first, job.tables[t].sums);
    }
  }
  for (std::size_t m = 0; is_one_cell && m < count; ++m) {
    double* const sums = job.tables[0].sums;
    for (std::size_t k = 0; k < lanes; ++k)
      add_loosely(sums[m], sums[stride + m], totals[m].hi[k], totals[m].lo[k]);
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
