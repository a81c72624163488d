#include "fit/panel/system.hpp"

#include <bit>

#include "base/machine.hpp"

namespace sigmafit {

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
  work_ = size_of(largest_);
  for (const auto& links : panel.links) work_ += links->size();
  shares_ = std::bit_floor(std::clamp<std::size_t>(work_ / (8 * rest() + 40'000), 1, 16));
  outputs_.resize(shares_);
  all_ = tables_among(std::vector(factors, true));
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
/// columns of the matrix, and spares all later ones its links. Returns those that are left.
EffectSystem::Tables EffectSystem::write_out_small_factors() {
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
  if (small_levels_.empty()) return all_;
  const std::size_t stride = tally_stride(small_levels_.size() + 1);
  LevelValues identity(rest() * stride);
  for (std::size_t k = 0; k < small_levels_.size(); ++k)
    identity[small_levels_[k] * stride + k] = 1;
  small_columns_.resize(identity.size());
  sweep(all_, stride, identity.data(), small_columns_.data());
  return tables_among(is_swept);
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
          const double* const hi = output.data() + 2 * stride_ * place + m;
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
  std::copy_n(outputs_[0].data(), size, output);
  for (Buffer<double>& own : std::span(outputs_).subspan(1))
    kernel().scores.add(output, own.data(), size, output);
}

void EffectSystem::multiply(const LevelValues& input, LevelValues& output) {
  if (!swept_) swept_ = write_out_small_factors();
  sweep(*swept_, stride_, input.data(), output.data());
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

}  // namespace sigmafit
