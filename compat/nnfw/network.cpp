#include "network.h"

#include <algorithm>

namespace twite::nnfw {
namespace {

void check(twite_status status) {
  if (status == TWITE_OK) return;
  throw Failure(twite_last_error(), status == TWITE_OUT_OF_MEMORY ? NNFW_STATUS_OUT_OF_MEMORY
                                    : status == TWITE_BUFFER_TOO_SMALL
                                        ? NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE
                                        : NNFW_STATUS_ERROR);
}

NNFW_TYPE type_of(const twite_tensor* tensor) {
  switch (twite_tensor_dtype(tensor)) {
    case TWITE_UNKNOWN:  // An output's, until the first run.
    case TWITE_FLOAT32:
      return NNFW_TYPE_TENSOR_FLOAT32;
    case TWITE_INT32:
      return NNFW_TYPE_TENSOR_INT32;
    case TWITE_INT64:
      return NNFW_TYPE_TENSOR_INT64;
    case TWITE_BOOL:
      return NNFW_TYPE_TENSOR_BOOL;
    case TWITE_UINT8:
      return NNFW_TYPE_TENSOR_QUANT8_ASYMM;
    case TWITE_INT8:
      return NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED;
    case TWITE_INT16:
      return NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED;
    default:
      throw Failure(std::string(twite_tensor_name(tensor)) + " has a type that nnfw cannot name");
  }
}

}  // namespace

Network::Network(Source source) : source_(std::move(source)) {
  compile("cpu", {});
  inputs_.resize(count(Side::kInput));
  outputs_.resize(count(Side::kOutput));
}

void Network::compile(const std::string& backend, const Shapes& shapes) {
  twite_options* options = nullptr;
  check(twite_options_create(&options));
  const std::unique_ptr<twite_options, void (*)(twite_options*)> owner(options,
                                                                       twite_options_destroy);
  check(twite_options_set_backend(options, backend.c_str()));
  check(twite_options_set_cache(options, source_.cache.c_str()));
  for (const auto& [name, shape] : shapes) {
    check(twite_options_set_shape(options, name.c_str(), shape.data(),
                                  static_cast<int>(shape.size())));
  }
  twite_model* model = nullptr;
  check(source_.bytes.empty()
            ? twite_model_load(source_.path.c_str(), options, &model)
            : twite_model_load_bytes(source_.bytes.data(), source_.bytes.size(), options, &model));
  twite_session* session = nullptr;
  const twite_status status = twite_session_create(model, &session);
  twite_model_destroy(model);
  check(status);
  session_.reset(session);
  backend_ = backend;
  shapes_ = shapes;
}

void Network::set_backend(const std::string& backend) {
  if (backend != backend_) compile(backend, shapes_);
}

uint32_t Network::count(Side side) const {
  return static_cast<uint32_t>(side == Side::kInput ? twite_session_input_count(session_.get())
                                                    : twite_session_output_count(session_.get()));
}

uint32_t Network::find(Side side, const char* name) const {
  size_t index = 0;
  check(side == Side::kInput ? twite_session_find_input(session_.get(), name, &index)
                             : twite_session_find_output(session_.get(), name, &index));
  return static_cast<uint32_t>(index);
}

const twite_tensor* Network::tensor(Side side, uint32_t index) const {
  if (index >= count(side)) throw Failure("there is no tensor " + std::to_string(index));
  return side == Side::kInput ? twite_session_input(session_.get(), index)
                              : twite_session_output(session_.get(), index);
}

nnfw_tensorinfo Network::info(Side side, uint32_t index) const {
  const twite_tensor* x = tensor(side, index);
  nnfw_tensorinfo result{type_of(x), std::max(twite_tensor_rank(x), 0)};
  const int64_t* shape = twite_tensor_shape(x);
  if (result.rank > NNFW_MAX_RANK ||
      std::any_of(shape, shape + result.rank, [](int64_t size) { return size > INT32_MAX; })) {
    throw Failure(std::string(twite_tensor_name(x)) + " has a shape that nnfw cannot hold");
  }
  std::copy_n(shape, result.rank, result.dims);
  return result;
}

void Network::reshape(uint32_t index, const std::vector<int64_t>& shape, bool settles_outputs) {
  const twite_tensor* x = tensor(Side::kInput, index);
  const int rank = static_cast<int>(shape.size());
  if (rank == twite_tensor_rank(x) &&
      std::equal(shape.begin(), shape.end(), twite_tensor_shape(x))) {
    return;
  }
  Shapes shapes = shapes_;
  shapes[twite_tensor_name(x)] = shape;
  if (!settles_outputs &&
      twite_session_set_input_shape(session_.get(), index, shape.data(), rank) == TWITE_OK) {
    shapes_ = std::move(shapes);
  } else {
    compile(backend_, shapes);
  }
}

void Network::bind(Side side, uint32_t index, void* data, size_t size) {
  tensor(side, index);
  if (data == nullptr && size != 0) throw Failure("the buffer is null, but its length is not 0");
  (side == Side::kInput ? inputs_ : outputs_)[index] = {data, size};
}

// An input's buffer may be longer than it needs to be.
void Network::run() {
  twite_session* session = session_.get();
  for (uint32_t i = 0; const auto& [data, size] : inputs_) {
    const size_t needed = twite_tensor_bytes(tensor(Side::kInput, i));
    check(twite_session_bind_input(session, i++, data, std::min(size, needed)));
  }
  for (uint32_t i = 0; const auto& [data, size] : outputs_) {
    check(twite_session_bind_output(session, i++, data, size));
  }
  check(twite_session_run(session));
}

}  // namespace twite::nnfw
