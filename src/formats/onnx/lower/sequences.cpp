// Sequences and optionals, inside a graph.
//
// A sequence is the result of a Pack node. Its readers take the elements from that node's operands,
// so the node is left unused and costs nothing. It runs only where a sequence outlives a plan, as
// in a loop of unknown length.
//
// An optional is its element, or else a tensor of a type that no model has a use for.
#include <cstring>

#include "formats/onnx/lower/common.h"
#include "ops/rearrange.h"

namespace twite::onnx {
namespace {

using List = std::vector<Value>;

constexpr int64_t kMaxLength = 65'536;

// Stacks operands of one type. Any others become bytes, a Header before the data of each, in a
// tensor of more axes than a stack has; their readers must wait for its contents.
struct Pack {
  static constexpr std::string_view kName = "sequence";
  static constexpr Traits kTraits = {.min_operands = 0, .max_operands = Traits::kAny};

  struct Header {
    int64_t dtype;
    int64_t rank;
    int64_t dims[kMaxRank];
  };

  static bool is_stack(const Type& packed) { return packed.rank() < kMaxRank; }

  static Type infer(Types in) {
    if (!in.empty() && in[0].rank() + 1 < kMaxRank &&
        std::count(in.begin(), in.end(), in[0]) == std::ssize(in)) {
      return in[0].with_shape(Shape{std::ssize(in)}.joined(in[0].shape));
    }
    int64_t size = 0;
    for (const Type& type : in) size += static_cast<int64_t>(sizeof(Header) + type.bytes());
    return {DType::kU8, Dims::filled(kMaxRank, 1).with(0, size)};
  }

  static void reference(Inputs in, Outputs out) {
    std::byte* next = out[0].bytes().data();
    for (const ConstView& element : in) {
      if (!is_stack(out[0].type)) {
        Header header{static_cast<int64_t>(element.dtype()), element.type.rank(), {}};
        std::copy(element.shape().begin(), element.shape().end(), header.dims);
        next = std::copy_n(reinterpret_cast<const std::byte*>(&header), sizeof header, next);
      }
      next = std::copy_n(element.bytes().data(), element.type.bytes(), next);
    }
  }

  // An invalid model may pass any tensor for a sequence.
  static List unpack(Graph& graph, std::span<const std::byte> bytes) {
    const auto expect = [](bool holds) { require(holds, "an input is not a sequence"); };
    List elements;
    while (!bytes.empty()) {
      Header header{};
      expect(bytes.size() >= sizeof header);
      std::memcpy(&header, bytes.data(), sizeof header);
      bytes = bytes.subspan(sizeof header);
      expect(header.rank >= 0 && header.rank <= kMaxRank && header.dtype > 0 &&
             header.dtype <= static_cast<int64_t>(DType::kC64));
      const Type type{static_cast<DType>(header.dtype),
                      Shape(std::span(header.dims, static_cast<size_t>(header.rank)))};
      type.check();
      expect(type.is_static() && type.bytes() <= bytes.size());
      elements.push_back(graph.add_constant(Tensor::copy_of({type, bytes.data()})));
      bytes = bytes.subspan(type.bytes());
    }
    return elements;
  }
};

Value sequence_of(Graph& graph, List elements) { return graph.add(Pack{}, std::move(elements))[0]; }

bool is_made_here(Value sequence) {
  return sequence.producer() != nullptr && sequence.producer()->as<Pack>() != nullptr;
}

List elements_along(Value x, int64_t axis) {
  if (x.dim(axis) > kMaxLength) unsupported("a sequence has over {} elements", kMaxLength);
  return unstack(x, axis);
}

List elements_of(Value sequence) {
  if (is_made_here(sequence)) return sequence.producer()->operands();
  if (Pack::is_stack(sequence.type())) return elements_along(sequence, 0);
  return Pack::unpack(sequence.graph(), known(sequence).bytes());
}

// The place that `position` names, at most `last`, which is also the default.
List::iterator place(List& elements, Value position, int64_t last) {
  const int64_t given = position ? known_integer(position) : last;
  const int64_t index = given < 0 ? given + std::ssize(elements) : given;
  require(index >= 0 && index <= last, "position {} is outside a sequence of {}", given,
          elements.size());
  return elements.begin() + index;
}

Value at(In in) {
  if (Pack::is_stack(in[0].type()) && !(is_made_here(in[0]) && in[1].constant())) {
    return gather(in[0], reshape(in[1], {}));
  }
  List elements = elements_of(in[0]);
  return *place(elements, in[1], std::ssize(elements) - 1);
}

Value insert(In in) {
  const Type& type = in[1].type();
  if (!in[2] && !is_made_here(in[0]) && Pack::is_stack(in[0].type()) &&
      in[0].type() == type.with_shape(Shape{in[0].dim(0)}.joined(type.shape))) {
    return concat({in[0], unsqueeze(in[1], {0})}, 0);
  }
  List elements = elements_of(in[0]);
  elements.insert(place(elements, in[2], std::ssize(elements)), in[1]);
  return sequence_of(in.graph, std::move(elements));
}

Value erase(In in) {
  List elements = elements_of(in[0]);
  elements.erase(place(elements, in[1], std::ssize(elements) - 1));
  return sequence_of(in.graph, std::move(elements));
}

Value length(In in) { return integers(in.graph, {}, Dims{std::ssize(elements_of(in[0]))}); }

Lowering split_to_sequence(Call& call) {
  return [axis = call.integer("axis", 0), keeps_axis = call.flag("keepdims", true)](In in) {
    std::vector<int64_t> sizes = in[1] ? known_integers(in[1]) : std::vector<int64_t>{1};
    if (!in[1] || in[1].rank() == 0) {
      const int64_t size = std::exchange(sizes, {})[0];
      // The specification drops the axis only if no size is given, but PyTorch's unbind gives 1.
      if (size == 1 && !keeps_axis) return sequence_of(in.graph, elements_along(in[0], axis));
      const int64_t total = in[0].dim(axis);
      require(size > 0, "the size of the parts is {}", size);
      if (total / size > kMaxLength) unsupported("a sequence has over {} elements", kMaxLength);
      for (int64_t left = total; left > 0; left -= size) sizes.push_back(std::min(size, left));
    }
    return sequence_of(in.graph, split(in[0], axis, sizes));
  };
}

Lowering concat_from_sequence(Call& call) {
  return [axis = call.integer("axis"), stacks = call.flag("new_axis")](In in) {
    if (stacks && !is_made_here(in[0]) && Pack::is_stack(in[0].type())) {
      return move_axis(in[0], 0, axis);
    }
    List elements = elements_of(in[0]);
    require(!elements.empty(), "the sequence is empty");
    if (stacks) {
      for (Value& element : elements) element = unsqueeze(element, {axis});
    }
    return concat(std::move(elements), axis);
  };
}

Type nothing() { return {DType::kC64, Dims::filled(kMaxRank, 0)}; }

Lowering optional(Call& call) {
  call.ignore({"type"});
  return [](In in) { return in[0] ? in[0] : in.graph.add_constant(Tensor(nothing())); };
}

Value has_element(In in) {
  const Dims has = {in[0] && in[0].type() != nothing() ? 1 : 0};
  return cast(integers(in.graph, {}, has), DType::kBool);
}

Value get_element(In in) {
  require(in[0].type() != nothing(), "the optional is empty");
  return in[0];
}

}  // namespace

void add_sequences(Operators& table) {
  table.add("ConcatFromSequence", 1, concat_from_sequence);
  table.add("Optional", 1, optional);
  table.add("OptionalGetElement", 1, get_element);
  table.add("OptionalHasElement", 1, has_element);
  table.add("SequenceAt", 2, at);
  table.add("SequenceConstruct", Arity::kAny,
            [](In in) { return sequence_of(in.graph, {in.values.begin(), in.values.end()}); });
  table.add("SequenceEmpty", 0, [](Call& call) -> Lowering {
    call.ignore({"dtype"});
    return [](In in) { return sequence_of(in.graph, {}); };
  });
  table.add("SequenceErase", 2, erase);
  table.add("SequenceInsert", 3, insert);
  table.add("SequenceLength", 1, length);
  table.add("SplitToSequence", 2, split_to_sequence);
}

}  // namespace twite::onnx
