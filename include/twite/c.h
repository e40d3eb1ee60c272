// The C API. Its ABI is stable: later releases only add functions and enumerators.
//
// No exception crosses it. A function that fails gives a status other than TWITE_OK, leaves its
// results untouched, and keeps a message for twite_last_error().
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(readability-identifier-naming): these are C's names.

typedef enum twite_status {
  TWITE_OK = 0,
  TWITE_ERROR = 1,             // A model, an input or an option is wrong.
  TWITE_UNSUPPORTED = 2,       // They are valid, but Twite cannot serve them.
  TWITE_INVALID_ARGUMENT = 3,  // A pointer is null, or an index is out of range.
  TWITE_OUT_OF_MEMORY = 4,     // The limit's or the system's.
  TWITE_CANCELLED = 5,
  TWITE_BUSY = 6,  // Another thread is using the session.
  TWITE_BUFFER_TOO_SMALL = 7,
} twite_status;

typedef enum twite_dtype {
  TWITE_UNKNOWN = 0,  // Of an output, until the first run.
  TWITE_BOOL = 1,     // One byte.
  TWITE_INT8 = 2,
  TWITE_UINT8 = 3,
  TWITE_INT16 = 4,
  TWITE_UINT16 = 5,
  TWITE_INT32 = 6,
  TWITE_UINT32 = 7,
  TWITE_INT64 = 8,
  TWITE_UINT64 = 9,
  TWITE_FLOAT16 = 10,
  TWITE_BFLOAT16 = 11,
  TWITE_FLOAT32 = 12,
  TWITE_FLOAT64 = 13,
  TWITE_COMPLEX64 = 14,
} twite_dtype;

typedef struct twite_options twite_options;
typedef struct twite_model twite_model;      // Compiled and immutable: any thread may use it.
typedef struct twite_session twite_session;  // Serves one thread at a time.
typedef struct twite_tensor twite_tensor;    // An input or an output, which its session owns.

const char* twite_version(void);

// Of this thread's latest failure, until its next one. Never null.
const char* twite_last_error(void);

// Options. Strings are copied. Every destroy function takes null too.

twite_status twite_options_create(twite_options** options);
void twite_options_destroy(twite_options* options);

// "cpu" (the default), "opencl", "reference" or "auto".
twite_status twite_options_set_backend(twite_options* options, const char* backend);

// The lowest that float operators may use: "f32" (the default), "bf16" or "f16".
twite_status twite_options_set_precision(twite_options* options, const char* precision);

// For each session. 0, the default, means the big cores that the process may use.
twite_status twite_options_set_threads(twite_options* options, int threads);

// An OpenCL device's position, or a part of its name.
twite_status twite_options_set_device(twite_options* options, const char* device);

// A folder that keeps packed weights for the next load.
twite_status twite_options_set_cache(twite_options* options, const char* folder);

// For the model and all its sessions together. 0, the default, means the machine's memory.
twite_status twite_options_set_memory_limit(twite_options* options, size_t bytes);

// The entry point, in a file that has several.
twite_status twite_options_set_signature(twite_options* options, const char* signature);

// Replaces the shape that the file declares for an input.
twite_status twite_options_set_shape(twite_options* options, const char* input,
                                     const int64_t* sizes, int rank);

// Models. The options may be null.

// From a .tflite, .onnx or .circle file, or from an nnpackage's folder.
twite_status twite_model_load(const char* path, const twite_options* options, twite_model** model);

// The bytes are copied.
twite_status twite_model_load_bytes(const void* bytes, size_t size, const twite_options* options,
                                    twite_model** model);

void twite_model_destroy(twite_model* model);  // Its sessions may outlive it.

// Sessions. Those of one model share its weights and plans.

twite_status twite_session_create(const twite_model* model, twite_session** session);
void twite_session_destroy(twite_session* session);

size_t twite_session_input_count(const twite_session* session);
size_t twite_session_output_count(const twite_session* session);

// Null if the index is out of range.
const twite_tensor* twite_session_input(const twite_session* session, size_t index);
const twite_tensor* twite_session_output(const twite_session* session, size_t index);

twite_status twite_session_find_input(const twite_session* session, const char* name,
                                      size_t* index);
twite_status twite_session_find_output(const twite_session* session, const char* name,
                                       size_t* index);

// Gives the sizes that the model leaves open. The others must stay as they are.
twite_status twite_session_set_input_shape(twite_session* session, size_t index,
                                           const int64_t* sizes, int rank);

// Every later run reads the input in place. The data is dense, row-major and aligned for its type,
// and has exactly the bytes of the input's shape.
twite_status twite_session_bind_input(twite_session* session, size_t index, const void* data,
                                      size_t size);

// Every later run ends by copying the output there, so it may be an input's memory. Null unbinds.
twite_status twite_session_bind_output(twite_session* session, size_t index, void* data,
                                       size_t capacity);

// With TWITE_BUFFER_TOO_SMALL the run has happened but nothing is copied; twite_tensor_data() has
// the outputs.
twite_status twite_session_run(twite_session* session);

// From any thread: the run in progress, if there is one, gives TWITE_CANCELLED before its next
// step.
void twite_session_cancel(twite_session* session);

twite_status twite_session_reset(twite_session* session);  // Clears recurrent state.

// Tensors. An output has the shape of the latest run, or before any, the declared one. Null gives
// zeros and an empty name.

const char* twite_tensor_name(const twite_tensor* tensor);
twite_dtype twite_tensor_dtype(const twite_tensor* tensor);
int twite_tensor_rank(const twite_tensor* tensor);              // -1 while it is open.
const int64_t* twite_tensor_shape(const twite_tensor* tensor);  // -1 for each open size.
size_t twite_tensor_bytes(const twite_tensor* tensor);          // 0 while any is open.

// A stored integer q stands for scale * (q - zero_point). The scale is 0 unless the tensor is
// quantized with just one.
float twite_tensor_scale(const twite_tensor* tensor);
int32_t twite_tensor_zero_point(const twite_tensor* tensor);

// An input's bound memory, or the session's own copy of an output, which lasts until the next run.
const void* twite_tensor_data(const twite_tensor* tensor);

// NOLINTEND(readability-identifier-naming)
#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
