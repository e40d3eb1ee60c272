// A snapshot is the inputs' types, the nodes and the outputs. Values, origins and constants are
// defined where they are first used, and known by number from then on.
#include "formats/snapshot/snapshot.h"

#include <unordered_map>

#include "formats/snapshot/codec.h"
#include "twite/ops.h"

namespace twite::snapshot {
namespace {

struct OpCodec {
  bool (*put)(Encoder&, const Op&, uint8_t code);  // False for an operator of another type.
  Op (*get)(Decoder&);
};

template <class T>
constexpr OpCodec kCodec = {[](Encoder& out, const Op& op, uint8_t code) {
                              const T* attributes = op.as<T>();
                              if (attributes != nullptr) out(code, *attributes);
                              return attributes != nullptr;
                            },
                            [](Decoder& in) { return Op(in.next<T>()); }};

// Every pure primitive.
constexpr OpCodec kCodecs[] = {
    kCodec<ops::ArgReduce>, kCodec<ops::Attention>, kCodec<ops::AveragePool>,
    kCodec<ops::Binary>,    kCodec<ops::Bitcast>,   kCodec<ops::Broadcast>,
    kCodec<ops::Cast>,      kCodec<ops::Compare>,   kCodec<ops::ComplexMul>,
    kCodec<ops::Concat>,    kCodec<ops::Conv>,      kCodec<ops::Dequantize>,
    kCodec<ops::Fourier>,   kCodec<ops::Gather>,    kCodec<ops::Gru>,
    kCodec<ops::Lookup>,    kCodec<ops::Lstm>,      kCodec<ops::MatMul>,
    kCodec<ops::MaxPool>,   kCodec<ops::Mul>,       kCodec<ops::NonMaxSuppression>,
    kCodec<ops::Normalize>, kCodec<ops::Pad>,       kCodec<ops::Picture>,
    kCodec<ops::Quantize>,  kCodec<ops::Reduce>,    kCodec<ops::RegionPool>,
    kCodec<ops::Reshape>,   kCodec<ops::Resize>,    kCodec<ops::Scatter>,
    kCodec<ops::Select>,    kCodec<ops::Slice>,     kCodec<ops::Softmax>,
    kCodec<ops::TopK>,      kCodec<ops::Transpose>, kCodec<ops::TransposedConv>,
    kCodec<ops::Unary>,
};

using Number = uint32_t;
constexpr Number kNew = ~Number{0};

class Writer {
 public:
  // A baseline's constants are written as their digests, and from then on are known by number.
  bool put_baseline(const Graph& graph) {
    is_baseline_ = true;
    put(graph);
    for (const Node& node : graph.nodes()) {
      for (const Value result : node.results()) {
        if (result.constant()) put(result.constant());
      }
    }
    return is_whole_;
  }

  bool put_snapshot(const Graph& graph, std::span<const Constant::Ptr> known) {
    for (const Constant::Ptr& constant : known) remember(constant);
    put(graph);
    return is_whole_;
  }

  std::string& bytes() { return out_.bytes(); }
  std::vector<Constant::Ptr>& constants() { return constants_; }

 private:
  void put(const Graph& graph) {
    value_numbers_.assign(graph.num_values(), kNew);
    out_(graph.inputs().size());
    for (const Value input : graph.inputs()) {
      out_(input.type());
      remember(input);
    }
    out_(graph.nodes().size());
    for (const Node& node : graph.nodes()) {
      put(node.op());
      if (!is_whole_) return;
      put(*node.origin());
      put_all(node.operands());
      for (const Value result : node.results()) remember(result);
    }
    put_all(graph.outputs());
  }

  void put_all(const auto& items) {
    out_(items.size());
    for (const auto& item : items) put(item);
  }

  void put(const Op& op) {
    for (uint8_t code = 0; const OpCodec& codec : kCodecs) {
      if (codec.put(out_, op, code++)) return;
    }
    is_whole_ = false;
  }

  void put(const Origin& origin) {
    const auto [entry, is_new] = origin_numbers_.try_emplace(&origin, origin_numbers_.size());
    out_(is_new ? kNew : entry->second);
    if (is_new) out_(origin);
  }

  void put(Value value) {
    out_(value_numbers_[value.id()]);
    if (value_numbers_[value.id()] != kNew) return;
    put(value.constant());
    remember(value);
  }

  void put(const Constant::Ptr& constant) {
    const auto found = constant_numbers_.find(constant->digest());
    if (found != constant_numbers_.end()) return out_(found->second);
    const Constant::Derivation* derivation = constant->derivation();
    out_(kNew, derivation != nullptr);
    if (derivation != nullptr) put_all(derivation->operands);
    if (is_baseline_) {
      out_(constant->digest());
    } else if (derivation != nullptr) {
      put(derivation->op);
    } else {
      const Tensor tensor = constant->load();
      out_(tensor.type, tensor.bytes());
    }
    remember(constant);
  }

  void remember(Value value) { value_numbers_[value.id()] = num_values_++; }
  void remember(const Constant::Ptr& constant) {
    constant_numbers_.emplace(constant->digest(), constants_.size());
    constants_.push_back(constant);
  }

  Encoder out_;
  bool is_baseline_ = false;
  bool is_whole_ = true;
  Number num_values_ = 0;
  std::vector<Number> value_numbers_;  // By id.
  std::unordered_map<const Origin*, Number> origin_numbers_;
  std::unordered_map<Digest, Number, Digest::Hash> constant_numbers_;
  std::vector<Constant::Ptr> constants_;
};

class Reader {
 public:
  Reader(std::span<const std::byte> bytes, std::vector<Constant::Ptr> known, Graph& graph)
      : in_(bytes), graph_(graph), constants_(std::move(known)) {}

  void read() {
    for (Type& type : in_.next<std::vector<Type>>()) {
      values_.push_back(graph_.add_input(std::move(type)));
    }
    for (auto count = in_.next<size_t>(); count > 0; --count) {
      const Op op = next_op();
      const Graph::Scope scope(graph_, next_origin());
      for (const Value result : graph_.add(op, next_values())) values_.push_back(result);
    }
    for (const Value output : next_values()) graph_.add_output(output);
  }

 private:
  // An earlier item, or a new one that `define` reads.
  template <class T>
  T next_of(std::vector<T>& items, const auto& define) {
    const auto number = in_.next<Number>();
    if (number == kNew) return items.emplace_back(define());
    require(number < items.size(), "a stored graph uses what it has not defined");
    return items[number];
  }

  Op next_op() {
    const auto code = in_.next<uint8_t>();
    require(code < std::size(kCodecs), "a stored graph has an unknown operator");
    return kCodecs[code].get(in_);
  }

  std::shared_ptr<const Origin> next_origin() {
    return next_of(origins_, [&] { return std::make_shared<const Origin>(in_.next<Origin>()); });
  }

  std::vector<Value> next_values() {
    std::vector<Value> values;
    for (auto count = in_.next<size_t>(); count > 0; --count) {
      values.push_back(next_of(values_, [&] { return graph_.add_constant(next_constant()); }));
    }
    return values;
  }

  Constant::Ptr next_constant() {
    return next_of(constants_, [&] { return in_.next<bool>() ? next_derived() : next_literal(); });
  }

  Constant::Ptr next_derived() {
    std::vector<Constant::Ptr> operands;
    std::vector<Type> types;
    for (auto count = in_.next<size_t>(); count > 0; --count) {
      types.push_back(operands.emplace_back(next_constant())->type());
    }
    const Op op = next_op();
    return Constant::derive(op, operands, op.infer(types)).front();
  }

  Constant::Ptr next_literal() {
    const auto type = in_.next<Type>();
    const std::span<const std::byte> bytes = in_.next_bytes();
    require(bytes.size() == type.bytes(), "a stored constant does not fit its type");
    return Constant::of(Tensor::copy_of({type, bytes.data()}));
  }

  Decoder in_;
  Graph& graph_;
  std::vector<Value> values_;
  std::vector<std::shared_ptr<const Origin>> origins_;
  std::vector<Constant::Ptr> constants_;
};

}  // namespace

std::optional<Baseline> Baseline::of(const Graph& graph) {
  Writer writer;
  if (!writer.put_baseline(graph)) return {};
  Baseline baseline;
  baseline.digest_ = Digest().with(writer.bytes());
  baseline.constants_ = std::move(writer.constants());
  return baseline;
}

std::optional<std::string> Baseline::save(const Graph& rewritten) const {
  Writer writer;
  if (!writer.put_snapshot(rewritten, constants_)) return {};
  return std::move(writer.bytes());
}

std::unique_ptr<Graph> Baseline::restore(std::span<const std::byte> snapshot) const {
  auto graph = std::make_unique<Graph>();
  Reader(snapshot, constants_, *graph).read();
  return graph;
}

}  // namespace twite::snapshot
