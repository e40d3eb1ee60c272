#include "backends/opencl/driver.h"

#include <cstdlib>
#include <vector>

#include <dlfcn.h>
#include <pthread.h>

#include "twite/error.h"

namespace twite::opencl {
namespace {

Driver open_driver() {
  std::vector<const char*> paths = {"libOpenCL.so.1", "libOpenCL.so"};
  if (const char* path = std::getenv("TWITE_OPENCL_LIBRARY"); path != nullptr && *path != '\0') {
    paths = {path};
  } else if (dlsym(RTLD_DEFAULT, "clCreateContext") != nullptr) {
    paths = {nullptr};  // The program's own, whether it is linked or preloaded, as by Oclgrind.
  }
  Driver result;
  void* library = nullptr;  // Never closed: drivers leave threads running in their code.
  for (const char* path : paths) {
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr) break;
    if (result.problem.empty()) result.problem = dlerror();
  }
  if (library == nullptr) return result;
  result.problem.clear();

#define TWITE_RESOLVE(call)                                                     \
  result.call = reinterpret_cast<decltype(result.call)>(dlsym(library, #call)); \
  if (result.call == nullptr) return {.problem = "the library lacks " #call " of OpenCL 1.2"};
  TWITE_OPENCL_CALLS(TWITE_RESOLVE)
#undef TWITE_RESOLVE
  return result;
}

std::string_view name_of(cl_int status) {
  switch (status) {
#define TWITE_NAME(code) \
  case code:             \
    return #code
    TWITE_NAME(CL_DEVICE_NOT_AVAILABLE);
    TWITE_NAME(CL_COMPILER_NOT_AVAILABLE);
    TWITE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    TWITE_NAME(CL_OUT_OF_RESOURCES);
    TWITE_NAME(CL_OUT_OF_HOST_MEMORY);
    TWITE_NAME(CL_BUILD_PROGRAM_FAILURE);
    TWITE_NAME(CL_INVALID_VALUE);
    TWITE_NAME(CL_INVALID_CONTEXT);
    TWITE_NAME(CL_INVALID_COMMAND_QUEUE);
    TWITE_NAME(CL_INVALID_MEM_OBJECT);
    TWITE_NAME(CL_INVALID_BINARY);
    TWITE_NAME(CL_INVALID_BUILD_OPTIONS);
    TWITE_NAME(CL_INVALID_ARG_SIZE);
    TWITE_NAME(CL_INVALID_KERNEL_ARGS);
    TWITE_NAME(CL_INVALID_WORK_GROUP_SIZE);
    TWITE_NAME(CL_INVALID_WORK_ITEM_SIZE);
    TWITE_NAME(CL_INVALID_BUFFER_SIZE);
    TWITE_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
#undef TWITE_NAME
    default:
      return "status";
  }
}

}  // namespace

const Driver& driver() {
  static Driver& instance = *new Driver(open_driver());  // Outlasts static sessions.
  // A child has none of the driver's threads, and would wait for them for ever.
  [[maybe_unused]] static const int watches_forks = pthread_atfork(nullptr, nullptr, [] {
    if (instance.problem.empty()) instance.problem = "it was opened before this process was forked";
  });
  return instance;
}

void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail("OpenCL could not {}: {} ({})", action, name_of(status), status);
}

}  // namespace twite::opencl
