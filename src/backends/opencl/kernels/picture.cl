// One pixel of ops::Picture's result, in the arithmetic of ops/shade.h.

typedef struct {
  float weights[4];
  float bias, mean, factor;
} Shade;

// Adds `channels` of a plane to `sums`. A row of a table is a first index and then the weights.
#define RESAMPLE(plane, channels, sums)                                                \
  do {                                                                                 \
    __global const int* down = plane##_DOWN + y * (plane##_DOWN_TAPS + 1);             \
    __global const int* across = plane##_ACROSS + x * (plane##_ACROSS_TAPS + 1);       \
    const int first = plane##_FIRST + image * plane##_STEP0 + down[0] * plane##_STEP1; \
    for (int j = 0; j < plane##_ACROSS_TAPS; ++j) {                                    \
      int column[channels];                                                            \
      UNROLL for (int k = 0; k < channels; ++k) column[k] = COLUMN_HALF;               \
      for (int i = 0; i < plane##_DOWN_TAPS; ++i) {                                    \
        const int at = first + i * plane##_STEP1 + (across[0] + j) * plane##_STEP2;    \
        UNROLL for (int k = 0; k < channels; ++k) {                                    \
          column[k] += down[i + 1] * plane[at + k * plane##_STEP3];                    \
        }                                                                              \
      }                                                                                \
      UNROLL for (int k = 0; k < channels; ++k) {                                      \
        (sums)[k] += across[j + 1] * (column[k] >> COLUMN_SHIFT);                      \
      }                                                                                \
    }                                                                                  \
  } while (0)

KERNEL {
  const int item = get_global_id(0), image = DIV(item, AREA), pixel = MOD(item, AREA);
  if (image >= IMAGES) return;
  const int y = DIV(pixel, FRAME_WIDTH) - TOP, x = MOD(pixel, FRAME_WIDTH) - LEFT;
  const bool is_inside = y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH;

  int sums[SUMS] = {0};
  if (is_inside) {
#if PLANES == 2
    RESAMPLE(PIXELS, 1, sums);
    RESAMPLE(CHROMA, 2, sums + 1);
#else
    RESAMPLE(PIXELS, SUMS, sums);
#endif
  }

  __global const Shade* shade = (__global const Shade*)SHADES + (is_inside ? 0 : 4);
  for (int c = 0; c < CHANNELS; ++c, ++shade) {
    float level = shade->bias;
    UNROLL for (int k = 0; k < SUMS; ++k) level += shade->weights[k] * convert_float(sums[k]);
    const float result = (clamped(level, 0.0f, 255.0f) - shade->mean) * shade->factor;
    const int at = image * AREA * CHANNELS + pixel * PIXEL_STEP + c * CHANNEL_STEP;
#if IS_BYTES
    STORE(OUTPUT, at, QUANTIZE(RESULT, result));
#else
    STORE(OUTPUT, at, result);
#endif
  }
}
