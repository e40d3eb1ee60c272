#include "runtime/min_cut.h"

#include <algorithm>
#include <cmath>

namespace twite {

size_t MinCut::add_vertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinCut::add_edge(size_t from, size_t to, double cost) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

void MinCut::add_group(const std::vector<size_t>& vertices, double cost) {
  const size_t entry = add_vertex(), exit = add_vertex();
  add_edge(entry, exit, cost);
  for (const size_t vertex : vertices) {
    add_edge(vertex, entry, HUGE_VAL);
    add_edge(exit, vertex, HUGE_VAL);
  }
}

// Edmonds and Karp's: fill the shortest path that has room, until the sink is out of reach.
std::vector<bool> MinCut::solve() {
  std::vector<size_t> arrival(leaving_.size());  // The edge by which each vertex was reached.
  for (;;) {
    std::vector<bool> reached(leaving_.size());
    std::vector<size_t> queue = {kSource};
    reached[kSource] = true;
    for (size_t i = 0; i < queue.size() && !reached[kSink]; ++i) {
      for (const size_t edge : leaving_[queue[i]]) {
        const auto [to, room] = edges_[edge];
        if (room <= 0 || reached[to]) continue;
        reached[to] = true;
        arrival[to] = edge;
        queue.push_back(to);
      }
    }
    if (!reached[kSink]) return reached;

    std::vector<size_t> path;
    for (size_t vertex = kSink; vertex != kSource; vertex = edges_[arrival[vertex] ^ 1U].to) {
      path.push_back(arrival[vertex]);
    }
    double flow = HUGE_VAL;
    for (const size_t edge : path) flow = std::min(flow, edges_[edge].room);
    for (const size_t edge : path) {
      edges_[edge].room -= flow;
      edges_[edge ^ 1U].room += flow;
    }
  }
}

}  // namespace twite
