#include "session.h"

#include <mutex>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "feed.h"
#include "load.h"
#include "twite/convert.h"
#include "twite/files.h"
#include "twite/opencl.h"
#include "twite/pages.h"

namespace twite::python {
namespace {

using Sizes = std::vector<int64_t>;

nb::dict describe_tensor(const TensorInfo& info) {
  Dims dynamic_axes;
  for (int axis = 0; axis < info.type.rank(); ++axis) {
    if (info.type.shape[axis] == kUnknownDim) dynamic_axes.push_back(axis);
  }
  nb::dict fields;
  fields["name"] = to_str(info.name);
  fields["alias"] = info.alias.empty() ? nb::none() : to_str(info.alias);
  fields["shape"] = info.type.ranked ? nb::object(to_tuple(info.default_shape)) : nb::none();
  fields["dynamic_axes"] = to_tuple(dynamic_axes);
  fields["dtype"] = to_numpy(info.type.dtype());
  fields["quantization"] = describe_quantization(info.type.element);
  return fields;
}

nb::dict describe_device(const DeviceInfo& device) {
  nb::dict fields;
  fields["name"] = to_str(device.name);
  fields["kind"] = to_str(to_string(device.kind));
  fields["vendor"] = to_str(device.vendor);
  fields["platform"] = to_str(device.platform);
  fields["version"] = to_str(device.version);
  fields["driver"] = to_str(device.driver);
  fields["compute_units"] = device.compute_units;
  fields["memory_bytes"] = device.memory_bytes;
  return fields;
}

std::vector<Pin> to_pins(const nb::dict& backends) {
  std::vector<Pin> pins;
  for (const auto& [layers, backend] : backends) {
    pins.push_back({from_str(layers), parse_backend(from_str(backend))});
  }
  return pins;
}

LoadOptions load_options(const nb::dict& shapes, const nb::str& signature, size_t memory_limit) {
  return {to_shapes(shapes), from_str(signature), memory_limit};
}

// A session on which threads take turns. None waits for its turn while holding the GIL.
class SharedSession {
 public:
  explicit SharedSession(Session session) : session_(std::move(session)) {}

  const Session& session() const { return session_; }

  nb::list run(nb::handle inputs) {
    const Feed feed(session_.inputs(), inputs);
    nb::list arrays;
    std::unique_lock turn(mutex_, std::defer_lock);  // Held until the outputs are copied.
    std::span<const ConstView> outputs;
    {
      const nb::gil_scoped_release release;
      turn.lock();
      outputs = session_.run(feed.views());
    }
    for (const ConstView& output : outputs) arrays.append(to_array(output));
    return arrays;
  }

  void cancel() { session_.cancel(); }

  // In a forked child, a turn that is taken will never end.
  bool is_taken() { return !std::unique_lock(mutex_, std::try_to_lock); }

  void reset() {
    in_turn([&] { session_.reset(); });
  }

  std::unique_ptr<SharedSession> clone() {
    return in_turn([&] { return std::make_unique<SharedSession>(session_.clone()); });
  }

  nb::dict plan(const std::vector<Sizes>& sizes) {
    const std::vector<Shape> shapes(sizes.begin(), sizes.end());
    return describe_plan(in_turn([&] { return session_.plan(shapes); }));
  }

  nb::dict profile(nb::handle inputs, int runs, const nb::bytes& html) {
    const Feed feed(session_.inputs(), inputs);
    require_separate(session_.model().paths, {to_path(html)});
    const PlanInfo plan = in_turn([&] { return session_.profile(feed.views(), runs); });
    if (html.size() > 0) write_file(to_path(html), to_html(session_.model(), plan));
    return describe_plan(plan);
  }

  double time_on_device(nb::handle inputs) {
    const Feed feed(session_.inputs(), inputs);
    return in_turn([&] { return session_.time_on_device(feed.views()); });
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> in_turn(Work work) {
    const nb::gil_scoped_release release;
    const std::lock_guard turn(mutex_);
    return work();
  }

  Session session_;
  std::mutex mutex_;
};

void define_model(nb::module_& scope) {
  const nb::class_<Model> model(scope, "Model");
  scope.def("load_file", [](const nb::bytes& path, const nb::dict& shapes, const nb::str& signature,
                            size_t memory_limit) {
    const std::string name = to_path(path);
    const LoadOptions options = load_options(shapes, signature, memory_limit);
    const nb::gil_scoped_release release;
    return zip::load_model(name, options);
  });
  scope.def("load_bytes", [](const nb::bytes& data, const nb::dict& shapes,
                             const nb::str& signature, size_t memory_limit) {
    const std::span bytes = std::as_bytes(std::span(data.c_str(), data.size()));
    const LoadOptions options = load_options(shapes, signature, memory_limit);
    const nb::gil_scoped_release release;
    return zip::load_model(bytes, options);
  });
}

void define_options(nb::module_& scope) {
  const auto create = [](SessionOptions* self, std::string_view backend, int threads,
                         std::string_view precision, std::vector<std::string> disabled_rules,
                         const nb::bytes& cache, size_t memory_limit, const nb::str& device,
                         bool strict, const nb::dict& pins, double tune_seconds) {
    new (self) SessionOptions{.backend = parse_backend(backend),
                              .threads = threads,
                              .precision = parse_precision(precision),
                              .disabled_rules = std::move(disabled_rules),
                              .cache = {cache.c_str(), cache.size()},
                              .memory_limit = memory_limit,
                              .device = from_str(device),
                              .strict = strict,
                              .pins = to_pins(pins),
                              .tune_seconds = tune_seconds};
  };
  nb::class_<SessionOptions>(scope, "Options").def("__init__", create);
}

void define_session(nb::module_& scope) {
  using Self = SharedSession;
  const auto create = [](Self* self, const Model& model, const SessionOptions& options) {
    const nb::gil_scoped_release release;
    new (self) Self(Session(model, options));
  };
  nb::class_<Self>(scope, "Session")
      .def("__init__", create)
      .def("inputs", [](Self& self) { return to_tuple(self.session().inputs(), describe_tensor); })
      .def("outputs",
           [](Self& self) { return to_tuple(self.session().outputs(), describe_tensor); })
      .def("threads", [](Self& self) { return self.session().threads(); })
      .def("device",
           [](Self& self) {
             const DeviceInfo* device = self.session().device();
             return device != nullptr ? nb::object(describe_device(*device)) : nb::none();
           })
      .def("cache_info",
           [](Self& self) {
             const CacheInfo info = self.session().cache_info();
             return nb::make_tuple(info.hit, info.bytes_read, info.bytes_written);
           })
      .def("run", &Self::run)
      .def("cancel", &Self::cancel)
      .def("is_taken", &Self::is_taken)
      .def("reset", &Self::reset)
      .def("clone", [](Self& self) { return self.clone().release(); })
      .def("plan", &Self::plan)
      .def("profile", &Self::profile)
      .def("time_on_device", &Self::time_on_device);
}

}  // namespace

void define_sessions(nb::module_& scope) {
  scope.def("devices", [] { return to_tuple(devices(), describe_device); });
  scope.def("device_features", &device_features, nb::call_guard<nb::gil_scoped_release>());
  define_model(scope);
  define_options(scope);
  define_session(scope);
}

}  // namespace twite::python
