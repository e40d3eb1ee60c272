#include "backends/opencl/driver.h"

#include <cstdlib>
#include <vector>

#include <dlfcn.h>
#include <pthread.h>

#include "twite/error.h"

namespace twite::opencl {
namespace {

#ifdef __ANDROID__
constexpr bool kIsAndroid = true;
#else
constexpr bool kIsAndroid = false;
#endif

// Android has no standard loader. An app may open only the names that its vendor made public, and
// a program in a shell may need the folder too.
std::vector<std::string> usual_paths() {
  if (!kIsAndroid) return {"libOpenCL.so.1", "libOpenCL.so"};
  const std::string lib = sizeof(void*) == 8 ? "lib64/" : "lib/";
  std::vector<std::string> paths;
  for (const std::string& folder : {std::string(), "/vendor/" + lib, "/vendor/" + lib + "egl/",
                                    "/system/vendor/" + lib, "/system/" + lib}) {
    for (const char* name : {"libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
                             "libGLES_mali.so", "libmali.so", "libPVROCL.so"}) {
      paths.push_back(folder + name);
    }
  }
  return paths;
}

// An empty path stands for the program itself.
Driver open_library(const std::string& path) {
  // Never closed: drivers leave threads running in their code.
  void* library = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {.problem = dlerror()};

  // A Pixel's library must be switched on, and hands out its functions itself.
  const auto enable = reinterpret_cast<void (*)()>(dlsym(library, "enableOpenCL"));
  const auto load = reinterpret_cast<void* (*)(const char*)>(dlsym(library, "loadOpenCLPointer"));
  if (enable != nullptr) enable();
  const auto find = [&](const char* name) { return load ? load(name) : dlsym(library, name); };

  Driver result;
#define TWITE_RESOLVE(call)                                           \
  result.call = reinterpret_cast<decltype(result.call)>(find(#call)); \
  if (result.call == nullptr) return {.problem = "the library lacks " #call " of OpenCL 1.2"};
  TWITE_OPENCL_CALLS(TWITE_RESOLVE)
#undef TWITE_RESOLVE
  return result;
}

// The first library that serves or, if none does, what is wrong with the likeliest.
Driver open_driver() {
  std::vector<std::string> paths = usual_paths();
  if (const char* path = std::getenv("TWITE_OPENCL_LIBRARY"); path != nullptr && *path != '\0') {
    paths = {path};
  } else if (dlsym(RTLD_DEFAULT, "clCreateContext") != nullptr) {
    paths = {""};  // The program's own, whether it is linked or preloaded, as by Oclgrind.
  }
  std::string problem;
  for (const std::string& path : paths) {
    Driver result = open_library(path);
    if (result.problem.empty()) return result;
    if (problem.empty()) problem = result.problem;
  }
  return {.problem = problem};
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
