// Convolutions, which choose their own algorithm, and the preparation of their weights.
#include "library/catalogue/layers.h"
#include "ops/layers/normalizations.h"
#include "ops/layers/pooling.h"

namespace twite::catalogue {
namespace {

Value conv(Call call) {
  return emit(ops::Conv{window_of(call), padding_of(call), call.integer("groups"), clamp_of(call),
                        call.element("dtype")},
              {call[0], call[1], call[2]});
}

Value transposed_conv(Call call) {
  const int rank = spatial_rank(call[0]);
  Transposition size{.extra = call.dims("output_padding", rank)};
  if (call.has("output_size")) {
    require(size.extra == Dims::filled(rank, 0), "output_size leaves no room for output_padding");
    size.output = call.dims("output_size", rank);
  }
  return emit(ops::TransposedConv{window_of(call), padding_of(call), size, call.integer("groups"),
                                  clamp_of(call), call.element("dtype")},
              {call[0], call[1], call[2]});
}

Value insert_zeros(Call call) {
  const auto per_axis = [&](std::string_view name, int64_t other) {
    const Dims given = call.dims(name, spatial_rank(call[0]));
    for (const int64_t count : given) require(count >= 0, "{} {} is negative", name, given);
    return Dims{other}.joined(given).joined({other});
  };
  return pad(dilate(call[0], per_axis("strides", 1)), per_axis("pad_before", 0),
             per_axis("pad_after", 0));
}

std::vector<Value> fold_batch_norm(Call call) {
  require(is_float(call[0].dtype()), "the weights are {}, not floats", call[0].element());
  const Value weights = widen(call[0]);
  const auto vector = [&](size_t index, std::string_view name) {
    require_shape(call[index], name, {weights.dim(0)});
    return reals_of(call[index], weights);
  };
  const BatchNorm norm(vector(1, "mean"), vector(2, "variance"), vector(3, "scale"),
                       vector(4, "shift"), epsilon_of(call));
  const Value bias = call[5] ? vector(5, "bias") * norm.factor + norm.offset : norm.offset;
  return {cast(weights * unsqueeze(norm.factor, Dims::range(1, weights.rank())), call[0].dtype()),
          cast(bias, call[0].dtype())};
}

}  // namespace

void add_convolution(Catalogue& catalogue) {
  catalogue.add(
      "conv",
      "Convolves x [N, spatial..., C] with weights [O, size..., C / groups], over 1 to 3 axes.",
      "x #weights #bias?",
      with_window({integer("groups", 1), reals("clamp", kOpen), element("dtype", kOpen)}), conv);
  catalogue.add(
      "transposed_conv",
      "Spreads each pixel of x by weights [O, size..., C / groups]. Padding crops the result.",
      "x #weights #bias?",
      with_window({integers("output_size", kOpen), integers("output_padding", 0),
                   integer("groups", 1), reals("clamp", kOpen), element("dtype", kOpen)}),
      transposed_conv);
  catalogue.add("insert_zeros", "Sets the pixels of x strides apart, among zeros.", "x",
                {integers("strides"), integers("pad_before", 0), integers("pad_after", 0)},
                insert_zeros);
  catalogue.add(
      "fold_batch_norm",
      "The weights [O, ...] and bias of a layer with the batch normalisation after it folded in.",
      "weights mean variance scale? shift? bias?", {real("epsilon", 1e-5)}, fold_batch_norm);
}

}  // namespace twite::catalogue
