// The calls, and the states in which each is allowed.
#include "nnfw.h"

#include <algorithm>
#include <cstdio>
#include <future>
#include <optional>
#include <sstream>

#include "network.h"

using namespace twite::nnfw;

namespace {

enum State : uint8_t { kCreated = 1, kLoaded = 2, kPrepared = 4, kRunning = 8 };
constexpr unsigned kIdle = kLoaded | kPrepared, kHasModel = kIdle | kRunning;

constexpr uint32_t kOnertVersion = 1U << 24U | 31U << 8U;  // The release whose calls these are.

}  // namespace

struct nnfw_session {  // NOLINT(readability-identifier-naming)
  State state = kCreated;
  std::string workspace;
  std::string last_error;
  std::optional<Network> network;
  std::future<void> pending;  // Last, so that closing waits for it first.
};

namespace {

// onert reports to standard error, and many of its callers look nowhere else.
NNFW_STATUS report(nnfw_session& session, NNFW_STATUS status, const char* message) noexcept try {
  std::fprintf(stderr, "nnfw: %s\n", message);
  session.last_error = message;
  return status;
} catch (const std::bad_alloc&) {
  return status;
}

template <class Body>
NNFW_STATUS call(nnfw_session* session, unsigned states, const Body& body) noexcept {
  if (session == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  if ((session->state & states) == 0) {
    return report(*session, NNFW_STATUS_INVALID_STATE, "the session's state rules this call out");
  }
  try {
    body(*session);
    return NNFW_STATUS_NO_ERROR;
  } catch (const Failure& failure) {
    return report(*session, failure.status, failure.what());
  } catch (const std::bad_alloc&) {
    return report(*session, NNFW_STATUS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(*session, NNFW_STATUS_ERROR, error.what());
  }
}

template <class T>
T* given(T* pointer) {
  if (pointer == nullptr) throw Failure("an argument is null", NNFW_STATUS_UNEXPECTED_NULL);
  return pointer;
}

void load(nnfw_session& session, std::string path, std::vector<uint8_t> bytes) {
  session.network.emplace(Source{std::move(path), std::move(bytes), session.workspace});
  session.state = kLoaded;
}

std::string backend_for(const char* names) {
  std::istringstream list(given(names));
  for (std::string name; std::getline(list, name, ';');) {
    if (name == "acl_cl" || name == "gpu_cl") return "auto";
    if (name == "cpu" || name == "acl_neon" || name == "ruy" || name == "xnnpack") return "cpu";
  }
  throw Failure(std::string("none of the back ends \"") + names + "\" is a CPU's or a GPU's");
}

NNFW_STATUS count(nnfw_session* session, Side side, uint32_t* number) {
  return call(session, kHasModel, [&](auto& self) { *given(number) = self.network->count(side); });
}

NNFW_STATUS find(nnfw_session* session, Side side, const char* name, uint32_t* index) {
  return call(session, kHasModel,
              [&](auto& self) { *given(index) = self.network->find(side, given(name)); });
}

NNFW_STATUS describe(nnfw_session* session, Side side, uint32_t index, nnfw_tensorinfo* info) {
  return call(session, kHasModel, [&](auto& self) {
    if (self.pending.valid()) self.pending.wait();  // The run sets the outputs' shapes.
    *given(info) = self.network->info(side, index);
  });
}

NNFW_STATUS set_layout(nnfw_session* session, Side side, uint32_t index, NNFW_LAYOUT layout) {
  return call(session, kIdle, [&](auto& self) {
    const bool has_layout = self.network->info(side, index).rank == 4;
    if (layout > NNFW_LAYOUT_CHANNELS_FIRST ||
        (has_layout && layout == NNFW_LAYOUT_CHANNELS_FIRST)) {
      throw Failure("tensors keep the layout that the model declares");
    }
  });
}

NNFW_STATUS bind(nnfw_session* session, Side side, uint32_t index, void* buffer, size_t length) {
  return call(session, kPrepared,
              [&](auto& self) { self.network->bind(side, index, buffer, length); });
}

}  // namespace

NNFW_STATUS nnfw_create_session(nnfw_session** session) {
  if (session == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  *session = new (std::nothrow) nnfw_session;
  return *session != nullptr ? NNFW_STATUS_NO_ERROR : NNFW_STATUS_OUT_OF_MEMORY;
}

NNFW_STATUS nnfw_close_session(nnfw_session* session) {
  delete session;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_query_info_u32(nnfw_session* /*session*/, NNFW_INFO_ID id, uint32_t* value) {
  if (id != NNFW_INFO_ID_VERSION || value == nullptr) return NNFW_STATUS_ERROR;
  *value = kOnertVersion;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_get_last_error_message(nnfw_session* session, char* buffer, size_t length) {
  if (session == nullptr || buffer == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  if (length <= session->last_error.size()) return NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE;
  std::copy_n(session->last_error.c_str(), session->last_error.size() + 1, buffer);
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_workspace(nnfw_session* session, const char* folder) {
  return call(session, kCreated, [&](auto& self) { self.workspace = given(folder); });
}

NNFW_STATUS nnfw_load_model_from_file(nnfw_session* session, const char* path) {
  return call(session, kCreated, [&](auto& self) { load(self, given(path), {}); });
}

NNFW_STATUS nnfw_load_circle_from_buffer(nnfw_session* session, uint8_t* buffer, size_t size) {
  return call(session, kCreated, [&](auto& self) {
    const uint8_t* bytes = given(buffer);
    load(self, "", {bytes, bytes + size});
  });
}

NNFW_STATUS nnfw_set_available_backends(nnfw_session* session, const char* backends) {
  return call(session, kLoaded,
              [&](auto& self) { self.network->set_backend(backend_for(backends)); });
}

NNFW_STATUS nnfw_prepare(nnfw_session* session) {
  return call(session, kLoaded, [](auto& self) { self.state = kPrepared; });
}

NNFW_STATUS nnfw_input_size(nnfw_session* session, uint32_t* number) {
  return count(session, Side::kInput, number);
}

NNFW_STATUS nnfw_output_size(nnfw_session* session, uint32_t* number) {
  return count(session, Side::kOutput, number);
}

NNFW_STATUS nnfw_input_tensorindex(nnfw_session* session, const char* name, uint32_t* index) {
  return find(session, Side::kInput, name, index);
}

NNFW_STATUS nnfw_output_tensorindex(nnfw_session* session, const char* name, uint32_t* index) {
  return find(session, Side::kOutput, name, index);
}

NNFW_STATUS nnfw_input_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info) {
  return describe(session, Side::kInput, index, info);
}

NNFW_STATUS nnfw_output_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info) {
  return describe(session, Side::kOutput, index, info);
}

NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session* session, uint32_t index,
                                      const nnfw_tensorinfo* info) {
  return call(session, kIdle, [&](auto& self) {
    if (given(info)->rank < 0 || info->rank > NNFW_MAX_RANK ||
        std::any_of(info->dims, info->dims + info->rank, [](int32_t size) { return size <= 0; })) {
      throw Failure("a shape has 0 to 6 sizes, all above 0");
    }
    self.network->reshape(index, {info->dims, info->dims + info->rank}, self.state == kLoaded);
  });
}

NNFW_STATUS nnfw_set_input_layout(nnfw_session* session, uint32_t index, NNFW_LAYOUT layout) {
  return set_layout(session, Side::kInput, index, layout);
}

NNFW_STATUS nnfw_set_output_layout(nnfw_session* session, uint32_t index, NNFW_LAYOUT layout) {
  return set_layout(session, Side::kOutput, index, layout);
}

NNFW_STATUS nnfw_set_input(nnfw_session* session, uint32_t index, NNFW_TYPE /*type*/,
                           const void* buffer, size_t length) {
  return bind(session, Side::kInput, index, const_cast<void*>(buffer), length);
}

NNFW_STATUS nnfw_set_output(nnfw_session* session, uint32_t index, NNFW_TYPE /*type*/, void* buffer,
                            size_t length) {
  return bind(session, Side::kOutput, index, buffer, length);
}

NNFW_STATUS nnfw_run(nnfw_session* session) {
  return call(session, kPrepared, [](auto& self) { self.network->run(); });
}

NNFW_STATUS nnfw_run_async(nnfw_session* session) {
  return call(session, kPrepared, [](auto& self) {
    self.pending = std::async(std::launch::async, &Network::run, &*self.network);
    self.state = kRunning;
  });
}

NNFW_STATUS nnfw_await(nnfw_session* session) {
  return call(session, kCreated | kHasModel, [](auto& self) {
    if (self.state != kRunning) throw Failure("no run has been started");
    self.state = kPrepared;
    self.pending.get();
  });
}

NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session* /*session*/, uint32_t /*index*/,
                                  nnfw_tensorinfo /*info*/) {
  return NNFW_STATUS_DEPRECATED_API;
}

NNFW_STATUS nnfw_set_op_backend(nnfw_session* /*session*/, const char* /*op*/,
                                const char* /*backend*/) {
  return NNFW_STATUS_DEPRECATED_API;
}
