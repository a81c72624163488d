#include "moments/panel/links.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "base/heartbeat.hpp"
#include "base/machine.hpp"

namespace sigmafit {

Links::Links(std::uint32_t f, std::uint32_t g, std::span<const std::size_t> sizes,
             double weight_exponent)
    : own_(sizes[f] >= sizes[g] ? f : g),
      other_(f + g - own_),
      weight_exponent_(weight_exponent),
      starts_(sizes[own_] + 1) {}

void Links::allocate(std::size_t count, bool is_weighted) {
  check_memory("the pairs of levels",
               2 * static_cast<double>(count * (sizeof(Link) + (is_weighted ? sizeof(DD) : 0))));
  links_ = link_storage_.reserve(count + 1);
  weights_ = is_weighted ? weight_storage_.reserve(count + 1) : nullptr;
}

// A counting sort by the larger factor, which keeps each pair's rows in their order.
Links::Links(std::uint32_t f, std::uint32_t g, std::span<const std::size_t> sizes,
             double weight_exponent, std::span<const Earlier> earlier, const PendingRows* pending)
    : Links(f, g, sizes, weight_exponent) {
  const std::size_t rows = pending ? pending->levels[own_].size() : 0;
  const auto for_each_entry = [&](auto visit) {
    for (const Earlier& part : earlier) {
      pulse();
      const Links& old = *part.links;
      const double unit = power_of_two(old.weight_exponent_ - weight_exponent) * part.factor;
      old.for_each([&](std::uint32_t level, std::size_t link) {
        std::uint32_t other = old.links_[link].level;
        if (part.places) {
          level = (*part.places)[old.own_][level];
          other = (*part.places)[old.other_][other];
        }
        if (old.own_ != own_) std::swap(level, other);
        const DD weight = old.weight_at(link);
        visit(level, Link{other, old.links_[link].rows},
              part.factor == 1 ? scaled(weight, unit) : weight * widened(unit));
      });
    }
    if (rows == 0) return;
    pulse();
    const std::uint32_t* const own = pending->levels[own_].data();
    const std::uint32_t* const other = pending->levels[other_].data();
    const double* const weights = pending->weights.empty() ? nullptr : pending->weights.data();
    const double unit = power_of_two(-weight_exponent);
    for (std::size_t i = 0; i < rows; ++i)
      visit(own[i], Link{other[i], 1}, widened(weights ? weights[i] * unit : unit));
  };
  std::uint64_t* const next = starts_.data() + 1;
  for_each_entry([&](std::uint32_t level, Link, DD) { ++next[level]; });
  const std::uint64_t count = std::reduce(starts_.begin(), starts_.end());
  std::exclusive_scan(next, next + levels(), next, std::uint64_t{0});
  allocate(count, weight_exponent != 0 || (rows > 0 && !pending->weights.empty()) ||
                      std::ranges::any_of(earlier, [](Earlier it) {
                        return it.links->weights_ || it.factor != 1;
                      }));
  Link* const links = links_;
  DD* const weights = weights_;
  for_each_entry([&](std::uint32_t level, Link link, DD weight) {
    const std::uint64_t place = next[level]++;
    links[place] = link;
    if (weights) weights[place] = weight;
  });
  merge_repeats(sizes[other_]);
  if (size() > count - count / 8) return;
  const auto old_links = std::exchange(link_storage_, {});
  const auto old_weights = std::exchange(weight_storage_, {});
  allocate(size(), weights != nullptr);
  std::copy_n(links, size(), links_);
  if (weights) std::copy_n(weights, size(), weights_);
}

void Links::merge_repeats(std::size_t other_levels) {
  std::vector<std::uint64_t> ends(other_levels);  // just past each one's last link
  Link* const links = links_;
  DD* const weights = weights_;
  std::uint64_t kept = 0;
  for (std::size_t level = 0, from = 0; level < levels(); ++level) {
    if (level % 65536 == 0) pulse();
    const std::uint64_t first = kept;
    for (const std::uint64_t stop = starts_[level + 1]; from < stop; ++from) {
      const Link link = links[from];
      std::uint64_t& end = ends[link.level];
      if (end > first && link.rows <= UINT32_MAX - links[end - 1].rows) {
        links[end - 1].rows += link.rows;
        if (weights) weights[end - 1] = weights[end - 1] + weights[from];
        continue;
      }
      links[kept] = link;
      if (weights) weights[kept] = weights[from];
      end = ++kept;
    }
    starts_[level + 1] = kept;
    std::uint64_t heaviest = first;
    for (std::uint64_t link = first + 1; link < kept; ++link)
      heaviest = weight_at(link).hi > weight_at(heaviest).hi ? link : heaviest;
    if (heaviest == first) continue;
    std::swap(links[first], links[heaviest]);
    if (weights) std::swap(weights[first], weights[heaviest]);
  }
}

void Links::append_to(std::string& bytes) const {
  const auto has_low_word = [](DD weight) { return weight.lo != 0; };
  const int words = !weights_ ? 0 : std::any_of(weights_, weights_ + size(), has_low_word) ? 2 : 1;
  append_word(bytes, words);
  for (const auto end : starts().subspan(1)) append_word(bytes, end);
  for (std::size_t link = 0; link < size(); ++link) {
    append_word(bytes, std::bit_cast<std::uint64_t>(links_[link]));
    if (words > 0) append_number(bytes, weights_[link].hi);
    if (words > 1) append_number(bytes, weights_[link].lo);
  }
}

Links::Links(std::uint32_t f, std::uint32_t g, std::span<const std::size_t> sizes,
             double weight_exponent, WordReader& reader)
    : Links(f, g, sizes, weight_exponent) {
  const std::uint64_t words = reader.integer(2);
  for (auto& end : std::span(starts_).subspan(1)) end = reader.integer(reader.left());
  require_consistent(std::ranges::is_sorted(starts_));
  allocate(size(), words > 0);
  for (std::size_t link = 0; link < size(); ++link) {
    links_[link] = std::bit_cast<Link>(reader.integer(UINT64_MAX));
    if (words > 0) weights_[link] = words > 1 ? reader.pair() : widened(reader.number());
    require_consistent(links_[link].level < sizes[other_] && links_[link].rows > 0 &&
                       weight_at(link).hi >= 0);
  }
}

}  // namespace sigmafit
