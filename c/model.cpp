// Options and models.
#include "handles.h"

using namespace twite;
using namespace twite::c;

namespace {

template <class Change>
twite_status set(twite_options* options, const Change& change) {
  return guarded([&] { change(*given(options, "options")); });
}

template <class Source>
void load(const Source& source, const twite_options* options, twite_model** model) {
  const twite_options chosen = options != nullptr ? *options : twite_options();
  given(model, "model");
  *model = new twite_model{Session(load_model(source, chosen.load), chosen.session)};
}

}  // namespace

const char* twite_version() { return version().data(); }

twite_status twite_options_create(twite_options** options) {
  return guarded([&] {
    given(options, "options");
    *options = new twite_options;
  });
}

void twite_options_destroy(twite_options* options) { delete options; }

twite_status twite_options_set_backend(twite_options* options, const char* backend) {
  return set(options,
             [&](auto& o) { o.session.backend = parse_backend(given(backend, "backend")); });
}

twite_status twite_options_set_precision(twite_options* options, const char* precision) {
  return set(options, [&](auto& o) {
    o.session.precision = parse_precision(given(precision, "precision"));
  });
}

twite_status twite_options_set_threads(twite_options* options, int threads) {
  return set(options, [&](auto& o) { o.session.threads = threads; });
}

twite_status twite_options_set_device(twite_options* options, const char* device) {
  return set(options, [&](auto& o) { o.session.device = given(device, "device"); });
}

twite_status twite_options_set_cache(twite_options* options, const char* folder) {
  return set(options, [&](auto& o) { o.session.cache = given(folder, "folder"); });
}

twite_status twite_options_set_memory_limit(twite_options* options, size_t bytes) {
  return set(options, [&](auto& o) { o.load.memory_limit = o.session.memory_limit = bytes; });
}

twite_status twite_options_set_signature(twite_options* options, const char* signature) {
  return set(options, [&](auto& o) { o.load.signature = given(signature, "signature"); });
}

twite_status twite_options_set_shape(twite_options* options, const char* input,
                                     const int64_t* sizes, int rank) {
  return set(options,
             [&](auto& o) { o.load.shapes[given(input, "input")] = shape_of(sizes, rank); });
}

twite_status twite_model_load(const char* path, const twite_options* options, twite_model** model) {
  return guarded([&] { load(std::string(given(path, "path")), options, model); });
}

twite_status twite_model_load_bytes(const void* bytes, size_t size, const twite_options* options,
                                    twite_model** model) {
  return guarded([&] {
    load(std::span(static_cast<const std::byte*>(given(bytes, "bytes")), size), options, model);
  });
}

void twite_model_destroy(twite_model* model) { delete model; }
