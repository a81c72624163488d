#include "fit/panel/laplacian.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/hashing.hpp"
#include "base/heartbeat.hpp"

namespace sigmafit {
namespace {

constexpr std::uint32_t unplaced = UINT32_MAX;
constexpr std::uint32_t eliminated = UINT32_MAX - 1;

/// Exact for small degrees, where the order matters most.
std::size_t bucket_of(std::uint32_t degree) {
  return degree < 32 ? degree : 26 + std::bit_width(degree);
}

}  // namespace

double LaplacianFactor::draw() { return static_cast<double>(scrambled(++draws_) >> 11U) * 0x1p-53; }

void LaplacianFactor::add_edge(std::uint32_t a, std::uint32_t b, double weight) {
  if (a == b || !(weight > 0x1p-900)) return;
  edges_[a].push_back({b, weight});
  edges_[b].push_back({a, weight});
  ++degrees_[a];
  ++degrees_[b];
}

// From the lightest on, each is joined to one heavier neighbour, drawn by weight.
void LaplacianFactor::add_eliminated(std::span<Neighbour> neighbours) {
  std::ranges::sort(neighbours, {},
                    [](Neighbour it) { return std::pair(it.weight, scrambled(it.node)); });
  const std::size_t count = neighbours.size();
  tails_.assign(count + 1, 0);
  for (std::size_t i = count; i-- > 0;) tails_[i] = tails_[i + 1] + neighbours[i].weight;
  for (std::size_t i = 0; i + 1 < count; ++i) {
    const double drawn = draw() * tails_[i + 1];
    const double* const past = std::partition_point(&tails_[i + 2], &tails_[count],
                                                    [&](double tail) { return tail > drawn; });
    add_edge(neighbours[i].node, neighbours[past - tails_.data() - 1].node,
             neighbours[i].weight * (tails_[i + 1] / tails_[0]));
  }
}

void LaplacianFactor::eliminate(std::uint32_t node, std::vector<std::uint32_t>& places) {
  const std::size_t first = shares_.size();
  double total = 0;
  for (const auto [other, weight] : std::exchange(edges_[node], {})) {
    if (places[other] == eliminated) continue;
    if (places[other] == unplaced) {
      places[other] = static_cast<std::uint32_t>(shares_.size() - first);
      shares_.push_back({other, 0});
    }
    shares_[first + places[other]].weight += weight;
    total += weight;
    --degrees_[other];
  }
  places[node] = eliminated;
  const std::span neighbours = std::span(shares_).subspan(first);
  add_eliminated(neighbours);
  for (Neighbour& neighbour : neighbours) {
    places[neighbour.node] = unplaced;
    neighbour.weight /= total;
  }
  pivots_.push_back(
      {node, static_cast<std::uint32_t>(neighbours.size()), total > 0 ? 1 / total : 0});
}

// By least degree. A node is queued again whenever its bucket changes.
void LaplacianFactor::factor() {
  const auto nodes = static_cast<std::uint32_t>(edges_.size());
  std::vector<std::uint32_t> places(nodes, unplaced);
  std::vector<std::uint8_t> queued_in(nodes, UINT8_MAX);
  std::vector<std::vector<std::uint32_t>> buckets(bucket_of(UINT32_MAX) + 1);
  std::size_t least = 0;
  const auto enqueue = [&](std::uint32_t node) {
    const std::size_t bucket = bucket_of(degrees_[node]);
    if (std::exchange(queued_in[node], bucket) != bucket) buckets[bucket].push_back(node);
    least = std::min(least, bucket);
  };
  for (std::uint32_t node = 0; node < nodes; ++node) enqueue(node);
  while (pivots_.size() < nodes) {
    while (buckets[least].empty()) ++least;
    const std::uint32_t node = buckets[least].back();
    buckets[least].pop_back();
    if (places[node] == eliminated || queued_in[node] != least) continue;
    if (pivots_.size() % 256 == 0) pulse();
    eliminate(node, places);
    for (const Neighbour it : std::span(shares_).last(pivots_.back().count)) enqueue(it.node);
  }
  edges_ = {};
}

void LaplacianFactor::solve(double* values, std::size_t stride) const {
  const Neighbour* share = shares_.data();
  for (const Pivot& pivot : pivots_) {
    double* const own = values + pivot.node * stride;
    for (const Neighbour* const end = share + pivot.count; share != end; ++share) {
      double* const other = values + share->node * stride;
      for (std::size_t m = 0; m < stride; ++m) other[m] += share->weight * own[m];
    }
    for (std::size_t m = 0; m < stride; ++m) own[m] *= pivot.inverse;
  }
  for (auto pivot = pivots_.rbegin(); pivot != pivots_.rend(); ++pivot) {
    double* const own = values + pivot->node * stride;
    for (const Neighbour* const end = share - pivot->count; share != end;) {
      --share;
      const double* const other = values + share->node * stride;
      for (std::size_t m = 0; m < stride; ++m) own[m] += share->weight * other[m];
    }
  }
}

}  // namespace sigmafit
