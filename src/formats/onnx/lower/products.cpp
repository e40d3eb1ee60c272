// Matrix products, Einsum in terms of them, and determinants.
#include "ops/layers/products.h"

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Lowering gemm(Call& call) {
  const Gemm product{call.real("alpha", 1), call.real("beta", 1), call.flag("transA"),
                     call.flag("transB")};
  return [product](In in) { return product(in[0], in[1], in[2]); };
}

// (tokens [M, K], weights [G, K, N], groups [M, S], bias [G, N] if any)
Lowering grouped_matmul(Call& call) {
  return [op = ops::MatMul{.transpose_b = call.flag("transB")}](In in) {
    const Value rows = unsqueeze(in[0], {1, 2});
    const Value product = squeeze(emit(op, {rows, gather(in[1], in[2])}), {2});
    return in[3] ? product + gather(in[3], in[2]) : product;
  };
}

// Gaussian elimination with partial pivoting, a column at a time.
Value determinant(In in) {
  constexpr int64_t kMaxSize = 256;  // Each step is written out.
  const int64_t size = in[0].dim(-1);
  require(in[0].dim(-2) == size, "{} is not square", in[0].shape());
  if (size > kMaxSize) unsupported("{} rows; supported are at most {}", size, kMaxSize);
  const Shape batch = in[0].shape().slice(0, in[0].rank() - 2);
  Value a = reshape(cast(in[0], DType::kF64), {batch.product(), size, size});
  const Value one = scalar_like(a, 1);
  Value product = broadcast(one, {a.dim(0), 1, 1});
  for (int64_t rest = size - 1; rest >= 0; --rest) {
    const Value best = emit(ops::ArgReduce{1}, {unary(Fn::kAbs, slice(a, 2, 0, 1))});
    const Value row = gather(a, squeeze(best, {2}), 1, 1);
    const Value pivot = slice(row, 2, 0, 1);
    product = product * select(compare(Relation::kEqual, best, 0), pivot, -pivot);

    const Value below = iota(in.graph, rest, 1, 3) + 1;
    const Value swapped =
        select(compare(Relation::kEqual, below, best), scalar_like(below, 0), below);
    const Value others = gather(a, squeeze(swapped, {2}), 1, 1);
    const Value factors =
        slice(others, 2, 0, 1) / select(compare(Relation::kEqual, pivot, 0), one, pivot);
    a = slice(others - factors * row, 2, rest > 0 ? 1 : 0, rest);
  }
  return cast(reshape(product, batch), in[0].dtype());
}

// A tensor with a letter for each axis. The axes under an ellipsis get the characters 1, 2, ...,
// counted from the last so that they broadcast.
struct Term {
  Value value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

std::string expand_ellipsis(std::string labels, int64_t axes) {
  const size_t at = labels.find("...");
  if (at == labels.npos) return labels;
  labels.erase(at, 3);
  for (int64_t i = 1; i <= axes; ++i) labels.insert(at, 1, static_cast<char>(i));
  return labels;
}

// The term's axes in the order of `labels`, with a unit axis for each that it lacks.
Value arrange(const Term& term, std::string_view labels) {
  Dims order;
  Dims missing;
  for (size_t i = 0; i < labels.size(); ++i) {
    const size_t at = term.labels.find(labels[i]);
    (at == labels.npos ? missing : order)
        .push_back(static_cast<int64_t>(at == labels.npos ? i : at));
  }
  return unsqueeze(transpose(term.value, order), missing);
}

// Takes the diagonal of repeated labels, and sums over those that are not `needed`.
Term simplify(Term term, std::string_view needed) {
  auto& [x, labels] = term;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto first = static_cast<int>(labels.find(labels[axis]));
    if (first < axis) {
      const int64_t size = x.dim(axis);
      require(x.dim(first) == size, "axes with one label differ in size");
      const Value square = move_axis(x, axis, first + 1);
      Shape merged = square.shape().with(first, checked_mul(size, size));
      merged.erase(first + 1);
      x = slice(reshape(square, merged), first, 0, size, size + 1);
    } else if (!has(needed, labels[axis])) {
      x = reduce(Fold::kSum, x, {axis}, false);
    } else {
      continue;
    }
    labels.erase(axis, 1);
  }
  return term;
}

// Multiplies two terms, summing over the shared labels that are not `needed`.
Term contract(const Term& a, const Term& b, std::string_view needed) {
  std::string batch, rows, inner, columns;
  for (const char label : a.labels) {
    (!has(b.labels, label) ? rows : has(needed, label) ? batch : inner) += label;
  }
  for (const char label : b.labels) {
    if (!has(a.labels, label)) columns += label;
  }
  const std::string labels = batch + rows + columns;
  if (inner.empty()) return {arrange(a, labels) * arrange(b, labels), labels};

  const Value left = arrange(a, batch + rows + inner);
  const Value right = arrange(b, batch + columns + inner);
  const auto lead = static_cast<int>(batch.size());
  const Shape m = left.shape().slice(lead, lead + static_cast<int>(rows.size()));
  const Shape n = right.shape().slice(lead, lead + static_cast<int>(columns.size()));
  const Shape k =
      broadcast_shapes(left.shape().slice(lead + m.size()), right.shape().slice(lead + n.size()));
  const auto as_matrices = [&](Value x, const Shape& outer) {
    const Shape leading = x.shape().slice(0, lead);
    return reshape(broadcast(x, leading.joined(outer).joined(k)),
                   leading.joined({outer.product(), k.product()}));
  };
  const Value product =
      emit(ops::MatMul{.transpose_b = true}, {as_matrices(left, m), as_matrices(right, n)});
  return {reshape(product, product.shape().slice(0, lead).joined(m).joined(n)), labels};
}

struct Equation {
  std::vector<std::string> inputs;
  std::string output;
};

Equation parse_equation(std::string text) {
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  Equation equation{{""}, arrow == text.npos ? "..." : text.substr(arrow + 2)};
  for (const char c : left) {
    c == ',' ? void(equation.inputs.emplace_back()) : equation.inputs.back().push_back(c);
  }
  for (const char letter : kLetters) {
    if (arrow == text.npos && std::count(left.begin(), left.end(), letter) == 1) {
      equation.output += letter;
    }
  }
  const auto check = [&](const std::string& labels) {
    require(expand_ellipsis(labels, 0).find_first_not_of(kLetters) == labels.npos,
            "equation {} is malformed", in_quotes(text));
  };
  std::for_each(equation.inputs.begin(), equation.inputs.end(), check);
  check(equation.output);
  return equation;
}

Lowering einsum(Call& call) {
  return [equation = parse_equation(std::string(call.text("equation")))](In in) {
    require(equation.inputs.size() == in.values.size(), "the equation has {} terms for {} inputs",
            equation.inputs.size(), in.values.size());
    std::vector<Term> terms;
    std::string later;  // The labels of the terms still to come.
    int64_t broadcast_axes = 0;
    for (const std::string& written : equation.inputs) {
      const Value x = in[terms.size()];
      const int64_t unnamed = x.rank() - std::ssize(expand_ellipsis(written, 0));
      terms.push_back({x, expand_ellipsis(written, unnamed)});
      require(std::ssize(terms.back().labels) == x.rank(), "{} does not fit shape {}",
              in_quotes(written), x.shape());
      broadcast_axes = std::max(broadcast_axes, unnamed);
      later += terms.back().labels;
    }
    const std::string output = expand_ellipsis(equation.output, broadcast_axes);
    for (const char label : output) require(has(later, label), "an output label has no input");

    Term result;
    for (const Term& term : terms) {
      later.erase(0, term.labels.size());
      const Term next = simplify(term, output + later + result.labels);
      result = result.value ? contract(result, next, output + later) : next;
    }
    return arrange(result, output);
  };
}

}  // namespace

void add_products(Operators& table) {
  table.add("Det", 1, determinant);
  table.add("Einsum", Arity::kAny, einsum);
  table.add("Gemm", 3, gemm);
  table.add("GroupedMatMul", 4, grouped_matmul);
  table.add("MatMul", 2, [](In in) { return matmul(in[0], in[1]); });
}

}  // namespace twite::onnx
