// Runs an operator on the program's own OpenCL queue and buffers, between commands of its own.
#define CL_TARGET_OPENCL_VERSION 120
#include <array>
#include <cstdio>
#include <cstdlib>

#include <CL/cl.h>

#include "twite/twite.h"

using namespace twite;

namespace {

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL failed with status %d\n", status);
  std::exit(1);
}

// Fades two rows of pixels in place: by a half and by a fifth. Twite sees only the queue and the
// two buffers.
void fade(cl_command_queue queue, cl_mem pixels, cl_mem alphas) {
  std::array<uint8_t, 8> bytes = {0, 10, 101, 255, 0, 10, 101, 255};
  const std::array<uint8_t, 2> alpha = {128, 51};

  const Context context({.backend = BackendKind::kOpenCl, .queue = queue});
  const ops::Mul blend{.scale = 1.0F / 255, .rounding = Rounding::kNearestEven};
  const Operator mul =
      Operator::configure(context, {blend, {{DType::kU8, {2, 4}}, {DType::kU8, {2, 1}}}});

  // The queue keeps these four in order, and only the last one waits.
  check(clEnqueueWriteBuffer(queue, pixels, CL_FALSE, 0, 8, bytes.data(), 0, nullptr, nullptr));
  check(clEnqueueWriteBuffer(queue, alphas, CL_FALSE, 0, 2, alpha.data(), 0, nullptr, nullptr));
  mul.run({pixels, alphas}, {pixels});
  check(clEnqueueReadBuffer(queue, pixels, CL_TRUE, 0, 8, bytes.data(), 0, nullptr, nullptr));

  std::printf("faded:");
  for (const int pixel : bytes) std::printf(" %d", pixel);
  std::printf("\n");
}

}  // namespace

int main() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));

  cl_int status = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status);
  cl_mem pixels = clCreateBuffer(context, CL_MEM_READ_WRITE, 8, nullptr, &status);
  check(status);
  cl_mem alphas = clCreateBuffer(context, CL_MEM_READ_ONLY, 2, nullptr, &status);
  check(status);

  fade(queue, pixels, alphas);

  clReleaseMemObject(alphas);
  clReleaseMemObject(pixels);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
