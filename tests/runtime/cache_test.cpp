// What only C++ can do to the cache. tests/python/test_cache.py has the rest.
#include <filesystem>
#include <fstream>

#include "base/mapping.h"
#include "base/slab.h"
#include "base/store.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

class Cache : public ::testing::Test {
 protected:
  ~Cache() override { std::filesystem::remove_all(folder_); }

  const std::string folder_ = ::testing::TempDir() + to_hex(Digest::unique());
};

// An application's operator, whose next version has the same name and attributes.
struct Adjust {
  static constexpr std::string_view kName = "adjust";

  float offset;  // Stands for its code.

  static void describe(Attributes& /*attributes*/) {}
  static Type infer(Types in) { return in[0]; }
  void reference(Inputs in, Outputs out) const {
    for (size_t i = 0; float& y : out[0].as<float>()) y = in[0].as<float>()[i++] + offset;
  }
};

TEST_F(Cache, FollowsTheCodeOfAnOutsideOperator) {
  for (const float offset : {1.0F, 2.0F}) {
    Random random(1);
    const auto graph = std::make_shared<Graph>();
    const Value x = graph->add_input({DType::kF32, {1, 32}});
    const Value weights = graph->add_constant(random.tensor({DType::kF32, {32, 32}}));
    graph->add_output(emit(ops::MatMul{}, {x, emit(Adjust{offset}, {weights})}));
    const std::vector<Tensor> inputs = random_inputs(*graph, random);
    EXPECT_TRUE(matches(run(graph, inputs, {.cache = folder_}), run_plain(graph, inputs)));
  }
}

TEST_F(Cache, ForgetsWhatAnotherBuildStored) {
  const Digest key = Digest().with("key"), stamp = Digest().with("this build");
  Store store(folder_, stamp);
  store.add(key, {std::as_bytes(std::span("data"))});
  store.save();
  EXPECT_TRUE(Store(folder_, stamp).find(key));
  EXPECT_FALSE(Store(folder_, Digest().with("that build")).find(key));
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST_F(Cache, ReleasingPagesLosesNoData) {
  const std::string text(1 << 20, 'x');
  std::ofstream(folder_) << text;
  const auto copy = std::make_shared<std::string>(text);
  for (const SharedBytes& data : {map_file(folder_), {std::as_bytes(std::span(*copy)), copy}}) {
    release_pages(data);
    EXPECT_EQ(identity_of(data), identity_of({std::as_bytes(std::span(text))}));
  }
}

TEST(Slab, PiecesOutliveTheirNeighboursAndTheSlab) {
  Random random(2);
  std::vector<std::pair<std::shared_ptr<std::byte>, size_t>> kept;
  Slab slab;
  for (int i = 0; i < 80; ++i) {
    const auto size = static_cast<size_t>(random.integer(1, i % 3 == 0 ? 3 << 20 : 10'000));
    const std::shared_ptr<std::byte> piece = slab.take(size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(piece.get()) % 64, 0U);
    std::fill_n(piece.get(), size, std::byte{7});
    if (i % 2 == 0) kept.emplace_back(piece, size);
  }
  slab = {};
  for (const auto& [piece, size] : kept) {
    EXPECT_EQ(piece.get()[0] & piece.get()[size - 1], std::byte{7});
  }
}

}  // namespace
}  // namespace twite::testing
