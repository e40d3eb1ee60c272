// The cheapest way to divide a network in two.
#pragma once

#include <cstddef>
#include <vector>

namespace twite {

class MinCut {
 public:
  static constexpr size_t kSource = 0, kSink = 1;

  size_t add_vertex();

  // The cost is paid if `from` is on the source's side and `to` is not. It may be infinite, as
  // long as some cut is not.
  void add_edge(size_t from, size_t to, double cost);

  // The cost is paid once, unless they are all on one side.
  void add_group(const std::vector<size_t>& vertices, double cost);

  std::vector<bool> solve();  // Whether each vertex is on the source's side.

 private:
  struct Edge {
    size_t to;
    double room;
  };

  std::vector<Edge> edges_;  // Each is followed by its reverse.
  std::vector<std::vector<size_t>> leaving_ = {{}, {}};
};

}  // namespace twite
