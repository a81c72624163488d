#include "moments/stored_sums.hpp"

#include <algorithm>

#include "base/heartbeat.hpp"
#include "kernels/stored/entry.hpp"
#include "moments/expansion.hpp"

namespace sigmafit {

bool StoredSummer::suits(std::size_t targets) const {
  constexpr std::size_t fewest_targets = 16;
  if (precision_ == Precision::rounded) return is_tiled(*basis_);
  return basis_->term_count <= narrow_terms && targets >= fewest_targets;
}

std::optional<Sums> StoredSummer::sum(const StoredRows& rows) {
  const Block& decoded = rows.decoded;
  const std::size_t predictors = basis_->predictors;
  Sums sums(basis_, decoded.columns.size() + rows.stored.size() - predictors);
  sums.rows = decoded.rows;
  sums.weight_sums = {0, static_cast<double>(decoded.rows), 0};
  StoredSumsJob job{
      .basis = basis_.get(),
      .rows = decoded.rows,
      .terms = nullptr,
      .columns = rows.stored.data(),
      .column_count = rows.stored.size(),
      .upcoming = decoded.upcoming,
      .heartbeat = pulse,
      .scalings = sums.scalings.data(),
      .sums = sums.values.data(),
  };

  Expansion terms{};
  if (precision_ == Precision::exact) {
    if (!of_predictors_.add_if_clean(decoded)) return std::nullopt;
    const Sums own = of_predictors_.take(0);
    std::ranges::copy(own.scalings, sums.scalings.begin());
    std::ranges::copy(own.values, sums.values.begin());
    terms = expansion_of(decoded, own, basis_->term_count, shifts_);
    job.terms = &terms;
  } else {
    static constexpr double one = 1;
    columns_.assign(rows.stored.begin(), rows.stored.end());
    columns_.insert(columns_.begin() + static_cast<std::ptrdiff_t>(predictors),
                    {reinterpret_cast<const char*>(&one), 0, false});
    job.columns = columns_.data();
    job.column_count = columns_.size();
  }
  const StoredKernels& run = kernel().stored;
  if (!run.sum(job, workspace_.reserve(run.sums_bytes(job)))) return std::nullopt;
  return sums;
}

}  // namespace sigmafit
