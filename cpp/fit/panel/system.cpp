#include "fit/panel/system.hpp"

#include <bit>
#include <cmath>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

/// So few levels cannot be connected badly enough to matter.
constexpr std::size_t few_levels = 32;

}  // namespace

EffectSystem::EffectSystem(const Panel& panel, const Schedule& schedule)
    : panel_(panel), schedule_(schedule), stride_(panel.sums[0].stride()), offsets_{0} {
  const auto size_of = [&](std::size_t f) { return panel.rows[f].size(); };
  const std::size_t factors = panel.sums.size();
  for (std::size_t f = 0; f < factors; ++f)
    largest_ = size_of(f) > size_of(largest_) ? f : largest_;
  for (std::size_t f = 0; f < factors; ++f)
    offsets_.push_back(offsets_.back() + (f == largest_ ? 0 : size_of(f)));
  check_memory("the effects", static_cast<double>(sizeof(double) * stride_) *
                                  static_cast<double>(4 * size_of(largest_) + 16 * rest()));
  inverse_diagonal_.resize(rest());

  std::size_t work = size_of(largest_);
  std::size_t edges = 0;
  for (const auto& links : panel.links) {
    const bool is_eliminated = links->own_factor() == largest_;
    if (is_eliminated) find_diagonal(*links);
    work += links->size();
    if (size_of(links->other_factor()) <= few_levels) continue;
    wanted_blocks_.push_back(links.get());
    edges += links->size() - (is_eliminated ? std::min(links->size(), links->levels()) : 0);
  }
  for (double& entry : inverse_diagonal_) entry = entry > 0x1p-900 ? 1 / entry : 0;
  shares_ = std::bit_floor(std::clamp<std::size_t>(work / (8 * rest() + 40'000), 1, 16));
  outputs_.resize(shares_);
  work_ = work;
  all_ = tables_among(std::vector(factors, true));
  if (edges <= work / 16) strengthen();
}

EffectSystem::Tables EffectSystem::tables_among(const std::vector<bool>& factors) const {
  Tables tables;
  for (const auto& links : panel_.links) {
    const std::size_t own = links->own_factor();
    if (!factors[own] || !factors[links->other_factor()]) continue;
    const LinkTable table = links->table(offsets_[own], offsets_[links->other_factor()]);
    if (own == largest_) {
      tables.eliminated.push_back(table);
    } else {
      tables.coupled.emplace_back(table, links->levels());
    }
  }
  return tables;
}

/// A factor such as the year has few levels and a link for nearly each row. One sweep gives its
/// columns of the matrix, and spares all later ones its links.
void EffectSystem::write_out_small_factors() {
  std::vector<bool> is_swept(panel_.rows.size(), true);
  for (std::size_t f = 0; f < is_swept.size(); ++f) {
    const std::size_t count = panel_.rows[f].size();
    if (f == largest_ || small_levels_.size() + count > 6 * stride_ ||
        count * rest() > panel_.links_of(f, largest_).size())
      continue;
    is_swept[f] = false;
    for (std::size_t level = 0; level < count; ++level)
      small_levels_.push_back(offsets_[f] + level);
  }
  swept_ = tables_among(is_swept);
  if (small_levels_.empty()) return;
  const std::size_t stride = tally_stride(small_levels_.size() + 1);
  LevelValues identity(rest() * stride);
  for (std::size_t k = 0; k < small_levels_.size(); ++k)
    identity[small_levels_[k] * stride + k] = 1;
  small_columns_.resize(identity.size());
  sweep(all_, stride, identity.data(), small_columns_.data());
}

/// A level's share of a link is left out where that is its only one, so nested levels get 0.
void EffectSystem::find_diagonal(const Links& links) {
  double* const diagonal = inverse_diagonal_.data() + offsets_[links.other_factor()];
  const auto starts = links.starts();
  for (std::size_t level = 0; level < links.levels(); ++level) {
    if (starts[level + 1] - starts[level] < 2) continue;
    // The weight of the others is summed, since subtracting a heavy link would leave nothing.
    const std::size_t heaviest = starts[level];
    double others = 0;
    for (std::size_t link = heaviest + 1; link < starts[level + 1]; ++link)
      others += links.weight_at(link).hi;
    const double total = others + links.weight_at(heaviest).hi;
    const double share = total > 0 ? 1 / total : 0;
    for (std::size_t link = starts[level]; link < starts[level + 1]; ++link) {
      const double weight = links.weight_at(link).hi;
      diagonal[links.at(link).level] +=
          weight * ((link == heaviest ? others : total - weight) * share);
    }
  }
}

void EffectSystem::in_shares(std::size_t words,
                             const std::function<void(std::size_t, double*)>& work) {
  const auto task = [&](std::size_t share) {
    double* const output = outputs_[share].reserve(words * rest() + 1);
    std::fill_n(output, words * rest(), 0.0);
    work(share, output);
  };
  pulse();
  run_tasks(shares_, [&] { return task; }, {schedule_.threads, {}});
}

SweepJob EffectSystem::job_for(std::size_t share, std::size_t stride,
                               std::span<const LinkTable> tables, std::size_t levels,
                               const double* input, double* output) const {
  const auto start_of = [&](std::size_t number) -> std::size_t {
    if (tables.empty() || number == shares_) return levels * number / shares_;
    const std::uint64_t* const starts = tables[0].starts;
    return std::lower_bound(starts, starts + levels, starts[levels] * number / shares_) - starts;
  };
  return {start_of(share), start_of(share + 1), stride, tables.data(), tables.size(), input,
          output};
}

std::vector<double> EffectSystem::settle(const CellSums* of_rest, CellSums& of_largest,
                                         CellSums& misfit) {
  const double* const input = of_rest ? of_rest->data() : nullptr;
  std::vector<double> explained(shares_ * stride_);
  in_shares(2 * stride_, [&](std::size_t share, double* output) {
    std::vector<double> own(stride_);
    kernel().effects.settle_eliminated(
        job_for(share, stride_, all_.eliminated, of_largest.cells(), input, output),
        panel_.sums[largest_].data(), of_largest.data(), own.data());
    std::ranges::copy(own, &explained[share * stride_]);
    for (const auto& [table, levels] : all_.coupled) {
      if (input)
        kernel().effects.settle_coupled(
            job_for(share, stride_, {&table, 1}, levels, input, output));
    }
  });
  for (std::size_t i = stride_; i < explained.size(); ++i) explained[i % stride_] += explained[i];
  explained.resize(stride_);

  for (std::size_t f = 0; f < panel_.sums.size(); ++f) {
    const CellSums& sums = panel_.sums[f];
    for (std::size_t place = offsets_[f]; place < offsets_[f + 1]; ++place) {
      for (std::size_t m = 1; m < sums.products()->size(); ++m) {
        const DD sum = sums.at(place - offsets_[f], m);
        const DD effect = of_rest ? of_rest->at(place, m) : DD{};
        DD left = add_product(sum, -effect, sums.at(place - offsets_[f], 0));
        for (Buffer<double>& output : outputs_) {
          const double* const hi = output.reserve(0) + 2 * stride_ * place + m;
          left = left - two_sum(*hi, hi[stride_]);
        }
        misfit.set(place, m, left);
        explained[m] += effect.hi * (sum.hi + left.hi);
      }
    }
  }
  return explained;
}

void EffectSystem::sweep(const Tables& tables, std::size_t stride, const double* input,
                         double* output) {
  const std::size_t size = rest() * stride;
  if (tables.eliminated.empty()) return std::ranges::fill(std::span(output, size), 0.0), void();
  const std::size_t levels = panel_.rows[largest_].size();
  in_shares(stride, [&](std::size_t share, double* own) {
    kernel().effects.multiply_eliminated(
        job_for(share, stride, tables.eliminated, levels, input, own));
    for (const auto& [table, count] : tables.coupled)
      kernel().effects.multiply_coupled(job_for(share, stride, {&table, 1}, count, input, own));
  });
  std::copy_n(outputs_[0].reserve(0), size, output);
  for (Buffer<double>& own : std::span(outputs_).subspan(1))
    kernel().scores.add(output, own.reserve(0), size, output);
}

void EffectSystem::multiply(const LevelValues& input, LevelValues& output) {
  if (!swept_) write_out_small_factors();
  sweep(swept_.value_or(all_), stride_, input.data(), output.data());
  const std::size_t count = small_levels_.size();
  const std::size_t width = tally_stride(count + 1);
  for (std::size_t place = 0, next = 0; count > 0 && place < rest(); ++place) {
    const bool is_small = next < count && small_levels_[next] == place;
    next += is_small ? 1 : 0;
    for (std::size_t k = 0; k < count; ++k) {
      const double entry = small_columns_[place * width + k];
      const auto add = [&](std::size_t to, std::size_t from) {
        for (std::size_t m = 0; m < stride_; ++m)
          output[to * stride_ + m] += entry * input[from * stride_ + m];
      };
      add(place, small_levels_[k]);
      if (!is_small) add(small_levels_[k], place);
    }
  }
}

LaplacianFactor EffectSystem::factored(const Links& links) const {
  const auto others = static_cast<std::uint32_t>(panel_.rows[links.other_factor()].size());
  const bool is_eliminated = links.own_factor() == largest_;
  LaplacianFactor graph(others + (is_eliminated ? 0 : links.levels()));
  std::vector<LaplacianFactor::Neighbour> neighbours;
  for (std::uint32_t level = 0; level < links.levels(); ++level) {
    if (level % 4096 == 0) pulse();
    neighbours.clear();
    for (std::size_t link = links.starts()[level]; link < links.starts()[level + 1]; ++link)
      neighbours.push_back({links.at(link).level, links.weight_at(link).hi});
    if (is_eliminated && neighbours.size() > 1) graph.add_eliminated(neighbours);
    for (std::size_t i = 0; !is_eliminated && i < neighbours.size(); ++i)
      graph.add_edge(others + level, neighbours[i].node, neighbours[i].weight);
  }
  graph.factor();
  return graph;
}

void EffectSystem::strengthen() {
  double bytes = 0;
  for (const Links* links : wanted_blocks_) {
    blocks_.push_back({links, LaplacianFactor(0)});
    bytes += 64 * static_cast<double>(links->size());
    if (links->own_factor() != largest_) continue;
    const std::size_t factor = links->other_factor();
    std::fill(&inverse_diagonal_[offsets_[factor]], inverse_diagonal_.data() + offsets_[factor + 1],
              0.0);
  }
  check_memory("the graph of the levels", bytes);
  const auto task = [&](std::size_t i) { blocks_[i].factor = factored(*blocks_[i].links); };
  run_tasks(blocks_.size(), [&] { return task; }, {shares_ > 1 ? schedule_.threads : 1, {}});
}

double EffectSystem::cost_of_factoring() const {
  constexpr std::size_t most_levels = 12'000;
  if (whole_ || rest() > most_levels) return HUGE_VAL;
  const auto size = static_cast<double>(rest());
  return (size + size * size * size / 100 / static_cast<double>(work_)) /
         static_cast<double>(stride_);
}

void EffectSystem::factor_whole() {
  constexpr std::size_t batch = 32;
  // A little more on the diagonal stands in for deciding which levels depend on others.
  constexpr double damping = 0x1p-46;
  check_memory("the matrix of the effects", 4.0 * static_cast<double>(rest() * rest()));
  ActiveFactor& factor = whole_.emplace();
  LevelValues columns(rest() * batch);
  for (std::size_t first = 0; first < rest(); first += batch) {
    const std::size_t end = std::min(first + batch, rest());
    LevelValues identity(columns.size());
    for (std::size_t k = first; k < end; ++k) identity[k * batch + k - first] = 1;
    sweep(all_, batch, identity.data(), columns.data());
    for (std::size_t k = first; k < end; ++k) {
      pulse();
      const double square = columns[k * batch + k - first];
      const double scale =
          whole_scales_.emplace_back(square > 0x1p-900 ? 1 / std::sqrt(square) : 0);
      std::vector<double> row(k);
      for (std::size_t i = 0; i < k; ++i)
        row[i] = columns[i * batch + k - first] * whole_scales_[i] * scale;
      const double pivot = 1 + damping - factor.forward(row);
      // A pivot that rounding has eaten would spoil all later ones.
      if (!(pivot > damping / 2)) std::ranges::fill(row, whole_scales_[k] = 0);
      factor.append(std::move(row), whole_scales_[k] > 0 ? pivot : 1);
    }
  }
}

void EffectSystem::precondition(const LevelValues& input, LevelValues& output) {
  for (std::size_t m = 1; whole_ && m < panel_.sums[0].products()->size(); ++m) {
    scratch_.resize(rest());
    for (std::size_t i = 0; i < rest(); ++i)
      scratch_[i] = input[i * stride_ + m] * whole_scales_[i];
    whole_->solve(scratch_);
    for (std::size_t i = 0; i < rest(); ++i)
      output[i * stride_ + m] = scratch_[i] * whole_scales_[i];
  }
  if (whole_) return;
  for (std::size_t place = 0; place < rest(); ++place) {
    for (std::size_t i = place * stride_; i < (place + 1) * stride_; ++i)
      output[i] = input[i] * inverse_diagonal_[place];
  }
  for (const auto& [links, factor] : blocks_) {
    // Calls visit(place among the rest, place in the graph, sign) for each value.
    const auto for_each_value = [&, links = links](auto visit) {
      std::size_t next = 0;
      for (const auto f : {links->other_factor(), links->own_factor()}) {
        const double sign = next == 0 ? 1 : -1;
        for (std::size_t i = offsets_[f] * stride_; i < offsets_[f + 1] * stride_; ++i)
          visit(i, next++, sign);
      }
    };
    scratch_.resize(input.size());
    for_each_value([&](auto i, auto own, double sign) { scratch_[own] = sign * input[i]; });
    factor.solve(scratch_.data(), stride_);
    for_each_value([&](auto i, auto own, double sign) { output[i] += sign * scratch_[own]; });
  }
}

}  // namespace sigmafit
