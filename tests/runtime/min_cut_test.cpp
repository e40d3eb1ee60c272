#include "runtime/min_cut.h"

#include <cmath>

#include "support/testing.h"

namespace twite::testing {
namespace {

TEST(MinCut, IsAsCheapAsTheBestOfAllDivisions) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const int64_t count = random.integer(3, 9);
    const auto any = [&] { return static_cast<size_t>(random.integer(0, count - 1)); };
    MinCut cut;
    for (int64_t i = 2; i < count; ++i) cut.add_vertex();
    std::vector<std::pair<std::vector<size_t>, double>> links;  // Pairs are directed edges.
    for (int i = 0; i < 14; ++i) {
      auto& [ends, cost] = links.emplace_back(std::vector{any(), any()}, random.real(0, 1));
      if (random.chance(0.3)) ends.push_back(any());
      ends.size() == 2 ? cut.add_edge(ends[0], ends[1], cost) : cut.add_group(ends, cost);
    }
    const auto cost_of = [&](const auto& is_source) {
      double total = 0;
      for (const auto& [ends, cost] : links) {
        const bool a = is_source(ends[0]), b = is_source(ends[1]);
        if (ends.size() == 2 ? a && !b : a != b || a != is_source(ends[2])) total += cost;
      }
      return total;
    };

    double least = HUGE_VAL;
    for (unsigned sides = 1; sides < 1U << count; sides += 4) {
      least = std::min(least, cost_of([&](size_t vertex) { return (sides >> vertex & 1U) != 0; }));
    }
    const std::vector<bool> found = cut.solve();
    EXPECT_TRUE(found[MinCut::kSource] && !found[MinCut::kSink]);
    EXPECT_NEAR(cost_of([&](size_t vertex) { return found[vertex]; }), least, 1e-9) << seed;
  }
}

}  // namespace
}  // namespace twite::testing
