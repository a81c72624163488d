#include "fit/elimination.hpp"

#include <cmath>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

/// The design's columns from `first` on, so many, are the levels other than the base.
struct Stretch {
  std::size_t first = 0, count = 0;

  [[nodiscard]] bool holds(std::size_t column) const { return column - first < count; }
  /// Among the other columns.
  [[nodiscard]] std::size_t place_of(std::size_t column) const {
    return column < first ? column : column - count;
  }
  [[nodiscard]] std::size_t column_at(std::size_t place) const {
    return place < first ? place : place + count;
  }
};

Stretch widest_factor(const Assembly& assembly, const Design& design) {
  Stretch widest;
  for (std::size_t t = 0; t < design.terms().size(); ++t) {
    const DesignTerm& term = design.terms()[t];
    const Stretch own{design.first_column(t), design.width_of(t)};
    const bool is_alone =
        term.variables.empty() && term.factors.size() == 1 && term.factors[0].omits_base;
    if (is_alone && own.count > widest.count &&
        std::ranges::none_of(assembly.handovers(),
                             [&](const Handover& it) { return own.holds(it.to); }))
      widest = own;
  }
  return widest;
}

class Elimination {
 public:
  Elimination(const Assembly& assembly, Stretch levels, const Schedule& schedule)
      : assembly_(assembly),
        schedule_(schedule),
        levels_(levels),
        others_(assembly.scalings().size() - levels.count),
        reduced_(Basis::of(others_ - 1, 1), 1),
        means_(levels.count * (others_ + 1)),
        weights_(levels.count) {
    assembly.for_each_product([&](std::size_t a, std::size_t b, DD part) {
      if (levels.holds(a) && levels.holds(b)) return;
      DD& sum = levels.holds(a)   ? means_of(a - levels.first)[levels.place_of(b)]
                : levels.holds(b) ? means_of(b - levels.first)[levels.place_of(a)]
                                  : product(levels.place_of(a), levels.place_of(b));
      sum = sum + part;
    });
  }

  /// Takes from the sums what the levels explain. False if a level, or the base, has no weight to
  /// speak of.
  bool reduce() {
    for (std::size_t a = 0; a <= others_; ++a) squares_.push_back(product(a, a).hi);
    const DD sum = product(0, others_);
    total_ = add_product(product(others_, others_), -sum, sum / product(0, 0));
    for (std::size_t level = 0; level < levels_.count; ++level) {
      weights_[level] = means_of(level)[0];
      if (!(weights_[level].hi > 0)) return false;
      for (DD& mean : std::span(means_of(level), others_ + 1)) mean = mean / weights_[level];
    }
    in_cached_parts(others_ + 1, [&](std::size_t first, std::size_t end) {
      for (std::size_t level = 0; level < levels_.count; ++level) {
        const DD* const means = means_of(level);
        for (std::size_t a = first; a < end; ++a) {
          if (means[a].hi == 0) continue;
          const DD factor = -(means[a] * weights_[level]);
          kernel().solve.add_multiple(&product(a, a), means + a, factor, others_ - a);
          product(a, others_) = add_product(product(a, others_), factor, means[others_]);
        }
      }
    });
    return product(0, 0).hi > 0x1p-40 * squares_[0];
  }

  std::optional<Solution> solve(const Model& model, Detail detail) {
    std::vector<ColumnType> types;
    for (std::size_t place = 1; place <= others_; ++place) {
      reduced_.scalings[place - 1] = assembly_.scalings()[levels_.column_at(place) - 1];
      types.push_back(assembly_.types()[levels_.column_at(place) - 1]);
    }
    std::vector<Handover> handovers = assembly_.handovers();
    for (Handover& it : handovers)
      it = {levels_.place_of(it.to), levels_.place_of(it.from), it.factor};
    reduced_.rows = assembly_.moments().rows - levels_.count;
    reduced_.weight_sums = assembly_.moments().weight_sums;
    const Solution part = solve_sums(reduced_, types, model, handovers, Detail::covariance);
    return is_sound(part) ? std::optional(completed(part, detail)) : std::nullopt;
  }

 private:
  DD& product(std::size_t a, std::size_t b) {
    return reduced_
        .values[b < others_ ? linear_place(others_, a, b) : reduced_.basis->target_offset(0) + a];
  }
  DD* means_of(std::size_t level) { return &means_[level * (others_ + 1)]; }

  /// The subtraction leaves noise of the columns' whole size, of which the solver knows nothing.
  [[nodiscard]] bool is_sound(const Solution& part) const {
    for (std::size_t a = 0; a < others_; ++a) {
      if (std::isnan(part.params[a]) && squares_[a] != 0) return false;
    }
    for (std::size_t i = 0; i < part.orthonormal[0].size(); ++i) {
      const double entry = part.orthonormal[0][i].hi;
      if (entry * entry * squares_[i % others_] > 0x1p46) return false;
    }
    return true;
  }

  /// Calls work(first, end) for batches that stay in the cache, on all threads if they are large.
  void in_cached_parts(std::size_t count,
                       const std::function<void(std::size_t, std::size_t)>& work) {
    constexpr std::size_t batch = 16;
    if (levels_.count * others_ * others_ < 4 * thread_products) return work(0, count);
    const auto task = [&](std::size_t i) { work(i * batch, std::min(count, (i + 1) * batch)); };
    run_tasks((count + batch - 1) / batch, [&] { return task; }, schedule_);
  }

  /// With room for the levels in each row.
  template <class T>
  [[nodiscard]] std::vector<T> widened_rows(const std::vector<T>& rows,
                                            std::size_t more_rows = 0) const {
    const std::size_t terms = others_ + levels_.count;
    std::vector<T> wide((rows.size() / others_ + more_rows) * terms);
    for (std::size_t i = 0; i < rows.size(); ++i)
      wide[i / others_ * terms + levels_.column_at(i % others_)] = rows[i];
    return wide;
  }

  /// Whether a level's products with the directions are many, and so small beside its own error
  /// that float64 leaves that 12 digits. `norms` are those of each column over the directions.
  bool can_round(std::size_t level, const std::vector<double>& norms) {
    if (others_ < many_terms) return false;
    double size = 0;
    for (std::size_t a = 0; a < others_; ++a) size += std::abs(means_of(level)[a].hi) * norms[a];
    return size * size * weights_[level].hi < 0x1p20;
  }

  Solution completed(const Solution& part, Detail detail) {
    const std::size_t terms = others_ + levels_.count;
    const std::size_t directions = part.orthonormal[0].size() / others_;
    const double unit = part.outcomes[0].exponent;
    // A perfect fit must not hang on the noise of the subtraction.
    const double noise = 0x1p-92 * squares_[others_];
    Solution whole;
    whole.params = widened_rows(part.params);
    whole.shifted = widened_rows(part.shifted);
    whole.probes = widened_rows(part.probes);
    Outcome<double>& outcome = whole.outcomes.emplace_back(part.outcomes[0]);
    outcome.rank += static_cast<double>(levels_.count);
    outcome.residual = outcome.residual <= noise ? 0 : outcome.residual;
    outcome.total = std::max(total_.hi, 0.0);
    outcome.regression = std::max((total_ - widened(outcome.residual)).hi, 0.0);
    whole.errors = widened_rows(part.errors);
    if (detail == Detail::covariance) {
      check_memory("the covariance", 3.0 * sizeof(double) * static_cast<double>(terms * terms));
      whole.orthonormal.push_back(widened_rows(part.orthonormal[0], levels_.count));
      whole.orthonormal_unshifted.push_back(
          widened_rows(part.orthonormal_unshifted[0], levels_.count));
    }

    std::vector<double> variances(levels_.count);
    const auto set = [&](std::size_t level, std::size_t direction, DD entry) {
      variances[level] += entry.hi * entry.hi;
      if (detail != Detail::covariance) return;
      whole.orthonormal[0][direction * terms + levels_.first + level] = entry;
      whole.orthonormal_unshifted[0][direction * terms + levels_.first + level] = entry.hi;
    };
    const auto dot = kernel().solve.dot;
    const std::vector<DD>& all = part.orthonormal[0];
    std::vector<std::size_t> lengths(directions);
    std::vector<double> norms(others_);
    for (std::size_t d = 0; d < directions; ++d) {
      for (std::size_t a = 0; a < others_; ++a) {
        norms[a] += all[d * others_ + a].hi * all[d * others_ + a].hi;
        if (all[d * others_ + a].hi != 0) lengths[d] = a + 1;
      }
    }
    for (double& norm : norms) norm = std::sqrt(norm);
    in_cached_parts(levels_.count, [&](std::size_t first, std::size_t end) {
      std::vector<char> rounds;
      for (std::size_t level = first; level < end; ++level)
        rounds.push_back(static_cast<char>(can_round(level, norms)));
      for (std::size_t d = 0; d < directions; ++d) {
        const DD* const direction = &all[d * others_];
        for (std::size_t level = first; level < end; ++level) {
          const DD* const means = means_of(level);
          set(level, d,
              rounds[level - first]
                  ? widened(-kernel().solve.rounded_dot(direction, means, lengths[d]))
                  : -dot(direction, means, lengths[d]));
        }
      }
    });
    for (std::size_t level = 0; level < levels_.count; ++level) {
      const std::size_t column = levels_.first + level;
      const DD left = means_of(level)[others_] - dot(part.shifted.data(), means_of(level), others_);
      whole.shifted[column] = std::abs(left.hi) <= 0x1p-95 ? DD{} : left;
      whole.params[column] = times_power_of_two(whole.shifted[column].hi, unit);
      set(level, directions + level, inverse_sqrt(weights_[level]));
      whole.errors[column] = times_power_of_two(std::sqrt(variances[level]), unit);
    }
    return whole;
  }

  const Assembly& assembly_;
  const Schedule& schedule_;
  Stretch levels_;
  std::size_t others_;  ///< with the constant, and without the target
  Sums reduced_;
  std::vector<DD> means_;  ///< by level, of the other columns and the target; at first their sums
  std::vector<DD> weights_;
  std::vector<double> squares_;
  DD total_{};
};

}  // namespace

std::optional<Solution> solve_by_elimination(const Assembly& assembly, const Design& design,
                                             const Model& model, Detail detail,
                                             std::size_t least_levels, const Schedule& schedule) {
  const Stretch levels = widest_factor(assembly, design);
  if (levels.count + 1 < std::max<std::size_t>(least_levels, 2) || model.ridge > 0 ||
      assembly.moments().rows <= levels.count || assembly.types().back().is_time()) {
    return std::nullopt;
  }
  Elimination elimination(assembly, levels, schedule);
  return elimination.reduce() ? elimination.solve(model, detail) : std::nullopt;
}

}  // namespace sigmafit
