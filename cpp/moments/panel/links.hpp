// How the levels of two absorbed factors share rows: a sparse table of their distinct pairs.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/effects/entry.hpp"
#include "moments/serialize.hpp"

namespace sigmafit {

/// Rows whose links have yet to be merged.
struct PendingRows {
  std::vector<std::vector<std::uint32_t>> levels;  ///< by factor
  std::vector<double> weights;                     ///< in the caller's unit; empty if all are 1
};

/// By level of the larger factor. A pair is there once, unless its rows overflow a link. A level's
/// heaviest link comes first, since the solve measures the others from it.
class Links {
 public:
  /// Links of earlier rows, whose levels may have moved to new places.
  struct Earlier {
    const Links* links;
    const std::vector<std::vector<std::uint32_t>>* places = nullptr;  ///< by factor
    double factor = 1;                                                ///< for their weights
  };

  /// For factors `f < g`. `sizes` holds the number of levels of every factor.
  Links(std::uint32_t f, std::uint32_t g, std::span<const std::size_t> sizes,
        double weight_exponent, std::span<const Earlier> earlier, const PendingRows* pending);
  Links(std::uint32_t f, std::uint32_t g, std::span<const std::size_t> sizes,
        double weight_exponent, WordReader& reader);

  [[nodiscard]] std::uint32_t own_factor() const { return own_; }
  [[nodiscard]] std::uint32_t other_factor() const { return other_; }
  [[nodiscard]] std::size_t levels() const { return starts_.size() - 1; }
  [[nodiscard]] std::size_t size() const { return starts_.back(); }
  [[nodiscard]] std::span<const std::uint64_t> starts() const { return starts_; }
  [[nodiscard]] Link at(std::size_t link) const { return links_[link]; }
  [[nodiscard]] DD weight_at(std::size_t link) const {
    return weights_ ? weights_[link] : DD{static_cast<double>(links_[link].rows), 0};
  }
  [[nodiscard]] LinkTable table(std::size_t own_offset, std::size_t other_offset) const {
    return {starts_.data(), links_, weights_, own_offset, other_offset};
  }

  /// Calls visit(own level, link's place) for each link.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uint32_t level = 0; level < levels(); ++level) {
      for (std::size_t link = starts_[level]; link < starts_[level + 1]; ++link) visit(level, link);
    }
  }

  void append_to(std::string& bytes) const;

 private:
  Links(std::uint32_t f, std::uint32_t g, std::span<const std::size_t> sizes,
        double weight_exponent);
  void allocate(std::size_t count, bool is_weighted);
  void merge_repeats(std::size_t other_levels);

  std::uint32_t own_, other_;
  double weight_exponent_;
  std::vector<std::uint64_t> starts_;
  Buffer<Link> link_storage_;
  Buffer<DD> weight_storage_;
  Link* links_ = nullptr;
  DD* weights_ = nullptr;
};

}  // namespace sigmafit
