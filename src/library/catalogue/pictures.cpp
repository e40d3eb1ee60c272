// From pixels to a network's input.
#include "library/catalogue/entry.h"
#include "ops/picture_plan.h"

namespace twite::catalogue {
namespace {

using ops::Picture;

std::vector<Value> picture(Call call) {
  const auto list = [&](std::string_view name) {
    return std::vector<float>(call.reals(name).begin(), call.reals(name).end());
  };
  const Dims size = call.dims("size", 2);
  const Picture op{{call.choice<Picture::Format>("format"),
                    call.choice<Picture::Standard>("standard"), call.flag("full_range")},
                   {size[0], size[1], call.choice<Picture::Mode>("mode"), call.flag("antialias"),
                    call.flag("letterbox"), list("fill")},
                   {call.choice<Picture::Format>("to"), call.flag("channels_first"), list("mean"),
                    list("deviation"), *call.element("dtype")}};
  const Value result = call[1] ? emit(op, {call[0], call[1]}) : emit(op, {call[0]});
  if (!call.flag("return_place")) return {result};
  const auto [top, left, height, width] = PicturePlan(op, call[0].shape()).place;
  const std::array<int64_t, 4> place = {top, left, height, width};
  const Tensor tensor = Tensor::copy_of({{DType::kI64, {4}}, place.data()});
  return {result, call.graph().add_constant(Constant::of(tensor))};
}

}  // namespace

void add_pictures(Catalogue& catalogue) {
  catalogue.add(
      "picture",
      "8-bit pixels, or NV12's luma and chroma, stretched or letterboxed to size, as (level - "
      "mean) "
      "/ deviation. With return_place, also the picture's top, left, height and width in it.",
      "pixels chroma?",
      {integers("size"), choice("format", {"rgb", "bgr", "rgba", "bgra", "grey", "nv12"}),
       choice("standard", {"bt601", "bt709"}), flag("full_range"),
       choice("mode", {"linear", "nearest"}), flag("antialias", true), flag("letterbox"),
       reals("fill", 0.0), choice("to", {"rgb", "bgr", "rgba", "bgra", "grey"}),
       flag("channels_first"), reals("mean", 0.0), reals("deviation", 1.0),
       element("dtype", Element(DType::kF32)), flag("return_place")},
      picture);
}

}  // namespace twite::catalogue
