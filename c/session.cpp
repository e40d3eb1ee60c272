// Sessions and their tensors.
#include <cstring>

#include "handles.h"

using namespace twite;
using namespace twite::c;

static_assert(TWITE_BOOL == static_cast<int>(DType::kBool) &&
              TWITE_FLOAT32 == static_cast<int>(DType::kF32) &&
              TWITE_COMPLEX64 == static_cast<int>(DType::kC64));

namespace {

std::vector<twite_tensor> tensors_for(const std::vector<TensorInfo>& infos) {
  std::vector<twite_tensor> tensors;
  for (const TensorInfo& info : infos) {
    tensors.push_back({&info, {{info.type.element, info.default_shape, info.type.ranked}}});
  }
  return tensors;
}

twite_tensor& at(std::vector<twite_tensor>& tensors, size_t index) {
  if (index < tensors.size()) return tensors[index];
  throw Refusal(TWITE_INVALID_ARGUMENT,
                formatted("there is no tensor {} among {}", index, tensors.size()));
}

void find(std::span<const TensorInfo> infos, const char* name, size_t* index) {
  const std::optional<size_t> found = find_tensor(infos, given(name, "name"));
  if (!found) fail("there is no tensor {}", in_quotes(name));
  *given(index, "index") = *found;
}

template <class Body>
twite_status exclusively(twite_session* session, const Body& body) {
  bool has_turn = false;
  const twite_status status = guarded([&] {
    has_turn = !given(session, "session")->busy.test_and_set(std::memory_order_acquire);
    if (!has_turn) {
      throw Refusal(TWITE_BUSY,
                    "the session is in use on another thread; give each thread its own");
    }
    body(*session);
  });
  if (has_turn) session->busy.clear(std::memory_order_release);
  return status;
}

void gather_inputs(twite_session& self) {
  self.arguments.clear();
  for (const twite_tensor& input : self.inputs) {
    const Type& type = self.arguments.emplace_back(input.view).type;
    const std::string& name = input.info->name;
    if (!type.is_static()) fail("input {} is {}; set its shape", in_quotes(name), type);
    if (input.size != type.bytes()) {
      fail("input {} is {}, which takes {} bytes, but {} are bound", in_quotes(name), type,
           type.bytes(), input.size);
    }
  }
}

void deliver_outputs(twite_session& self, std::span<const ConstView> results) {
  for (size_t i = 0; i < results.size(); ++i) self.outputs[i].view = results[i];
  for (const twite_tensor& output : self.outputs) {
    if (output.target == nullptr || output.view.type.bytes() <= output.size) continue;
    throw Refusal(TWITE_BUFFER_TOO_SMALL,
                  formatted("output {} takes {} bytes, but {} are bound",
                            in_quotes(output.info->name), output.view.type.bytes(), output.size));
  }
  for (const twite_tensor& output : self.outputs) {
    const size_t bytes = output.view.type.bytes();
    if (output.target != nullptr && bytes > 0) std::memmove(output.target, output.view.data, bytes);
  }
}

const Element* single_scale(const twite_tensor* tensor) {
  const Element* element = tensor != nullptr ? &tensor->view.type.element : nullptr;
  return element != nullptr && element->is_quantized() && !element->per_axis() ? element : nullptr;
}

}  // namespace

twite_status twite_session_create(const twite_model* model, twite_session** session) {
  return guarded([&] {
    given(session, "session");
    const Session& original = given(model, "model")->original;  // Clones share its TensorInfos.
    *session = new twite_session{original.clone(), tensors_for(original.inputs()),
                                 tensors_for(original.outputs())};
  });
}

void twite_session_destroy(twite_session* session) { delete session; }

size_t twite_session_input_count(const twite_session* session) {
  return session != nullptr ? session->inputs.size() : 0;
}

size_t twite_session_output_count(const twite_session* session) {
  return session != nullptr ? session->outputs.size() : 0;
}

const twite_tensor* twite_session_input(const twite_session* session, size_t index) {
  return index < twite_session_input_count(session) ? &session->inputs[index] : nullptr;
}

const twite_tensor* twite_session_output(const twite_session* session, size_t index) {
  return index < twite_session_output_count(session) ? &session->outputs[index] : nullptr;
}

twite_status twite_session_find_input(const twite_session* session, const char* name,
                                      size_t* index) {
  return guarded([&] { find(given(session, "session")->session.inputs(), name, index); });
}

twite_status twite_session_find_output(const twite_session* session, const char* name,
                                       size_t* index) {
  return guarded([&] { find(given(session, "session")->session.outputs(), name, index); });
}

twite_status twite_session_set_input_shape(twite_session* session, size_t index,
                                           const int64_t* sizes, int rank) {
  return exclusively(session, [&](twite_session& self) {
    twite_tensor& input = at(self.inputs, index);
    input.view.type = input.info->type_for(shape_of(sizes, rank));
  });
}

twite_status twite_session_bind_input(twite_session* session, size_t index, const void* data,
                                      size_t size) {
  return exclusively(session, [&](twite_session& self) {
    twite_tensor& input = at(self.inputs, index);
    input.view.data = size == 0 ? data : given(data, "data");
    input.size = size;
  });
}

twite_status twite_session_bind_output(twite_session* session, size_t index, void* data,
                                       size_t capacity) {
  return exclusively(session, [&](twite_session& self) {
    twite_tensor& output = at(self.outputs, index);
    output.target = data;
    output.size = capacity;
  });
}

twite_status twite_session_run(twite_session* session) {
  return exclusively(session, [](twite_session& self) {
    gather_inputs(self);
    for (twite_tensor& output : self.outputs) output.view.data = nullptr;  // In case it fails.
    deliver_outputs(self, self.session.run(self.arguments));
  });
}

void twite_session_cancel(twite_session* session) {
  if (session != nullptr) session->session.cancel();
}

twite_status twite_session_reset(twite_session* session) {
  return exclusively(session, [](twite_session& self) { self.session.reset(); });
}

const char* twite_tensor_name(const twite_tensor* tensor) {
  return tensor != nullptr ? tensor->info->name.c_str() : "";
}

twite_dtype twite_tensor_dtype(const twite_tensor* tensor) {
  return tensor != nullptr ? static_cast<twite_dtype>(tensor->view.dtype()) : TWITE_UNKNOWN;
}

int twite_tensor_rank(const twite_tensor* tensor) {
  return tensor == nullptr ? 0 : tensor->view.type.ranked ? tensor->view.type.rank() : -1;
}

const int64_t* twite_tensor_shape(const twite_tensor* tensor) {
  return tensor != nullptr ? tensor->view.shape().begin() : nullptr;
}

size_t twite_tensor_bytes(const twite_tensor* tensor) {
  size_t bytes = 0;
  if (tensor != nullptr && tensor->view.type.is_static()) {
    guarded([&] { bytes = tensor->view.type.bytes(); });  // A file may suggest any default shape.
  }
  return bytes;
}

float twite_tensor_scale(const twite_tensor* tensor) {
  const Element* element = single_scale(tensor);
  return element != nullptr ? element->scale() : 0;
}

int32_t twite_tensor_zero_point(const twite_tensor* tensor) {
  const Element* element = single_scale(tensor);
  return element != nullptr ? element->zero_point() : 0;
}

const void* twite_tensor_data(const twite_tensor* tensor) {
  return tensor != nullptr ? tensor->view.data : nullptr;
}
