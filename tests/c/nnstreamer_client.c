// nnstreamer_client MODEL BATCH: makes the 13 calls of NNStreamer's nnfw filter, in its order, and
// prints the tensors. Element i of each float input is i / 8.
#include <nnfw.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                               \
  do {                                            \
    if ((call) != NNFW_STATUS_NO_ERROR) {         \
      return fputs(#call " failed\n", stderr), 1; \
    }                                             \
  } while (0)

enum { kMostTensors = 8 };

static size_t describe(const char* side, const nnfw_tensorinfo* info) {
  size_t count = 1;
  printf("%s of type %d:", side, (int)info->dtype);
  for (int axis = 0; axis < info->rank; ++axis) {
    printf(" %d", info->dims[axis]);
    count *= (size_t)info->dims[axis];
  }
  puts("");
  return count;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  nnfw_session* session;
  uint32_t inputs, outputs;
  nnfw_tensorinfo info;
  CHECK(nnfw_create_session(&session));
  CHECK(nnfw_load_model_from_file(session, argv[1]));
  CHECK(nnfw_set_available_backends(session, "cpu"));
  CHECK(nnfw_input_size(session, &inputs));
  CHECK(nnfw_output_size(session, &outputs));
  if (inputs + outputs > kMostTensors) return 2;
  for (uint32_t i = 0; i < inputs; ++i) {
    CHECK(nnfw_input_tensorinfo(session, i, &info));
    info.dims[0] = atoi(argv[2]);
    CHECK(nnfw_set_input_tensorinfo(session, i, &info));
  }
  CHECK(nnfw_prepare(session));

  float* data[kMostTensors];
  size_t counts[kMostTensors];
  for (uint32_t i = 0; i < inputs + outputs; ++i) {
    CHECK(i < inputs ? nnfw_input_tensorinfo(session, i, &info)
                     : nnfw_output_tensorinfo(session, i - inputs, &info));
    counts[i] = describe(i < inputs ? "input" : "output", &info);
    const size_t bytes = counts[i] * sizeof(float);
    if ((data[i] = malloc(bytes)) == NULL) return 1;
    for (size_t k = 0; k < counts[i]; ++k) data[i][k] = (float)k / 8;
    CHECK(i < inputs ? nnfw_set_input(session, i, info.dtype, data[i], bytes)
                     : nnfw_set_output(session, i - inputs, info.dtype, data[i], bytes));
  }
  CHECK(nnfw_run(session));
  CHECK(nnfw_close_session(session));
  for (uint32_t i = 0; i < inputs + outputs; ++i) {
    for (size_t k = 0; i >= inputs && k < counts[i]; ++k) printf("%g\n", data[i][k]);
    free(data[i]);
  }
}
