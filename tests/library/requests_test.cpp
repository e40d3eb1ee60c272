// Seeded requests over many operators and layouts, valid and broken.
#include "library/layouts.h"

namespace twite::testing {
namespace {

using Function = ops::Binary::Function;
constexpr DType kF32 = DType::kF32;
constexpr int kElementwiseKinds = 11, kKinds = 24;

// With dense inputs. The first kinds are element-wise.
Request request_of(int kind, Random& random) {
  const auto size = [&] { return random.pick<int64_t>({1, 2, 3, 4, 7, 16}); };
  const Shape shape = {random.integer(1, 2), size(), size(), random.pick({1, 3, 4, 16, 37})};
  const auto broadcastable = [&] {
    Shape result = shape.slice(random.pick({0, 0, 0, 3, 4}));
    for (int64_t& dim : result) dim = random.chance(0.15) ? 1 : dim;
    return result;
  };
  const Element byte = random.quantized(random.pick({DType::kU8, DType::kI8}), 0.02);
  const Element real = random.chance(0.6) ? Element(kF32) : byte;
  const Element number = random.pick<Element>({kF32, kF32, byte, DType::kI32, DType::kI64});
  const Element any = random.pick<Element>({kF32, byte, DType::kI16, DType::kI64});
  const Element weights = real.is_quantized() ? Element(DType::kI8, 0.001F, 0) : real;
  const TensorSpec x{real, shape}, moved{any, shape};
  const int64_t channels = shape.back(), outputs = random.pick({1, 5, 16, 50});
  const auto axis = static_cast<int>(random.integer(0, 3));
  switch (kind) {
    case 0:
      using enum ops::Unary::Function;
      return {ops::Unary{random.pick({kAbs, kNeg, kSigmoid, kHardSwish, kAtan})}, {x}};
    case 1:
    case 2:
      return {ops::Binary{random.pick({Function::kAdd, Function::kSub, Function::kMax})},
              {{number, shape}, {number, broadcastable()}}};
    case 3:
      return {ops::Compare{ops::Compare::Relation::kLess},
              {{number, broadcastable()}, {number, shape}}};
    case 4:
      return {ops::Select{}, {{DType::kBool, broadcastable()}, {any, broadcastable()}, moved}};
    case 5:
      return {ops::Cast{random.pick({kF32, DType::kF16, DType::kU8})}, {{DType::kI32, shape}}};
    case 6:
      return {ops::Quantize{random.quantized(DType::kU8, 0.03)}, {x}};
    case 7:
      return {ops::Dequantize{}, {{byte, shape}}};
    case 8:
      return {[](Values in) { return tanh(in[0] - in[1]) * in[0]; },
              {{kF32, shape}, {kF32, broadcastable()}}};
    case 9:
      return {ops::Mul{}, {x, {real, broadcastable()}}};
    case 10:
      return {ops::ComplexMul{}, {{kF32, shape.joined({2})}, {kF32, broadcastable().joined({2})}}};
    case 11:
      return {[=](Values in) { return move_axis(in[0], axis, 1); }, {moved}};
    case 12:
      return {
          [=](Values in) { return slice(in[0], axis, shape[axis] - 1, (shape[axis] + 1) / 2, -2); },
          {moved}};
    case 13:
      return {ops::Concat{axis}, {moved, {any, shape.with(axis, random.integer(0, 4))}, moved}};
    case 14:
      using enum ops::Pad::Mode;
      return {
          ops::Pad{{0, 1, 0, 1}, {1, 0, 1, 1}, random.pick({kConstant, kEdge, kSymmetric, kWrap})},
          {moved}};
    case 15:
      return {[=](Values in) {
                const Value rows = reshape(in[0], {shape.product() / channels, channels});
                return reshape(-rows, {shape[0] * shape[1], shape[2] * channels});
              },
              {x}};
    case 16:  // Outputs that no step of their own would make.
      return {[constant = random.tensor({any, {2, 3}})](Graph& graph, Values in) {
                const Value twice = broadcast(in[0], Shape{2}.joined(in[0].shape()));
                return std::vector{in[0], graph.add_constant(constant), twice, twice};
              },
              {moved}};
    case 17:
    case 18: {
      const bool transposes = random.chance(0.5);
      const Shape matrix = transposes ? Shape{outputs, channels} : Shape{channels, outputs};
      const Type b{weights, shape.slice(random.pick({0, 1, 2, 2}), 2).joined(matrix)};
      return {ops::MatMul{.transpose_b = transposes},
              {x, kind == 17 ? TensorSpec(b) : TensorSpec(random.tensor(b))}};
    }
    case 19: {
      const int64_t side = random.pick({1, 1, 2, 3}), step = random.pick({1, 1, 2});
      const int64_t groups = channels % 4 == 0 ? random.pick({1, 1, 2, 4}) : 1;
      const Shape filter = {outputs * groups, side, side, channels / groups};
      return {ops::Conv{{.strides = {step, step}}, Padding::same_upper(), groups},
              {x, random.tensor({weights, filter})}};
    }
    case 20:
      return {random.chance(0.5) ? Op(ops::MaxPool{{{2, 3}, {2, 1}}, Padding::same_upper()})
                                 : Op(ops::AveragePool{{{3, 2}}, Padding::same_upper()}),
              {x}};
    case 21:
      return {ops::Reduce{ops::Reduce::Function::kMax, {axis}}, {x}};
    case 22:
      return {ops::Softmax{.axis = axis}, {{kF32, shape}}};
    default:
      return {ops::Resize{{ops::Resize::Axis::half_pixel(1, shape[1], size())}}, {x}};
  }
}

Request with_random_layouts(Request request, Random& random) {
  const Operator dense = Operator::configure(context_of(BackendKind::kReference), request);
  for (TensorSpec& spec : request.inputs) {
    if (!spec.constant) spec = random_layout(random, spec.type, true);
  }
  for (const TensorSpec& spec : dense.outputs()) {
    request.outputs.push_back(random_layout(random, spec.type, false));
  }
  return request;
}

// Returns a part of the reason, or nothing if the request may have stayed valid.
std::optional<std::string> spoil(Request& request, Random& random) {
  TensorSpec &input = request.inputs[0], &output = request.outputs[0];
  Type type = input.type;
  switch (random.integer(0, 8)) {
    case 0:
      input =
          type.with_shape(type.shape.joined({random.integer(0, 2)}).slice(random.integer(0, 1)));
      request.outputs.clear();
      return std::nullopt;
    case 1:
      input.type.element = random.pick({DType::kBool, DType::kF64, DType::kU16, kF32});
      request.outputs.clear();
      return std::nullopt;
    case 2:
      input.type.element = {DType::kU8, 0.0F, 0};  // An Element itself refuses worse ones.
      return "input 0: its scale is zero";
    case 3:
      input = {type.element, type.shape.joined({2}), Dims::filled(type.rank() + 1, -1)};
      return "starts before its memory";
    case 4:
      input.strides = Dims::filled(type.rank() + 1, 1);
      return "do not suit the shape";
    case 5:
      input = {type.element, {5, 5}, {int64_t{1} << 62, 1}};
      return "input 0";
    case 6:
      output = output.type.with_shape(output.type.shape.joined({2}));
      return "output 0 is described as";
    case 7:
      request.outputs.emplace_back();
      return "outputs are described";
    default:
      output.strides = Dims::filled(output.type.rank(), 0);
      if (output.type.elements() > 1) return "share a place";
      return std::nullopt;
  }
}

// A device compiles a program for nearly every request, which only Oclgrind does quickly.
int rounds(const Context& context, int on_host) {
  if (context.device() == nullptr) return on_host;
  return context.device()->name.starts_with("Oclgrind") ? 4 : 1;
}

TEST(Requests, GiveTheReferencesResultsInAnyLayout) {
  for_each_context([](const Context& context) {
    const int count = kKinds * rounds(context, context.backend() == BackendKind::kCpu ? 40 : 4);
    for (int seed = 0; seed < count; ++seed) {
      SCOPED_TRACE(formatted("seed {}, kind {}", seed, seed % kKinds));
      Random random(seed);
      const Request request = with_random_layouts(request_of(seed % kKinds, random), random);
      ASSERT_EQ(Operator::validate(context, request).reason, "");
      EXPECT_TRUE(agrees(context, request, random));
    }
  });
}

TEST(Requests, AreValidExactlyIfTheyRun) {
  for_each_context([](const Context& context) {
    for (int seed = 0; seed < kKinds * rounds(context, 15); ++seed) {
      SCOPED_TRACE(formatted("seed {}, kind {}", seed, seed % kKinds));
      Random random(seed + 5000);
      Request request = with_random_layouts(request_of(seed % kKinds, random), random);
      const std::optional<std::string> reason = spoil(request, random);
      const Status status = Operator::validate(context, request);
      if (reason) {
        EXPECT_THAT(status.reason, ::testing::HasSubstr(*reason));
      }
      if (status) {
        EXPECT_TRUE(agrees(context, request, random));
      } else {
        EXPECT_THAT([&] { Operator::configure(context, request); }, fails_with(status.reason));
      }
    }
  });
}

TEST(Requests, ThatAreElementwiseWorkInPlace) {
  for_each_context([](const Context& context) {
    int runs = 0;
    for (int seed = 0; seed < kElementwiseKinds * rounds(context, 20); ++seed) {
      SCOPED_TRACE(formatted("seed {}", seed));
      Random random(seed + 9000);
      Request request = request_of(seed % kElementwiseKinds, random);
      std::vector<Tensor> tensors;
      for (const TensorSpec& spec : request.inputs) tensors.push_back(random.tensor(spec.type));
      const Tensor want =
          call(context_of(BackendKind::kReference), request.computation, tensors)[0];
      const TensorSpec output = random_layout(random, want.type, false);
      request.outputs = {output};
      std::vector<size_t> shared;
      std::vector<Tensor> memories;
      for (TensorSpec& spec : request.inputs) {
        if (spec.type.shape == want.shape() && spec.type.bytes() == want.type.bytes()) {
          spec = {spec.type, output.strides, output.offset};
          shared.push_back(memories.size());
        }
        memories.push_back(laid_out(tensors[memories.size()], spec));
      }
      for (const size_t index : shared) {
        const Operator op = Operator::configure(context, request);
        std::vector<ContextBuffer> inputs;
        for (const Tensor& memory : memories) inputs.push_back(buffer_with(context, memory));
        const Memory place = inputs[index];
        op.run(std::vector<ConstMemory>(inputs.begin(), inputs.end()), std::span(&place, 1),
               ContextBuffer(context, op.scratch_bytes()));
        EXPECT_TRUE(holds(contents_of(inputs[index], memories[index].type), output, want));
        ++runs;
      }
    }
    EXPECT_GT(runs, 5);
  });
}

TEST(Requests, MayBeEmpty) {
  for_each_context([](const Context& context) {
    Random random(1);
    const TensorSpec none{kF32, {0, 3}, {5, 1}}, flat{kF32, {2, 0}};
    Operator::configure(context, {ops::Binary{Function::kAdd}, {none, none}, {none}})
        .run({ConstMemory(), ConstMemory()}, {Memory()});
    const TensorSpec sums{kF32, {2, 1}, {3, 1}};
    EXPECT_TRUE(
        agrees(context, {ops::Reduce{ops::Reduce::Function::kSum, {1}}, {flat}, {sums}}, random));
    EXPECT_TRUE(agrees(context, {ops::MatMul{}, {flat, none}}, random));
  });
}

// These are long enough for several blocks on the stack, and for both threads.
TEST(Strides, NeedNoScratchMemoryOrSecondStep) {
  const Shape shape = {150, 260};
  const TensorSpec pitched{kF32, shape, {272, 1}, 4}, columns{kF32, shape, {1, 151}},
      spaced{kF32, shape, {-530, 2}, 149 * 530};
  const ops::Binary sub{Function::kSub};
  for_each_context([&](const Context& context) {
    if (context.backend() == BackendKind::kReference) return;
    Random random(2);
    for (const Request& request :
         {Request{sub, {pitched, pitched}, {pitched}}, Request{sub, {columns, spaced}, {pitched}},
          Request{ops::Unary{ops::Unary::Function::kAbs}, {columns}, {spaced}},
          Request{ops::Transpose{{1, 0}}, {columns}, {{kF32, {260, 150}, {160, 1}}}}}) {
      const Operator op = Operator::configure(context, request);
      EXPECT_EQ(op.plan().steps.size(), 1);
      EXPECT_EQ(op.scratch_bytes(), 0);
      EXPECT_TRUE(agrees(context, request, random));
    }
  });
}

TEST(Strides, OfRowsAreTakenByTheCpusProductsAndPools) {
  const Context& context = context_of(BackendKind::kCpu);
  Random random(3);
  for (const Request& request :
       {Request{ops::MatMul{},
                {{kF32, {70, 40}, {48, 1}, 3}, {kF32, {40, 50}, {64, 1}, 1}},
                {{kF32, {70, 50}, {51, 1}, 2}}},
        Request{ops::Conv{},
                {{kF32, {1, 9, 8, 4}, {0, 100, 6, 1}, 7}, random.tensor({kF32, {5, 2, 2, 4}})},
                {{kF32, {1, 8, 7, 5}, {0, 63, 9, 1}, 2}}},
        Request{ops::MaxPool{{{2, 2}}},
                {{kF32, {1, 9, 8, 4}, {0, 100, 6, 1}, 7}},
                {{kF32, {1, 8, 7, 4}, {0, 63, 9, 1}, 2}}}}) {
    EXPECT_EQ(Operator::configure(context, request).plan().steps.size(), 1);
    EXPECT_TRUE(agrees(context, request, random));
  }
}

}  // namespace
}  // namespace twite::testing
