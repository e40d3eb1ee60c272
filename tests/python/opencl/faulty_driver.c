// Stands in front of the system's OpenCL library, and goes wrong as the variable FAULT says.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define REAL(call) ((__typeof__(&call))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #call))

typedef void (*Notify)(const char*, const void*, size_t, void*);
static Notify notify;
static void* listener;
static const size_t kFewItems = 48;

static int has(const char* fault) { return strstr(getenv("FAULT"), fault) != NULL; }

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices, Notify callback, void* data,
                           cl_int* status) {
  notify = callback;
  listener = data;
  return REAL(clCreateContext)(properties, count, devices, callback, data, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* data,
                      cl_int* status) {
  if (!has("memory") || size < (1 << 20))
    return REAL(clCreateBuffer)(context, flags, size, data, status);
  notify("the card is full", NULL, 0, listener);
  *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return NULL;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** sources,
                                     const size_t* lengths, cl_int* status) {
  static const char* broken = "#error the compiler is unwell\n";
  if (has("source")) {
    return REAL(clCreateProgramWithSource)(context, 1, &broken, NULL, status);
  }
  return REAL(clCreateProgramWithSource)(context, count, sources, lengths, status);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries,
                                     cl_int* statuses, cl_int* status) {
  if (!has("binary")) {
    return REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses,
                                           status);
  }
  notify("the binary is stale", NULL, 0, listener);
  *status = CL_INVALID_BINARY;
  return NULL;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t* offsets, const size_t* items, const size_t* group,
                              cl_uint count, const cl_event* awaited, cl_event* event) {
  static cl_kernel first;  // When idle, all others finish at once and write nothing.
  if (first == NULL) first = kernel;
  if (has("idle") && kernel != first)
    return clEnqueueMarkerWithWaitList(queue, count, awaited, event);
  if (has("launch")) return CL_OUT_OF_RESOURCES;
  if (has("registers") && group[0] * group[1] * group[2] > kFewItems)
    return CL_INVALID_WORK_GROUP_SIZE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offsets, items, group, count, awaited,
                                      event);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info key, size_t size, void* value,
                       size_t* written) {
  const cl_int status = REAL(clGetDeviceInfo)(device, key, size, value, written);
  if (has("division") && key == CL_DEVICE_SINGLE_FP_CONFIG && value != NULL) {
    *(cl_device_fp_config*)value &= ~CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  }
  return status;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info key, size_t size, void* value,
                                size_t* written) {
  const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, key, size, value, written);
  if (has("registers") && key == CL_KERNEL_WORK_GROUP_SIZE) *(size_t*)value = kFewItems;
  return status;
}
