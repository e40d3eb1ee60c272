#include "backends/opencl/context.h"

#include <array>
#include <utility>

#include "twite/error.h"

namespace twite::opencl {

Program::Program(Context& context, std::string_view name, std::string source)
    : context_(context),
      name_(name),
      source_(std::move(source)),
      key_(context.device().identity().with(source_)) {}

bool Program::build(std::span<const std::byte> binary) {
  const std::scoped_lock lock(mutex_);
  if (program_) return false;
  const Driver& cl = driver();
  const Device& device = context_.device();
  const char* options = device.divides_exactly
                            ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                            : "-cl-std=CL1.2 -w -D ROUGH_DIVISION";
  cl_int status = CL_INVALID_BINARY;
  Handle<cl_program> program;
  const auto compile = [&](cl_program created) {
    if (created == nullptr) return;
    program.reset(created, cl.clReleaseProgram);
    status = cl.clBuildProgram(created, 1, &device.id, options, nullptr, nullptr);
  };

  if (const size_t size = binary.size(); size > 0) {
    const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
    compile(cl.clCreateProgramWithBinary(context_.handle(), 1, &device.id, &size, &data, nullptr,
                                         &status));
  }
  const bool needs_source = status != CL_SUCCESS;
  if (needs_source) {
    context_.forget_message();
    const char* text = source_.c_str();
    compile(cl.clCreateProgramWithSource(context_.handle(), 1, &text, nullptr, &status));
  }
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    context_.forget_message();  // The log says more.
    fail("OpenCL could not build the kernel {} for {}:\n{}", name_, device.name,
         query<std::string>(cl.clGetProgramBuildInfo, program.get(), device.id,
                            CL_PROGRAM_BUILD_LOG));
  }
  context_.check(status, formatted("build the kernel {}", name_));
  program_ = std::move(program);
  return needs_source;
}

Handle<cl_kernel> Program::make_kernel() const {
  cl_int status = CL_SUCCESS;
  auto* const kernel = driver().clCreateKernel(program_.get(), ("twite_" + name_).c_str(), &status);
  context_.check(status, "make a kernel");
  return {kernel, driver().clReleaseKernel};
}

std::vector<std::byte> Program::binary() const {
  const auto call = driver().clGetProgramInfo;
  std::vector<std::byte> bytes(query<size_t>(call, program_.get(), CL_PROGRAM_BINARY_SIZES));
  std::byte* data = bytes.data();
  context_.check(
      call(program_.get(), CL_PROGRAM_BINARIES, sizeof data, static_cast<void*>(&data), nullptr),
      "read a program's binary");
  return bytes;
}

std::shared_ptr<Context> Context::shared(const Device& device) {
  // Never destroyed, since by then the driver may have been.
  static auto& contexts = *new std::map<cl_device_id, std::shared_ptr<Context>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto found = contexts.find(device.id); found != contexts.end()) return found->second;

  const Driver& cl = driver();
  auto* const platform = query<cl_platform_id>(cl.clGetDeviceInfo, device.id, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  auto context = std::make_shared<Context>(device, nullptr);
  cl_int status = CL_SUCCESS;
  auto* const handle =
      cl.clCreateContext(properties.data(), 1, &device.id, remember, context.get(), &status);
  context->check(status, formatted("open {}", device.name));
  context->context_.reset(handle, cl.clReleaseContext);
  return contexts[device.id] = std::move(context);
}

std::shared_ptr<Context> Context::of(cl_command_queue queue) {
  const Driver& cl = driver();
  if (!cl.problem.empty()) unsupported("there is no OpenCL driver: {}", cl.problem);
  Device device(query<cl_device_id>(cl.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE));
  auto* const context = query<cl_context>(cl.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  opencl::check(cl.clRetainContext(context), "retain the queue's context");
  return std::make_shared<Context>(std::move(device),
                                   Handle<cl_context>(context, cl.clReleaseContext));
}

Context::Context(Device device, Handle<cl_context> context)
    : device_(std::move(device)), context_(std::move(context)) {}

Handle<cl_mem> Context::allocate(size_t bytes) {
  return make_buffer(CL_MEM_READ_WRITE, std::max<size_t>(bytes, 1), nullptr);
}

Handle<cl_mem> Context::upload(std::span<const std::byte> bytes) {
  if (bytes.empty()) return allocate(0);
  return make_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
}

Handle<cl_mem> Context::make_buffer(cl_mem_flags flags, size_t bytes, const void* contents) {
  cl_int status = CL_SUCCESS;
  auto* const buffer =
      driver().clCreateBuffer(handle(), flags, bytes, const_cast<void*>(contents), &status);
  if (status != CL_SUCCESS) {
    check(status, formatted("allocate {} bytes on {}, whose buffers hold up to {}", bytes,
                            device_.name, device_.max_buffer_bytes));
  }
  return {buffer, driver().clReleaseMemObject};
}

Program& Context::program(std::string_view name, const std::string& source) {
  const std::scoped_lock lock(mutex_);
  return programs_.try_emplace(source, *this, name, source).first->second;
}

void Context::check(cl_int status, std::string_view action) {
  try {
    opencl::check(status, action);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (last_message_.empty()) throw;
    fail("{}: {}", error.what(), std::exchange(last_message_, {}));
  }
}

void Context::forget_message() {
  const std::scoped_lock lock(mutex_);
  last_message_.clear();
}

void Context::remember(const char* message, const void* /*data*/, size_t /*size*/, void* self) {
  auto& context = *static_cast<Context*>(self);
  const std::scoped_lock lock(context.mutex_);
  context.last_message_ = message;
}

}  // namespace twite::opencl
