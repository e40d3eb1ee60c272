#include "files/exif.h"

#include <memory>

#ifdef TWITE_WITH_EXIF
#include <libexif/exif-data.h>
#endif

#include "terminal.h"
#include "twite/constant.h"
#include "twite/ops/movement.h"

namespace twite::cli {
namespace {

#ifdef TWITE_WITH_EXIF

int orientation_of(std::string_view file) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(file.data()),
                              static_cast<unsigned>(file.size())),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

#else

int orientation_of(std::string_view /*file*/) {
  note("this twite does not turn photos upright: configure with -DTWITE_WITH_EXIF=ON");
  return 1;
}

#endif

}  // namespace

Tensor upright(Tensor pixels, std::string_view file) {
  const int orientation = file.starts_with("\xFF\xD8") ? orientation_of(file) : 1;
  if (orientation <= 1 || orientation > 8) return pixels;
  const auto apply = [&](const Op& op) {
    const ConstView view = pixels;
    pixels = compute(op, {&view, 1})[0];
  };

  // 1 to 4 mirror nothing, the columns, both, and the rows. 5 to 8 transpose first.
  if (orientation > 4) apply(ops::Transpose{{1, 0, 2}});
  const int turn = (orientation - 1) % 4;
  ops::Slice mirror = ops::Slice::whole(pixels.shape());
  for (const int axis : {0, 1}) {
    if (axis == 0 ? turn < 2 : turn == 0 || turn == 3) continue;
    mirror.starts[axis] = mirror.sizes[axis] - 1;
    mirror.steps[axis] = -1;
  }
  apply(mirror);
  return pixels;
}

}  // namespace twite::cli
