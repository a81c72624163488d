// A batch of new rows, each group's together and behind those of its rows that are still needed.
#pragma once

#include "base/buffer.hpp"
#include "many/windows/piece.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

/// Rows in input order.
struct Batch {
  struct Slice {
    std::shared_ptr<const RowPiece> piece;
    std::size_t begin, end;
  };
  /// For a row whose key is missing.
  static constexpr std::uint32_t no_group = UINT32_MAX;

  std::vector<Slice> slices;
  std::size_t rows = 0;
  std::vector<std::uint32_t> groups;  ///< of each row; empty if there are no keys
};

class SortedRows {
 public:
  /// Places among the rows. The next batch keeps those from `needed` on.
  struct Group {
    std::uint32_t needed = 0, first_new = 0, end = 0;
  };

  SortedRows(const Layout& layout, bool has_times)
      : width_(layout.types.size()), has_times_(has_times), words_(2 * width_ + 1) {}

  void take(const Batch& batch, std::size_t group_count, const Schedule& schedule);

  [[nodiscard]] std::size_t still_needed() const;

  std::vector<Group> groups;
  Block block;
  const Time* times = nullptr;
  const std::uint32_t* places = nullptr;  ///< of the new rows in their batch

 private:
  /// Two buffers that take turns.
  template <class T>
  struct Values {
    Buffer<T> own, spare;
    T* data = nullptr;
  };

  std::size_t arrange(const Batch& batch, std::size_t group_count);
  template <class T, class Of>
  void refill(Values<T>& values, const Batch& batch, Of values_of) const;

  std::size_t width_;
  bool has_times_;
  std::vector<Group> earlier_;
  std::vector<std::uint32_t> destinations_;
  std::vector<Values<double>> words_;
  Values<Time> times_;
  Buffer<std::uint32_t> places_;
  std::vector<Column> columns_;
};

}  // namespace sigmafit
