// detect_voice silero_vad.onnx < sound.raw: prints when speech starts and stops, in 16-bit mono
// samples at 16 kHz, such as those of `arecord -t raw -f S16_LE -r 16000`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "twite/c.h"

enum { kRate = 16000, kContext = 64, kChunk = 512 };

static void check(twite_status status) {
  if (status == TWITE_OK) return;
  fprintf(stderr, "%s\n", twite_last_error());
  exit(1);
}

static void bind(twite_session* session, const char* name, const int64_t* shape, int rank,
                 const void* data, size_t size) {
  size_t index;
  check(twite_session_find_input(session, name, &index));
  check(twite_session_set_input_shape(session, index, shape, rank));
  check(twite_session_bind_input(session, index, data, size));
}

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: detect_voice MODEL < SAMPLES\n", stderr), 2;
  twite_model* model;
  twite_session* session;
  check(twite_model_load(argv[1], NULL, &model));
  check(twite_session_create(model, &session));

  // The state is bound on both sides, so each run continues from the one before.
  float sound[kContext + kChunk] = {0}, state[2 * 128] = {0}, speech;
  const int64_t rate = kRate;
  bind(session, "input", (int64_t[]){1, kContext + kChunk}, 2, sound, sizeof sound);
  bind(session, "state", (int64_t[]){2, 1, 128}, 3, state, sizeof state);
  bind(session, "sr", NULL, 0, &rate, sizeof rate);
  check(twite_session_bind_output(session, 0, &speech, sizeof speech));
  check(twite_session_bind_output(session, 1, state, sizeof state));

  int16_t samples[kChunk];
  int speaking = 0;
  for (long chunk = 0; fread(samples, sizeof samples, 1, stdin) == 1; ++chunk) {
    memmove(sound, sound + kChunk, kContext * sizeof *sound);
    for (int i = 0; i < kChunk; ++i) sound[kContext + i] = samples[i] / 32768.0F;
    check(twite_session_run(session));
    if (speaking ? speech < 0.35F : speech > 0.5F) {
      speaking = !speaking;
      printf("%.2f s: %s\n", (double)chunk * kChunk / kRate, speaking ? "speech" : "silence");
      fflush(stdout);
    }
  }
  twite_session_destroy(session);
  twite_model_destroy(model);
}
