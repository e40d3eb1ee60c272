// Operands arrive as None, NumPy arrays, or the package's Quantized and Spec; settings in the
// order of their entry's parameters.
#include "library.h"

#include <list>

#include <nanobind/stl/string_view.h>

#include "arrays.h"
#include "objects.h"
#include "twite/catalogue.h"

namespace twite::python {
namespace {

using Parameter = NamedOperator::Parameter;

template <class Work>
std::invoke_result_t<Work> without_gil(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

Element to_element(nb::handle dtype) {
  if (!nb::hasattr(dtype, "quantization")) return from_numpy(dtype);
  const nb::object fields = dtype.attr("quantization");
  return {from_numpy(dtype.attr("stored")),
          {to_vector<float>(fields.attr("scales")), to_vector<int32_t>(fields.attr("zero_points")),
           to_vector<int>(nb::make_tuple(fields.attr("axis")))[0]}};
}

// By the value's own type: the catalogue says whether that suits the parameter.
Setting to_setting(nb::handle given) {
  const nb::object value = is_numpy(given) ? given.attr("tolist")() : nb::borrow(given);
  int64_t integer = 0;
  double real = 0;
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return value.is(Py_True);
  if (nb::isinstance<nb::str>(value)) return from_str(value);
  if (nb::try_cast(value, integer, /*convert=*/false)) return integer;
  if (nb::try_cast(value, real)) return real;
  require(PySequence_Check(value.ptr()) != 0, "it cannot be {}", nb::repr(value).c_str());
  for (const nb::handle item : value) {
    if (PyIndex_Check(item.ptr()) == 0) return to_vector<double>(value);
  }
  return to_vector<int64_t>(value);
}

nb::object from_setting(const Setting& setting) {
  const auto convert = []<class T>(const T& value) -> nb::object {
    if constexpr (std::same_as<T, std::monostate>) {
      return nb::none();
    } else if constexpr (std::same_as<T, std::string>) {
      return to_str(value);
    } else if constexpr (std::same_as<T, Element>) {
      return to_str(to_string(value.dtype()));
    } else if constexpr (std::is_arithmetic_v<T>) {
      return nb::cast(value);
    } else {
      return to_tuple(value);
    }
  };
  return std::visit(convert, setting);
}

std::vector<Setting> to_settings(const NamedOperator& entry, const nb::tuple& values) {
  std::vector<Setting> settings;
  settings.reserve(values.size());
  for (const Parameter& parameter : entry.parameters) try {
      const nb::object value = values[settings.size()];
      const bool is_element = parameter.kind == Parameter::Kind::kElement && !value.is_none();
      settings.push_back(is_element ? to_element(value) : to_setting(value));
    } catch (const Error&) {
      rethrow_within(formatted("{}: {}", entry.name, parameter.name));
    }
  return settings;
}

Computation computation_of(const NamedOperator& entry, const std::vector<Setting>& values) {
  Settings settings;
  for (size_t i = 0; i < values.size(); ++i) settings.emplace(entry.parameters[i].name, values[i]);
  return entry.with(settings);
}

nb::object values_of(nb::handle operand) {
  return is_array(operand) ? nb::borrow(operand) : operand.attr("values");
}

Array to_operand(nb::handle operand, bool dense) {
  if (operand.is_none()) return {};
  Array array = array_of(values_of(operand), dense);
  if (!is_array(operand)) array.spec.type.element = to_element(operand.attr("dtype"));
  return array;
}

std::vector<Array> to_outputs(const nb::list& outs, bool dense) {
  std::vector<Array> arrays;
  for (const nb::handle out : outs) {
    require(!out.is_none() && is_writable_array(values_of(out)), "out must be a writable array");
    arrays.push_back(to_operand(out, dense));
  }
  return arrays;
}

TensorSpec constant_of(const Array& dense) {
  return Tensor::copy_of({dense.spec.type, dense.memory});
}

// An operator that runs on arrays, wherever its context is.
struct ArrayOperator {
  // Returns each result with its quantization. Those of `outs` may be copies, which are put back.
  nb::list run(const std::vector<Array>& inputs, std::vector<Array> outputs,
               const nb::list& outs) const {
    for (size_t i = outputs.size(); i < op.outputs().size(); ++i) {
      outputs.push_back(new_array(op.outputs()[i].type));
    }
    without_gil([&] { context.device() ? on_device(inputs, outputs) : on_host(inputs, outputs); });
    nb::list results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const nb::object& array = outputs[i].owner;
      if (i < outs.size() && !values_of(outs[i]).is(array)) {
        values_of(outs[i])[nb::ellipsis()] = array;
      }
      results.append(nb::make_tuple(array, describe_quantization(op.outputs()[i].type.element)));
    }
    return results;
  }

  void on_host(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const {
    std::vector<ConstMemory> sources(inputs.size());
    std::vector<Memory> targets(outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) sources[i] = inputs[i].memory;
    for (size_t i = 0; i < outputs.size(); ++i) targets[i] = outputs[i].memory;
    const auto scratch = std::make_unique_for_overwrite<std::byte[]>(op.scratch_bytes());
    op.run(sources, targets, scratch.get());
  }

  void on_device(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const {
    std::vector<ContextBuffer> sources, targets;
    for (const Array& input : inputs) {
      sources.emplace_back(context, input.bytes().size()).write(input.bytes());
    }
    for (const Array& output : outputs) targets.emplace_back(context, output.bytes().size());
    const ContextBuffer scratch(context, op.scratch_bytes());
    op.run(std::vector<ConstMemory>(sources.begin(), sources.end()),
           std::vector<Memory>(targets.begin(), targets.end()), scratch);
    for (size_t i = 0; i < outputs.size(); ++i) targets[i].read(outputs[i].bytes());
  }

  Context context;
  Operator op;
};

ArrayOperator configure(const Context& context, const Request& request) {
  return {context, without_gil([&] { return Operator::configure(context, request); })};
}

// For an operator that was configured for dense arrays. Stored numbers need no quantization.
void require_types(std::string_view what, const std::vector<Array>& arrays,
                   const std::vector<TensorSpec>& specs) {
  require(arrays.size() == specs.size(), "it has {} {}s, not {}", specs.size(), what,
          arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Type &given = arrays[i].spec.type, &wanted = specs[i].type;
    require(given == wanted || given == wanted.with_element(wanted.dtype()),
            "{} {} must be {}, not {}", what, i, wanted, given);
  }
}

nb::list run_configured(const ArrayOperator& self, const nb::list& operands, const nb::list& outs) {
  std::vector<Array> inputs;
  for (const nb::handle operand : operands) inputs.push_back(to_operand(operand, true));
  std::vector<Array> outputs = to_outputs(outs, true);
  require_types("input", inputs, self.op.inputs());
  if (!outputs.empty()) require_types("output", outputs, self.op.outputs());
  return self.run(inputs, std::move(outputs), outs);
}

// A Spec describes an input, and an array is a constant.
Request request_of(std::string_view name, const nb::list& operands, const nb::tuple& settings) {
  const NamedOperator& entry = named_operator(name);
  Request request{computation_of(entry, to_settings(entry, settings))};
  for (const nb::handle operand : operands) {
    TensorSpec& spec = request.inputs.emplace_back();
    if (is_array(operand) || nb::hasattr(operand, "values")) {
      spec = constant_of(to_operand(operand, true));
    } else if (!operand.is_none()) {
      spec = {to_element(operand.attr("dtype")), Shape(to_vector<int64_t>(operand.attr("shape")))};
    }
  }
  return request;
}

// Bytes that differ wherever two calls do.
struct Key {
  template <class T>
  void add(const T& value) {
    if constexpr (requires { value.begin(); }) {
      add(value.size());
      for (const auto item : value) add(item);
    } else if constexpr (!std::is_empty_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    }
  }
  void add(const Element& element) {
    add(element.dtype());
    add(element.is_quantized());
    if (const Quantization* q = element.quantization()) {
      add(q->scales), add(q->zero_points), add(q->axis);
    }
  }
  void add(const Setting& setting) {
    add(setting.index());
    std::visit([this](const auto& value) { add(value); }, setting);
  }
  void add(const TensorSpec& spec) {
    add(spec.type.element), add(spec.type.shape), add(spec.strides);
  }

  std::string bytes;
};

// A context with the operators of its latest calls. The GIL guards them.
class CallingContext {
 public:
  explicit CallingContext(const ContextOptions& options) : context_(options) {}

  const Context& context() const { return context_; }

  // Weights are constants, known by their contents, so that they too are packed only once.
  nb::list call(std::string_view name, const nb::list& operands, const nb::tuple& values,
                const nb::list& outs) {
    const NamedOperator& entry = named_operator(name);
    const auto is_weights = [&](size_t i) {
      return entry.operands.at(std::min(i, entry.operands.size() - 1)).is_weights;
    };
    const bool dense = context_.device() != nullptr;  // It is copied anyway.
    const std::vector<Setting> settings = to_settings(entry, values);
    std::vector<Array> arrays, inputs, outputs = to_outputs(outs, dense);
    arrays.reserve(operands.size());
    size_t weight_bytes = 0;
    Key key;
    key.add(&entry);
    key.add(operands.size());
    for (const Setting& setting : settings) key.add(setting);
    for (size_t i = 0; i < operands.size(); ++i) {
      const Array& array = arrays.emplace_back(to_operand(operands[i], dense || is_weights(i)));
      key.add(array.spec);
      if (array.owner && is_weights(i)) {
        key.add(without_gil([&] { return Digest().with(array.bytes()); }));
        weight_bytes += array.bytes().size();
      } else if (array.owner) {
        inputs.push_back(array);
      }
    }
    for (const Array& output : outputs) key.add(output.spec);

    std::optional<ArrayOperator> op = find(key);
    if (!op) {
      Request request{computation_of(entry, settings)};
      for (size_t i = 0; i < arrays.size(); ++i) {
        const Array& array = arrays[i];
        request.inputs.push_back(array.owner && is_weights(i) ? constant_of(array) : array.spec);
      }
      for (const Array& output : outputs) request.outputs.push_back(output.spec);
      op = configure(context_, request);
      keep({std::move(key), *op, weight_bytes});
    }
    return op->run(inputs, std::move(outputs), outs);
  }

 private:
  static constexpr size_t kMaxOperators = 64;
  static constexpr size_t kMaxWeightBytes = size_t{256} << 20U;

  struct Kept {
    Key key;
    ArrayOperator op;
    size_t weight_bytes;
  };

  std::optional<ArrayOperator> find(const Key& key) {
    const auto found = std::find_if(kept_.begin(), kept_.end(),
                                    [&](const Kept& kept) { return kept.key.bytes == key.bytes; });
    if (found == kept_.end()) return std::nullopt;
    kept_.splice(kept_.begin(), kept_, found);
    return found->op;
  }

  void keep(Kept latest) {
    weight_bytes_ += latest.weight_bytes;
    kept_.push_front(std::move(latest));
    for (; kept_.size() > kMaxOperators || weight_bytes_ > kMaxWeightBytes; kept_.pop_back()) {
      weight_bytes_ -= kept_.back().weight_bytes;
    }
  }

  Context context_;
  std::list<Kept> kept_;  // The latest first.
  size_t weight_bytes_ = 0;
};

nb::tuple describe_entry(std::string_view name) {
  const NamedOperator& entry = named_operator(name);
  const auto operand = [](const NamedOperator::Operand& item) {
    return nb::make_tuple(item.name, item.is_optional, item.is_weights, item.is_list);
  };
  const auto parameter = [](const Parameter& item) {
    return nb::make_tuple(item.name, static_cast<int>(item.kind), item.usual.has_value(),
                          from_setting(item.usual.value_or(Setting())), to_tuple(item.choices));
  };
  return nb::make_tuple(entry.summary, to_tuple(entry.operands, operand),
                        to_tuple(entry.parameters, parameter), entry.gives_list);
}

nb::tuple describe_spec(const TensorSpec& spec) {
  return nb::make_tuple(to_tuple(spec.type.shape), to_numpy(spec.type.dtype()),
                        describe_quantization(spec.type.element));
}

}  // namespace

void define_library(nb::module_& scope) {
  scope.def("named_operators", [] {
    return to_tuple(named_operators(), [](const NamedOperator& entry) { return entry.name; });
  });
  scope.def("named_operator", &describe_entry);

  nb::class_<ArrayOperator>(scope, "Operator")
      .def("outputs",
           [](ArrayOperator& self) { return to_tuple(self.op.outputs(), describe_spec); })
      .def("scratch_bytes", [](ArrayOperator& self) { return self.op.scratch_bytes(); })
      .def("plan", [](ArrayOperator& self) { return describe_plan(self.op.plan()); })
      .def("run", &run_configured);

  using Self = CallingContext;
  nb::class_<Self>(scope, "Context")
      .def("__init__",
           [](Self* self, std::string_view backend, int threads, std::string_view precision,
              const nb::str& device) {
             const ContextOptions options{parse_backend(backend), threads,
                                          parse_precision(precision), from_str(device)};
             without_gil([&] { new (self) Self(options); });
           })
      .def(
          "validate",
          [](Self& self, std::string_view name, const nb::list& operands, const nb::tuple& values) {
            const Request request = request_of(name, operands, values);
            return to_str(
                without_gil([&] { return Operator::validate(self.context(), request); }).reason);
          })
      .def(
          "configure",
          [](Self& self, std::string_view name, const nb::list& operands, const nb::tuple& values) {
            return configure(self.context(), request_of(name, operands, values));
          })
      .def("call", &Self::call);
}

}  // namespace twite::python
