// The OpenCL library, opened at run time so that Twite works without one.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include <CL/cl.h>

// clang-format off
#define TWITE_OPENCL_CALLS(X) \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clCreateContext) X(clRetainContext) X(clReleaseContext) \
  X(clCreateCommandQueue) X(clRetainCommandQueue) X(clReleaseCommandQueue) \
  X(clGetCommandQueueInfo) X(clFlush) X(clFinish) \
  X(clCreateBuffer) X(clReleaseMemObject) X(clGetMemObjectInfo) \
  X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) \
  X(clGetProgramInfo) X(clGetProgramBuildInfo) X(clReleaseProgram) \
  X(clCreateKernel) X(clSetKernelArg) X(clEnqueueNDRangeKernel) X(clReleaseKernel) \
  X(clGetKernelWorkGroupInfo) X(clGetEventProfilingInfo) X(clReleaseEvent)
// clang-format on

namespace twite::opencl {

struct Driver {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define TWITE_DECLARE(call) decltype(&::call) call = nullptr;
  TWITE_OPENCL_CALLS(TWITE_DECLARE)
#undef TWITE_DECLARE

  std::string problem;  // Why there is none. The calls are then null.
};

// The library that TWITE_OPENCL_LIBRARY names, or else the system's. It is opened once.
const Driver& driver();

// Throws "OpenCL could not `action`", with the name of the status, unless that is success.
void check(cl_int status, std::string_view action);

// Shares an object of the driver's, such as a cl_mem.
template <class T>
using Handle = std::shared_ptr<std::remove_pointer_t<T>>;

// Reads one property through a clGet...Info call, given the arguments that precede the size.
template <class T, class Call, class... Arguments>
T query(Call call, Arguments... arguments) {
  constexpr std::string_view kAction = "read a property";
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(call(arguments..., 0, nullptr, &size), kAction);
    value.resize(size);
    check(call(arguments..., size, value.data(), nullptr), kAction);
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the driver's objects are pointers.
    check(call(arguments..., sizeof(T), static_cast<void*>(&value), nullptr), kAction);
  }
  return value;
}

}  // namespace twite::opencl
