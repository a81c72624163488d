// The kernels that read floats where the caller keeps them, without making Blocks of them first.
//
// They are short cuts. Each returns false where it finds that the rows need the general path.
#pragma once

#include <cstddef>

#include "kernels/sums/entry.hpp"

namespace sigmafit {

/// Sums unweighted rows, a column per lane.
struct StoredSumsJob {
  const Monomials* basis;
  std::size_t rows;
  /// If this is null, the products are rounded, and the columns are the predictors, a column of
  /// ones and the targets. Otherwise they are exact products of these terms with the targets.
  const Expansion* terms;
  const StoredColumn* columns;
  std::size_t column_count;
  Upcoming upcoming;  ///< what is read after these rows
  void (*heartbeat)();

  // Results, which are spoilt by a failure. Those of given terms are left as they are.
  Scaling* scalings;
  DD* sums;
};

/// intercept + sum(slope * column), to about 90 bits of `limit`, which no product may exceed.
struct StoredPredictionJob {
  std::size_t rows;
  const StoredColumn* columns;
  std::size_t column_count;
  const double* slopes;  ///< none is 0
  const double* low_words;
  DD intercept;
  double limit;
  double* output;
};

struct StoredKernels {
  std::size_t (*sums_bytes)(const StoredSumsJob& job);
  /// Fails at a value that is not finite, and where a sample of the rows misleads it.
  bool (*sum)(const StoredSumsJob& job, void* workspace);
  /// A row with a NaN gives NaN.
  bool (*predict)(const StoredPredictionJob& job);
};

inline namespace SIGMAFIT_TARGET {
extern const StoredKernels stored_kernels;
}

}  // namespace sigmafit
