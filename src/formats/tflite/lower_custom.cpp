// MediaPipe's custom operators.
#include "formats/tflite/lowering.h"

namespace twite::tflite {

Family custom_family() { return {}; }

}  // namespace twite::tflite
