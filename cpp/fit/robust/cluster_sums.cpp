#include "fit/robust/cluster_sums.hpp"

#include <utility>

#include "base/machine.hpp"
#include "fit/accumulate.hpp"
#include "sources/array_source.hpp"

namespace sigmafit {
namespace {

constexpr const char* sums_of_clusters = "the sums of the clusters";

}  // namespace

ClusterSums::ClusterSums(const ScorePlaces& places, std::size_t sums_without_lists)
    : places_(places), sums_without_lists_(sums_without_lists) {
  // The pairs of a longer list would take longer than the products of a whole row.
  if (places.width() >= 32 + 4 * places.dense) longest_list_ = places.width() / 12;
}

double* ClusterSums::whole_row_of(std::size_t cluster) {
  const std::size_t state = lists() ? states_[cluster] : cluster;
  return state < longest_list_ ? nullptr
                               : whole_rows_.data() + (state - longest_list_) * places_.width();
}

void ClusterSums::give_whole_row(std::size_t cluster) {
  states_[cluster] =
      static_cast<std::uint32_t>(longest_list_ + whole_rows_.size() / places_.width());
  whole_rows_.grow_to(whole_rows_.size() + places_.width(), sums_of_clusters);
}

void ClusterSums::list(std::uint32_t cluster, SparseScore score) {
  if (listed_.size() == listed_.capacity())
    check_memory(sums_of_clusters, 3.0 * sizeof score * static_cast<double>(listed_.size()));
  listed_.push_back({cluster, score.place, score.score});
  if (++states_[cluster] == longest_list_) give_whole_row(cluster);
}

void ClusterSums::add(const double* dense, std::span<const SparseScore> sparse,
                      std::span<const std::uint32_t> ids, std::size_t clusters) {
  const std::size_t width = places_.width();
  ZeroedArray& sums = lists() ? dense_ : whole_rows_;
  const std::size_t stride = lists() ? places_.dense : width;
  sums.grow_to(clusters * stride, sums_of_clusters);
  kernel().scores.add_to_rows(dense, places_.dense, ids.data(), ids.size(), sums.data(), stride);
  for (std::size_t c = states_.size(); lists() && c < clusters; ++c) {
    states_.push_back(0);
    if (c * width < sums_without_lists_) give_whole_row(c);
  }
  for (std::size_t i = 0; i < sparse.size(); ++i) {
    const SparseScore later = sparse[std::min(i + 16, sparse.size() - 1)];
    if (const double* const row = whole_row_of(ids[later.row]))
      __builtin_prefetch(row + later.place);
    const SparseScore score = sparse[i];
    if (double* const row = whole_row_of(ids[score.row])) {
      row[score.place] += score.score;
    } else {
      list(ids[score.row], score);
    }
  }
}

/// Of the clusters without a whole row. The others get theirs completed.
void ClusterSums::add_listed_products_to(Matrix& total, double factor) {
  const std::size_t clusters = states_.size();
  std::vector<std::size_t> next(clusters + 1);
  for (std::size_t c = 0; c < clusters; ++c) {
    double* const row = whole_row_of(c);
    if (row) std::swap_ranges(row, row + places_.dense, dense_.data() + c * places_.dense);
    next[c + 1] = next[c] + (row ? 0 : states_[c]);
  }
  constexpr std::uint32_t batch = 1024;
  std::vector<SparseScore> sorted(next.back());
  for (const auto [cluster, place, score] : std::exchange(listed_, {})) {
    if (double* const row = whole_row_of(cluster)) {
      row[place] += score;
    } else {
      sorted[next[cluster]++] = {cluster % batch, place, score};
    }
  }

  SparseProducts products(places_, 0);
  for (std::size_t first = 0, start = 0; first < clusters; first += batch) {
    const std::size_t count = std::min<std::size_t>(batch, clusters - first);
    const std::size_t end = next[first + count - 1];
    products.add({dense_.data() + first * places_.dense, count * places_.dense},
                 std::span(sorted).first(end).subspan(std::exchange(start, end)));
  }
  products.add_to(total, factor);
}

void ClusterSums::add_products_to(Matrix& total, double factor, const Schedule& schedule) {
  if (lists()) {
    const Pacer pacer(schedule.heartbeat);
    add_listed_products_to(total, factor);
  }
  dense_ = {};
  const ZeroedArray rows = std::move(whole_rows_);
  const std::size_t width = places_.width();
  const auto stride = static_cast<std::ptrdiff_t>(width * sizeof(double));
  const Grid values{reinterpret_cast<const char*>(rows.data()), stride, sizeof(double)};
  ArraySource source({{Array{values, {}, width, {}}}, {}, rows.size() / width}, width, false);
  add_products_about_zero(accumulate(source, 1, Missing::drop_jointly, schedule), widened(factor),
                          places_.columns, total);
}

}  // namespace sigmafit
