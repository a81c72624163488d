// Scores in float64. Rounding one moves a standard error by the condition number, not its square.
#pragma once

#include "kernels/formula/sparse.hpp"
#include "kernels/scores/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline WeighResult weigh(const WeighJob& job) {
  const Vec nan = splat(__builtin_nan(""));
  Vec rows{};
  Vec sum{};
  Vec squares{};
  Vec least = splat(__builtin_inf());
  for_each_vector(job.rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const Vec residual = load(job.residuals + row, count, 0) * job.residual_scale;
    const Vec weight = job.weights ? load(job.weights + row, count, 0) : ones_in(count);
    const Mask<Vec> is_used = weight > 0 && residual == residual;
    const Vec weighted = weight * job.weight_scale * residual;
    rows += is_used ? splat(1.0) : Vec{};
    sum += is_used ? weighted : Vec{};
    squares += is_used ? weighted * residual : Vec{};
    least = is_used ? lesser(least, weighted * residual) : least;
    store(job.output + row, count, is_used ? weighted : nan);
  });
  return {{sum_lanes(rows), sum_lanes(sum), sum_lanes(squares)},
          reduce(least, [](Vec a, Vec b) { return lesser(a, b); })};
}

inline void multiply_term(const SparseTerm& term, const double* factors, std::size_t rows,
                          double* output) {
  const auto write = [&](auto value_at) SIGMAFIT_LAMBDA {
    for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
      store(output + row, count, value_at(row, count) * load(factors + row, count, 0));
    });
  };
  if (term.variable_count != 1 || term.offset.hi != 0 || term.variables[0].lo) {
    return write([&](std::size_t row, std::size_t count)
                     SIGMAFIT_LAMBDA { return value_of(term, row, count).hi; });
  }
  const double* const values = term.variables[0].hi;
  const Vec scale = splat(term.shifts[0].scale);
  const VecPair origin = scaled(splat(term.shifts[0].origin), scale);
  write([&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    return (load(values + row, count, 0) * scale - origin.hi) - origin.lo;
  });
}

inline void add_columns(const double* a, const double* b, std::size_t count, double* output) {
  for_each_vector(count, [&](std::size_t i, std::size_t used) SIGMAFIT_LAMBDA {
    store(output + i, used, load(a + i, used, 0) + load(b + i, used, 0));
  });
}

inline void add_column_multiple(double* y, const double* x, double factor, std::size_t count) {
  for_each_vector(count, [&](std::size_t i, std::size_t used) SIGMAFIT_LAMBDA {
    store(y + i, used, multiply_add(splat(factor), load(x + i, used, 0), load(y + i, used, 0)));
  });
}

inline double dot_columns(const double* x, const double* y, std::size_t count) {
  RunningSum sum;
  for_each_vector(count, [&](std::size_t i, std::size_t used) SIGMAFIT_LAMBDA {
    sum.add(load(x + i, used, 0), load(y + i, used, 0));
  });
  return sum_lanes(sum.total());
}

inline void add_to_rows(const double* rows, std::size_t width, const std::uint32_t* places,
                        std::size_t count, double* sums, std::size_t sums_width) {
  using Four = double __attribute__((vector_size(4 * sizeof(double))));
  constexpr std::size_t ahead = 12;
  for (std::size_t i = 0; i < count; ++i, rows += width) {
    const double* const later = sums + places[lesser(i + ahead, count - 1)] * sums_width;
    __builtin_prefetch(later, 1);
    __builtin_prefetch(later + width - 1, 1);
    double* const to = sums + places[i] * sums_width;
    std::size_t j = 0;
    for (; j + 4 <= width; j += 4) {
      const Four sum = load<Four>(to + j) + load<Four>(rows + j);
      __builtin_memcpy(to + j, &sum, sizeof sum);
    }
    for (; j < width; ++j) to[j] += rows[j];
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
