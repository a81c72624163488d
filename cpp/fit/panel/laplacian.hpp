// An approximate Cholesky factor of a graph's Laplacian (Kyng and Sachdeva, 2016).
//
// Eliminating a node joins all its neighbours. Here they are joined by a random tree with the same
// expected weights, so the graph never grows. Chains and trees are factored exactly, and for any
// graph conjugate gradients then take some tens of steps. The draws are the same in every run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sigmafit {

class LaplacianFactor {
 public:
  struct Neighbour {
    std::uint32_t node;
    double weight;
  };

  explicit LaplacianFactor(std::size_t nodes) : edges_(nodes), degrees_(nodes) {}

  void add_edge(std::uint32_t a, std::uint32_t b, double weight);
  /// Adds what a node outside the graph leaves among these, which it sorts.
  void add_eliminated(std::span<Neighbour> neighbours);

  /// Call it once, after the last edge.
  void factor();

  /// In place, for rows of `stride` lanes. One node of each component gets 0.
  void solve(double* values, std::size_t stride) const;

 private:
  struct Pivot {
    std::uint32_t node, count;
    double inverse;
  };

  double draw();
  void eliminate(std::uint32_t node, std::vector<std::uint32_t>& places);

  std::vector<std::vector<Neighbour>> edges_;  ///< with repeats, and some to eliminated nodes
  std::vector<std::uint32_t> degrees_;
  std::vector<double> tails_;
  std::uint64_t draws_ = 0;
  std::vector<Pivot> pivots_;
  std::vector<Neighbour> shares_;  ///< of each pivot's neighbours, in turn
};

}  // namespace sigmafit
