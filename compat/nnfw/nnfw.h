// The inference calls of Samsung ONE's runtime, onert, with its ABI and its state rules:
//
//   created -load-> loaded -prepare-> prepared -run_async-> running -await-> prepared
//
// A call in the wrong state gives NNFW_STATUS_INVALID_STATE.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(readability-identifier-naming): these are onert's names.

#define NNFW_MAX_RANK 6

typedef struct nnfw_session nnfw_session;

typedef enum {
  NNFW_STATUS_NO_ERROR = 0,
  NNFW_STATUS_ERROR = 1,
  NNFW_STATUS_UNEXPECTED_NULL = 2,
  NNFW_STATUS_INVALID_STATE = 3,
  NNFW_STATUS_OUT_OF_MEMORY = 4,
  NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE = 5,
  NNFW_STATUS_DEPRECATED_API = 6,
} NNFW_STATUS;

typedef enum {
  NNFW_TYPE_TENSOR_FLOAT32 = 0,
  NNFW_TYPE_TENSOR_INT32 = 1,
  NNFW_TYPE_TENSOR_QUANT8_ASYMM = 2,
  NNFW_TYPE_TENSOR_BOOL = 3,
  NNFW_TYPE_TENSOR_UINT8 = 4,
  NNFW_TYPE_TENSOR_INT64 = 5,
  NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED = 6,
  NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED = 7,
} NNFW_TYPE;

typedef enum {
  NNFW_LAYOUT_NONE = 0,
  NNFW_LAYOUT_CHANNELS_LAST = 1,
  NNFW_LAYOUT_CHANNELS_FIRST = 2,
} NNFW_LAYOUT;

typedef enum { NNFW_INFO_ID_VERSION = 0 } NNFW_INFO_ID;

typedef struct nnfw_tensorinfo {
  NNFW_TYPE dtype;
  int32_t rank;
  int32_t dims[NNFW_MAX_RANK];
} nnfw_tensorinfo;

// In any state.
NNFW_STATUS nnfw_create_session(nnfw_session** session);
NNFW_STATUS nnfw_close_session(nnfw_session* session);
NNFW_STATUS nnfw_query_info_u32(nnfw_session* session, NNFW_INFO_ID id, uint32_t* value);
NNFW_STATUS nnfw_get_last_error_message(nnfw_session* session, char* buffer, size_t length);

// Created. The workspace becomes Twite's cache.
NNFW_STATUS nnfw_set_workspace(nnfw_session* session, const char* folder);
NNFW_STATUS nnfw_load_model_from_file(nnfw_session* session, const char* path);
NNFW_STATUS nnfw_load_circle_from_buffer(nnfw_session* session, uint8_t* buffer, size_t size);

// Loaded. Of the names between semicolons, the first that Twite knows counts.
NNFW_STATUS nnfw_set_available_backends(nnfw_session* session, const char* backends);
NNFW_STATUS nnfw_prepare(nnfw_session* session);

// From the load on.
NNFW_STATUS nnfw_input_size(nnfw_session* session, uint32_t* number);
NNFW_STATUS nnfw_output_size(nnfw_session* session, uint32_t* number);
NNFW_STATUS nnfw_input_tensorindex(nnfw_session* session, const char* name, uint32_t* index);
NNFW_STATUS nnfw_output_tensorindex(nnfw_session* session, const char* name, uint32_t* index);
NNFW_STATUS nnfw_input_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info);
NNFW_STATUS nnfw_output_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info);

// Loaded or prepared. Tensors of four axes cannot be channels-first.
NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session* session, uint32_t index,
                                      const nnfw_tensorinfo* info);
NNFW_STATUS nnfw_set_input_layout(nnfw_session* session, uint32_t index, NNFW_LAYOUT layout);
NNFW_STATUS nnfw_set_output_layout(nnfw_session* session, uint32_t index, NNFW_LAYOUT layout);

// Prepared. Buffers are borrowed across runs.
NNFW_STATUS nnfw_set_input(nnfw_session* session, uint32_t index, NNFW_TYPE type,
                           const void* buffer, size_t length);
NNFW_STATUS nnfw_set_output(nnfw_session* session, uint32_t index, NNFW_TYPE type, void* buffer,
                            size_t length);
NNFW_STATUS nnfw_run(nnfw_session* session);
NNFW_STATUS nnfw_run_async(nnfw_session* session);

// Running. In another state it gives NNFW_STATUS_ERROR.
NNFW_STATUS nnfw_await(nnfw_session* session);

// These give NNFW_STATUS_DEPRECATED_API, as in onert.
NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo info);
NNFW_STATUS nnfw_set_op_backend(nnfw_session* session, const char* op, const char* backend);

// NOLINTEND(readability-identifier-naming)
#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
