// Counts allocations by replacing the global operator new, which the whole library goes through.
#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>

#include "support/testing.h"
#include "twite/operator.h"
#include "twite/ops.h"

namespace {

std::atomic<int64_t> allocations = 0;

void* allocate(size_t size, std::align_val_t alignment = std::align_val_t{16}) {
  ++allocations;
  void* memory = nullptr;
  return posix_memalign(&memory, static_cast<size_t>(alignment), size) == 0 ? memory : nullptr;
}

}  // namespace

// clang-format off
void* operator new(size_t size) { return allocate(size); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return allocate(size); }
void* operator new(size_t size, std::align_val_t alignment) { return allocate(size, alignment); }
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(size, alignment);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
// clang-format on

namespace twite::testing {
namespace {

void expect_only_the_first_run_to_allocate(const Model& model, const SessionOptions& options) {
  Random random(1);
  std::vector<Tensor> tensors;
  for (const TensorInfo& input : model.inputs) {
    tensors.push_back(random.tensor(input.type.with_shape(input.default_shape)));
  }
  const std::vector<ConstView> inputs(tensors.begin(), tensors.end());
  Session session(model, options);
  const int64_t before_first = allocations;
  session.run(inputs);
  const int64_t after_first = allocations;
  for (int i = 0; i < 3; ++i) session.run(inputs);
  EXPECT_EQ(allocations, after_first) << model.name;
  EXPECT_GT(after_first, before_first) << "the count must see the arena";
}

Model small_network(const Element& element, const Element& weights) {
  Random random(2);
  const auto graph = std::make_shared<Graph>();
  const auto filter = [&](const Shape& shape) {
    return graph->add_constant(random.tensor({weights, shape}));
  };
  const Padding same = Padding::same_upper();
  Value x = to_channels_last(graph->add_input({element, {1, 3, 40, 40}}));
  x = relu(emit(ops::Conv{.padding = same}, {x, filter({24, 3, 3, 3})}));
  x = x + sigmoid(emit(ops::Conv{.padding = same, .groups = 24}, {x, filter({24, 3, 3, 1})}));
  x = emit(ops::MaxPool{{{2, 2}, {2, 2}}}, {x});
  x = emit(ops::TransposedConv{{.strides = {2, 2}}}, {x, filter({8, 2, 2, 24})});
  x = emit(ops::Resize{{ops::Resize::Axis::half_pixel(1, 40, 50)}}, {concat({x, x}, -1)});
  x = matmul(reduce(ops::Reduce::Function::kMean, x, {1, 2}, false), filter({16, 10}));
  graph->add_output(emit(ops::Softmax{.axis = 1}, {x}));
  return Model::of(graph);
}

TEST(Allocation, StopsAfterTheFirstRun) {
  for (const Model& model : {small_network(DType::kF32, DType::kF32),
                             small_network({DType::kI8, 0.1F, 3}, {DType::kI8, 0.002F, 0})}) {
    expect_only_the_first_run_to_allocate(model, {.threads = 1});
    expect_only_the_first_run_to_allocate(model, {.threads = 2});
    expect_only_the_first_run_to_allocate(model, {.backend = BackendKind::kReference});
  }
}

TEST(Allocation, IsNoPartOfAnOperatorsRunEvenAThreadsFirst) {
  for (const Model& model : {small_network(DType::kF32, DType::kF32),
                             small_network({DType::kI8, 0.1F, 3}, {DType::kI8, 0.002F, 0})}) {
    const auto network = [&](Graph& graph, Values in) { return graph.append(*model.graph, in); };
    const TensorSpec pixels(model.inputs[0].type, {0, 1, 128, 3});
    const Request request{network, {pixels}, {{model.outputs[0].type, {0, 2}}}};
    for (const int threads : {1, 2}) {
      const Operator op = Operator::configure(Context({.threads = threads}), request);
      std::vector<std::byte> input(pixels.bytes()), output(op.outputs()[0].bytes()),
          scratch(op.scratch_bytes());
      std::jthread([&] {
        const int64_t before = allocations;
        op.run({input.data()}, {output.data()}, scratch.data());
        EXPECT_EQ(allocations, before);
      }).join();
    }
  }
}

TEST(Allocation, StopsAfterTheFirstRunOfRealModels) {
  const char* corpus = std::getenv("TWITE_CORPUS");
  if (corpus == nullptr) GTEST_SKIP() << "TWITE_CORPUS is not set";
  for (const char* name : {"mobilenet_v2_int8.tflite", "deeplabv3_257_f32.tflite",
                           "face_landmark_fp16.tflite", "fastestdet_f32.onnx"}) {
    expect_only_the_first_run_to_allocate(load_model(formatted("{}/models/{}", corpus, name)),
                                          {.threads = 2});
  }
}

}  // namespace
}  // namespace twite::testing
