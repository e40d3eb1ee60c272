#include "backends/opencl/device.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <mutex>
#include <vector>

#include "twite/error.h"

namespace twite {
namespace opencl {
namespace {

// Calls a function that lists objects. Drivers report an empty list as a failure.
template <class T, class Call, class... Arguments>
std::vector<T> list(Call call, Arguments... arguments) {
  cl_uint count = 0;
  if (call(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<T> objects(count);
  check(call(arguments..., count, objects.data(), nullptr), "list its devices");
  return objects;
}

std::vector<Device> find_devices() {
  const Driver& cl = driver();
  if (!cl.problem.empty()) return {};
  static std::mutex mutex;  // Drivers start up in these calls, and not all are ready for threads.
  const std::scoped_lock lock(mutex);
  std::vector<Device> found;
  for (auto* const platform : list<cl_platform_id>(cl.clGetPlatformIDs)) {
    for (auto* const id : list<cl_device_id>(cl.clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      const auto has = [&](cl_device_info flag) {
        return query<cl_bool>(cl.clGetDeviceInfo, id, flag) != CL_FALSE;
      };
      if (has(CL_DEVICE_AVAILABLE) && has(CL_DEVICE_COMPILER_AVAILABLE)) found.emplace_back(id);
    }
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Device& a, const Device& b) { return a.kind < b.kind; });
  return found;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

Device::Device(cl_device_id device) : id(device) {
  const auto call = opencl::driver().clGetDeviceInfo;
  const auto text = [&](cl_device_info key) { return query<std::string>(call, id, key); };
  const auto wide = [&](cl_device_info key) { return query<cl_ulong>(call, id, key); };
  name = text(CL_DEVICE_NAME);
  vendor = text(CL_DEVICE_VENDOR);
  platform =
      query<std::string>(opencl::driver().clGetPlatformInfo,
                         query<cl_platform_id>(call, id, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
  version = text(CL_DEVICE_VERSION);
  driver = text(CL_DRIVER_VERSION);
  const cl_device_type type = wide(CL_DEVICE_TYPE);
  kind = (type & CL_DEVICE_TYPE_CPU) != 0   ? DeviceKind::kCpu
         : (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceKind::kGpu
                                            : DeviceKind::kAccelerator;
  compute_units = static_cast<int>(query<cl_uint>(call, id, CL_DEVICE_MAX_COMPUTE_UNITS));
  memory_bytes = wide(CL_DEVICE_GLOBAL_MEM_SIZE);
  extensions = formatted(" {} ", text(CL_DEVICE_EXTENSIONS));
  max_group = static_cast<int64_t>(std::bit_floor(
      std::min<size_t>(256, query<size_t>(call, id, CL_DEVICE_MAX_WORK_GROUP_SIZE))));
  local_bytes = static_cast<int64_t>(wide(CL_DEVICE_LOCAL_MEM_SIZE));
  max_buffer_bytes = wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  divides_exactly = (wide(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
}

bool Device::has_extension(std::string_view extension) const {
  return extensions.find(formatted(" {} ", extension)) != std::string::npos;
}

Digest Device::identity() const {
  return Digest().with(name).with(platform).with(version).with(driver);
}

Device choose_device(std::string_view choice) {
  const std::vector<Device> found = find_devices();
  if (!driver().problem.empty()) unsupported("there is no OpenCL driver: {}", driver().problem);
  if (found.empty()) unsupported("there is no OpenCL driver for any device of this machine");
  const bool is_position = choice.size() <= 2 &&  // A longer number is a model's: "4090".
                           choice.find_first_not_of("0123456789") == std::string_view::npos;
  std::string choices;
  for (size_t i = 0; i < found.size(); ++i) {
    const std::string names = lower_case(found[i].name + "\n" + found[i].platform);
    if (is_position ? choice.empty() || choice == std::to_string(i)
                    : names.find(lower_case(std::string(choice))) != std::string::npos) {
      return found[i];
    }
    choices += formatted("{}{} ({})", i == 0 ? "" : ", ", i, found[i].name);
  }
  fail("{} is no OpenCL device; the choices are {}", in_quotes(choice), choices);
}

}  // namespace opencl

std::vector<DeviceInfo> devices() {
  const std::vector<opencl::Device> found = opencl::find_devices();
  return {found.begin(), found.end()};
}

std::string_view to_string(DeviceKind kind) {
  return kind == DeviceKind::kGpu ? "gpu" : kind == DeviceKind::kCpu ? "cpu" : "accelerator";
}

}  // namespace twite
