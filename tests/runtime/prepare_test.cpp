// Which stages the cache spares their rewrites, and that they come back as they were.
#include "runtime/prepare.h"

#include <cstdlib>
#include <filesystem>

#include "backends/cpu/backend.h"
#include "formats/snapshot/snapshot.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

class StoredStage : public ::testing::Test {
 protected:
  ~StoredStage() override { std::filesystem::remove_all(folder_); }

  // Prepares a head as a new process would, and says whether that took no rewrites.
  bool is_restored(const Graph& graph, const std::vector<Type>& inputs) {
    bool rewritten = false;
    const OptimizeOptions options{.after_pass = [&](auto&&...) { rewritten = true; }};
    Store store(folder_, Digest());
    head_ = prepare_stage(graph, inputs, {}, {options, *backend_}, &store).head;
    store.save();
    return !rewritten;
  }

  const std::string folder_ = ::testing::TempDir() + to_hex(Digest::unique());
  const std::unique_ptr<Backend> backend_ = make_cpu_backend(best_isa());
  const Type row_{DType::kF32, {1, 64}};
  std::unique_ptr<Graph> head_;
};

struct Variant {
  int64_t rows = 1;
  uint64_t seed = 1;
  Op last = ops::Softmax{.axis = 1};
  std::string name = "layer";
  bool exact = false;
};

std::unique_ptr<Graph> dense(const Variant& variant) {
  auto graph = std::make_unique<Graph>();
  const Graph::Scope scope(*graph,
                           std::make_shared<Origin>(Origin{{{variant.name}}, variant.exact}));
  const Value x = graph->add_input({DType::kF32, {variant.rows, 64}});
  const Value weights = graph->add_constant(Random(variant.seed).tensor({DType::kF32, {64, 64}}));
  graph->add_output(emit(variant.last, {emit(ops::MatMul{}, {x, weights * 2.0})}));
  return graph;
}

TEST_F(StoredStage, AnyChangeToTheGraphIsAnotherStage) {
  const std::vector<Variant> variants = {{},
                                         {.rows = 2},
                                         {.seed = 2},
                                         {.last = ops::Softmax{.axis = 1, .beta = 2}},
                                         {.last = ops::Transpose{{1, 0}}},
                                         {.name = "renamed"},
                                         {.exact = true}};
  for (const bool again : {false, true}) {
    for (const Variant& variant : variants) {
      EXPECT_EQ(is_restored(*dense(variant), {{DType::kF32, {variant.rows, 64}}}), again);
    }
  }
}

TEST_F(StoredStage, FollowsShapesAndWhatCompositesExpandTo) {
  for (const bool again : {false, true}) {
    for (const double factor : {2.0, 3.0}) {
      const auto lower = [factor](Graph&, Values in) { return std::vector{in[0] * factor}; };
      Graph graph;
      const Value x = graph.add_input({DType::kF32, {kUnknownDim}});
      graph.add_output(emit(ops::Composite{"scale", 1, lower}, {x}));
      EXPECT_EQ(is_restored(graph, {{DType::kF32, {3}}}), again);
      EXPECT_EQ(is_restored(graph, {{DType::kF32, {4}}}), again);
    }
  }
}

TEST_F(StoredStage, HoldsNoWeights) {
  const std::unique_ptr<Graph> graph = dense({});
  is_restored(*graph, {row_});
  EXPECT_LT(snapshot::Baseline::of(*graph).value().save(*head_).value().size(), 1024U);
}

TEST_F(StoredStage, OneThatIsCutShortIsMadeAgain) {
  const std::unique_ptr<Graph> graph = dense({});
  const auto baseline = snapshot::Baseline::of(*graph).value();
  const std::string text = baseline.save(*graph).value();
  const auto bytes = std::as_bytes(std::span(text));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT([&] { baseline.restore(bytes.first(size)); }, fails_with("cut short"));
  }
  for (const size_t size : {bytes.size(), bytes.size() - 1}) {
    std::filesystem::remove_all(folder_);
    Store store(folder_, Digest());
    store.add(baseline.digest().with(backend_->name()), {bytes.first(size)});
    store.save();
    EXPECT_EQ(is_restored(*graph, {row_}), size == bytes.size());
  }
}

struct Impostor {
  static constexpr std::string_view kName = "softmax";

  static Type infer(Types in) { return in[0]; }
  static void reference(Inputs /*in*/, Outputs /*out*/) {}
};

TEST_F(StoredStage, AnOutsideOperatorIsNeverStored) {
  const std::unique_ptr<Graph> graph = dense({.last = Impostor{}});
  EXPECT_FALSE(is_restored(*graph, {row_}));
  EXPECT_FALSE(is_restored(*graph, {row_}));
}

TEST_F(StoredStage, ARegisteredPassAlwaysRuns) {
  const std::unique_ptr<Graph> graph = dense({});
  is_restored(*graph, {row_});
  const auto with_pass = [&] {
    register_pass("nothing", [](Graph&) {});
    std::_Exit(is_restored(*graph, {row_}) ? 1 : 0);
  };
  EXPECT_EXIT(with_pass(), ::testing::ExitedWithCode(0), "");  // A pass cannot be taken back.
  EXPECT_TRUE(is_restored(*graph, {row_}));
}

TEST_F(StoredStage, RealModelsComeBackTheSame) {
  const char* corpus = std::getenv("TWITE_CORPUS");
  if (corpus == nullptr) GTEST_SKIP() << "TWITE_CORPUS is not set";
  for (const auto& file : std::filesystem::directory_iterator(corpus + std::string("/models"))) {
    SCOPED_TRACE(file.path().string());
    const Model model = load_model(file.path());
    std::vector<Type> types;
    for (const TensorInfo& x : model.inputs) types.push_back(x.type.with_shape(x.default_shape));
    for (const Tensor& state : model.initial_state) types.push_back(state.type);
    const auto is_static = [](const Type& type) { return type.is_static(); };
    if (!model.blockers.empty() || !std::all_of(types.begin(), types.end(), is_static)) continue;

    std::filesystem::remove_all(folder_);
    EXPECT_FALSE(is_restored(*model.graph, types));
    const Digest cold = snapshot::Baseline::of(*head_).value().digest();
    EXPECT_TRUE(is_restored(*load_model(file.path()).graph, types));
    EXPECT_EQ(snapshot::Baseline::of(*head_).value().digest(), cold);
  }
}

}  // namespace
}  // namespace twite::testing
