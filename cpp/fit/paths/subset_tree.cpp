// A node has some fixed columns, and the triangle of the free ones given those. That shows the
// residual of each run of leading columns. Child j fixes the first j, and drops the next. No subset
// below it has a smaller residual than all its columns have together, or fewer than j + 1 free
// ones.
#include "fit/paths/subset_tree.hpp"

#include <array>
#include <cmath>

#include "fit/paths/subsets.hpp"

namespace sigmafit {
namespace {

constexpr std::size_t width = max_best_columns + 2;
using Row = std::array<double, width>;

struct Node {
  std::size_t fixed, free;
  std::uint64_t fixed_columns;
  std::array<std::uint8_t, width> columns;
  std::array<Row, width> rows;  ///< the last column is the target's, without its own row
  double residual;              ///< with all free columns
};

/// Rotates two rows so that the lower is 0 in column `first`.
void rotate(double* upper, double* lower, std::size_t first, std::size_t end) {
  const double length = std::sqrt(upper[first] * upper[first] + lower[first] * lower[first]);
  if (length == 0) return;
  const double cosine = upper[first] / length;
  const double sine = lower[first] / length;
  for (std::size_t k = first; k < end; ++k) {
    const double above = upper[k];
    upper[k] = cosine * above + sine * lower[k];
    lower[k] = cosine * lower[k] - sine * above;
  }
}

class Tree {
 public:
  Tree(std::size_t columns, std::size_t most, SearchProgress& progress)
      : nodes_(columns + 1), least_(most, HUGE_VAL), best_(most), progress_(progress) {}

  Node& root() { return nodes_[0]; }

  std::vector<std::uint64_t> search() {
    visit(0, whole_search);
    return best_;
  }

 private:
  [[nodiscard]] bool could_gain(std::size_t size, double residual) const {
    return size <= least_.size() && residual < least_[size - 1] * (1 - 0x1p-44) &&
           least_[size - 1] > 0x1p-70;
  }

  /// What dropping each free column alone would add to the residual.
  static Row losses_of(const Node& node) {
    Row losses{};
    for (std::size_t i = 0; i < node.free; ++i) {
      Row inverse{};  // row i of that of the triangle
      inverse[i] = 1;
      double slope = 0;
      double square = 0;
      for (std::size_t k = i; k < node.free; ++k) {
        const double entry = inverse[k] / node.rows[k][k];
        for (std::size_t j = k + 1; j < node.free; ++j) inverse[j] -= entry * node.rows[k][j];
        slope += entry * node.rows[k][node.free];
        square += entry * entry;
      }
      losses[i] = slope * slope / square;
    }
    return losses;
  }

  /// The columns that matter most go first, so that the largest branches lack them and are cut.
  static void sort(Node& node, Row& losses) {
    for (std::size_t j = 1; j < node.free; ++j) {
      for (std::size_t k = j; k > 0 && losses[k] > losses[k - 1]; --k) {
        std::swap(losses[k], losses[k - 1]);
        std::swap(node.columns[k], node.columns[k - 1]);
        node.rows[k][k - 1] = 0;
        for (std::size_t i = 0; i <= k; ++i) std::swap(node.rows[i][k], node.rows[i][k - 1]);
        rotate(node.rows[k - 1].data(), node.rows[k].data(), k - 1, node.free + 1);
      }
    }
  }

  void note_leading_runs(const Node& node) {
    std::uint64_t columns = node.fixed_columns;
    for (std::size_t j = 0; j < node.free; ++j) columns |= std::uint64_t{1} << node.columns[j];
    double residual = node.residual;
    for (std::size_t j = node.free; j-- > 0;) {
      if (could_gain(node.fixed + j + 1, residual)) {
        least_[node.fixed + j] = residual;
        best_[node.fixed + j] = columns;
      }
      residual += node.rows[j][node.free] * node.rows[j][node.free];
      columns ^= std::uint64_t{1} << node.columns[j];
    }
  }

  static void drop(const Node& node, std::size_t j, Node& child) {
    const std::size_t free = child.free = node.free - j - 1;
    child.fixed = node.fixed + j;
    child.fixed_columns = node.fixed_columns;
    for (std::size_t k = 0; k < j; ++k) child.fixed_columns |= std::uint64_t{1} << node.columns[k];
    std::copy_n(&node.columns[j + 1], free, child.columns.begin());
    std::copy_n(&node.rows[j][j + 1], free + 1, child.rows[0].begin());
    for (std::size_t i = 0; i < free; ++i) {
      std::copy_n(&node.rows[j + 1 + i][j + 1 + i], free + 1 - i, &child.rows[i + 1][i]);
      rotate(child.rows[i].data(), child.rows[i + 1].data(), i, free + 1);
    }
    child.residual = node.residual + child.rows[free][free] * child.rows[free][free];
  }

  /// Each child is credited with the same part of `share`, since the large branches are mostly cut.
  void visit(std::size_t depth, std::uint64_t share) {  // NOLINT(misc-no-recursion)
    if (++visits_ % 1024 == 0) pulse();
    Node& node = nodes_[depth];
    Row losses{};
    // Sorting costs as much as several children do.
    constexpr std::size_t repaying_children = 5;
    if (depth == 0 || (node.free > repaying_children &&
                       could_gain(node.fixed + repaying_children, node.residual)))
      sort(node, losses = losses_of(node));
    note_leading_runs(node);
    const std::uint64_t each = share / std::max<std::size_t>(node.free, 1);
    for (std::size_t j = node.free - std::min<std::size_t>(node.free, 1); j-- > 0;) {
      if (!could_gain(node.fixed + j + 1, node.residual + losses[j] * (1 - 0x1p-20))) continue;
      drop(node, j, nodes_[depth + 1]);
      visit(depth + 1, each);
      share -= each;
    }
    if (share > 0) progress_ += share;
  }

  std::vector<Node> nodes_;  ///< by depth
  std::vector<double> least_;
  std::vector<std::uint64_t> best_;
  SearchProgress& progress_;
  std::uint64_t visits_ = 0;
};

}  // namespace

std::vector<std::uint64_t> search_subsets(const std::vector<double>& triangle, std::size_t columns,
                                          std::size_t most, SearchProgress& progress) {
  Tree tree(columns, most, progress);
  Node& root = tree.root();
  root.free = columns;
  for (std::size_t i = 0; i < columns; ++i) {
    root.columns[i] = static_cast<std::uint8_t>(i);
    std::copy_n(&triangle[i * (columns + 1)], columns + 1, root.rows[i].begin());
  }
  root.residual = triangle.back() * triangle.back();
  return tree.search();
}

}  // namespace sigmafit
