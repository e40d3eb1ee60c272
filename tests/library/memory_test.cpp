// The memory, queues and threads that a run is given.
#include <thread>

#include <dlfcn.h>

#include "backends/opencl/driver.h"
#include "library/calls.h"

namespace twite::testing {
namespace {

using opencl::driver;
using opencl::query;

const TensorSpec kVector{DType::kF32, {1024}};
const Request kNegate{ops::Unary{ops::Unary::Function::kNeg}, {kVector}};
constexpr size_t kBytes = 4096;

TEST(Memory, MustSuitTheHost) {
  const Context& context = context_of(BackendKind::kCpu);
  const Operator op =
      Operator::configure(context, {[](Values in) { return exp(in[0]) * in[0]; }, {kVector}});
  const ContextBuffer x(context, kBytes + 4), y(context, kBytes),
      spare(context, op.scratch_bytes());
  auto* const bytes = static_cast<std::byte*>(Memory(x).host);
  EXPECT_THAT([&] { op.run({x, x}, {y}, spare); }, fails_with("takes 1 inputs and 1 outputs"));
  EXPECT_THAT([&] { op.run({x}, {Memory()}, spare); }, fails_with("output 0: it is null"));
  EXPECT_THAT([&] { op.run({bytes + 1}, {y}, spare); }, fails_with("input 0: it is not aligned"));
  EXPECT_THAT([&] { op.run({x}, {bytes + 4}, spare); }, fails_with("partly overlaps input 0"));
  EXPECT_THAT([&] { op.run({x}, {y}); }, fails_with("the scratch memory: it is null"));
  EXPECT_THAT([&] { op.run({x}, {y}, y); }, fails_with("the scratch memory partly overlaps"));
}

TEST(Memory, InPlaceMustHaveTheSameStrides) {
  for_each_context([](const Context& context) {
    const TensorSpec backwards{kVector.type, {-1}, 1023};
    const Operator op = Operator::configure(context, {kNegate.computation, {backwards}});
    const ContextBuffer x(context, kBytes);
    EXPECT_THAT([&] { op.run({x}, {x}); }, fails_with("must have its shape, strides"));
  });
}

class DeviceMemory : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("TWITE_TEST_WITHOUT_OPENCL") != nullptr) GTEST_SKIP();
    auto* const queue = context_of(BackendKind::kOpenCl).queue();
    device = query<cl_device_id>(driver().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
    shared = query<cl_context>(driver().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  }

  static opencl::Handle<cl_mem> buffer(cl_context context, size_t bytes,
                                       cl_mem_flags flags = CL_MEM_READ_WRITE) {
    return {driver().clCreateBuffer(context, flags, bytes, nullptr, nullptr),
            driver().clReleaseMemObject};
  }

  cl_device_id device = nullptr;
  cl_context shared = nullptr;
};

TEST_F(DeviceMemory, IsRefusedWithTheReason) {
  const Operator op = Operator::configure(context_of(BackendKind::kOpenCl), kNegate);
  const auto x = buffer(shared, 2 * kBytes), y = buffer(shared, kBytes);
  const auto reads = [&](ConstMemory input) { return [&, input] { op.run({input}, {y.get()}); }; };
  std::vector<float> host(1024);
  EXPECT_THAT(reads(host.data()), fails_with("input 0: it is a host pointer"));
  EXPECT_THAT(reads({x.get(), 4}), fails_with("not a multiple of 16"));
  EXPECT_THAT(reads({x.get(), kBytes + 16}), fails_with("needs 4096 bytes from offset 4112"));
  EXPECT_THAT(reads(buffer(shared, kBytes - 1).get()), fails_with("its buffer has 4095"));
  EXPECT_THAT(reads(buffer(shared, kBytes, CL_MEM_WRITE_ONLY).get()), fails_with("write-only"));
  EXPECT_THAT([&] { op.run({x.get()}, {buffer(shared, kBytes, CL_MEM_READ_ONLY).get()}); },
              fails_with("output 0: its buffer is read-only"));

  const opencl::Handle<cl_context> other(
      driver().clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr),
      driver().clReleaseContext);
  EXPECT_THAT(reads(buffer(other.get(), kBytes).get()), fails_with("another OpenCL context"));
  const Operator on_host = Operator::configure(context_of(BackendKind::kCpu), kNegate);
  EXPECT_THAT([&] { on_host.run({x.get()}, {host.data()}); }, fails_with("is an OpenCL buffer"));
}

TEST_F(DeviceMemory, OverlapsThroughSubBuffers) {
  const Context& context = context_of(BackendKind::kOpenCl);
  const Operator op = Operator::configure(context, kNegate);
  const Tensor values = Random(1).tensor({DType::kF32, {2048}});
  const ContextBuffer whole = buffer_with(context, values);
  // Twite itself never makes one.
  Dl_info library{};
  ASSERT_NE(dladdr(reinterpret_cast<void*>(driver().clCreateBuffer), &library), 0);
  const auto create_part = reinterpret_cast<decltype(&clCreateSubBuffer)>(
      dlsym(dlopen(library.dli_fname, RTLD_NOW), "clCreateSubBuffer"));
  const auto part = [&](size_t start) {
    const cl_buffer_region region{start, kBytes};
    return opencl::Handle<cl_mem>(
        create_part(Memory(whole).buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr),
        driver().clReleaseMemObject);
  };
  const auto low = part(0), middle = part(kBytes / 2), high = part(kBytes);
  EXPECT_THAT([&] { op.run({low.get()}, {middle.get()}); }, fails_with("partly overlaps"));
  EXPECT_THAT([&] { op.run({whole}, {middle.get()}); }, fails_with("partly overlaps"));
  op.run({low.get()}, {high.get()});
  EXPECT_EQ(contents_of(whole, values.type).as<float>()[2047], -values.as<float>()[1023]);
}

TEST_F(DeviceMemory, NeedsAQueueThatKeepsItsOrder) {
  const auto open = [&](cl_command_queue_properties properties) {
    const opencl::Handle<cl_command_queue> queue(
        driver().clCreateCommandQueue(shared, device, properties, nullptr),
        driver().clReleaseCommandQueue);
    return Context({.backend = BackendKind::kOpenCl, .queue = queue.get()});
  };
  EXPECT_TRUE(matches(call(open(0), kNegate.computation, {f32({4}, {1, 2, 3, 4})})[0],
                      f32({4}, {-1, -2, -3, -4})));
  const auto allowed = query<cl_command_queue_properties>(driver().clGetDeviceInfo, device,
                                                          CL_DEVICE_QUEUE_PROPERTIES);
  if ((allowed & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) return;
  EXPECT_THAT([&] { open(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }, fails_with("out of order"));
}

TEST(Threads, ShareAnOperatorAndAContextAtOnce) {
  const auto share = [](const Context& context) {
    const Type type{DType::kF32, {64, 96}};
    const Request request{ops::MatMul{}, {type, Random(1).tensor({DType::kF32, {96, 48}})}};
    const Operator op = Operator::configure(context, request);
    std::vector<std::jthread> threads;
    for (int seed = 0; seed < 4; ++seed) {
      const Tensor x = Random(seed).tensor(type);
      threads.emplace_back([&, x, want = run(context, op, {x})] {
        const Operator own = Operator::configure(context, request);
        for (int i = 0; i < 10; ++i) {
          EXPECT_TRUE(matches(run(context, i % 3 == 0 ? own : op, {x}), want, 0));
        }
      });
    }
  };
  for_each_context(share);
  share(Context({.threads = 1}));  // Its runs do not take turns.
}

}  // namespace
}  // namespace twite::testing
