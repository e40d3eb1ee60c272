// An LSTM (four GATES) or a GRU (three). A work-group takes one sequence through all its steps, and
// keeps its state in local memory. The weights of a gate's row come LANES at a time, so that packed
// ones can put the rows side by side.

#define EACH(i, count) for (int i = get_local_id(0); i < (count); i += GROUP_X)
#define PROJECTED_AT(gate) LOAD(PROJECTED, (position * GATES + gate) * WIDTH + unit)
#define GATE(gate) (PROJECTED_AT(gate) + products[gate * WIDTH + unit])

float logistic(float x) { return FLOAT_sigmoid(x, 0, 0); }

KERNEL {
  __local float hidden[CAPACITY], products[GATES * CAPACITY];
  const int sequence = get_group_id(0);
  EACH(unit, WIDTH) hidden[unit] = LOAD(HIDDEN, sequence * WIDTH + unit);
#if GATES == 4
  __local float cell[CAPACITY];
  EACH(unit, WIDTH) cell[unit] = LOAD(CELL, sequence * WIDTH + unit);
#endif

  for (int time = 0; time < STEPS; ++time) {
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(row, GATES * WIDTH) {
      float sums[LANES] = {0.0f};
      _Pragma("unroll 8") for (int i = 0; i < WIDTH / LANES; ++i) {
        float weights[LANES];
        LOAD_LANES(WEIGHTS, LANES, row * ROW_STEP + i * LANES_STEP, weights);
        UNROLL for (int k = 0; k < LANES; ++k) {
          sums[k] = MAD(weights[k], hidden[i * LANES + k], sums[k]);
        }
      }
      UNROLL for (int k = 1; k < LANES; ++k) sums[0] += sums[k];
#if GATES == 3
      sums[0] += LOAD(BIAS, row);
#endif
      products[row] = sums[0];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int position = (REVERSE ? STEPS - 1 - time : time) * SEQUENCES + sequence;
    EACH(unit, WIDTH) {
#if GATES == 4
      cell[unit] = CLAMP(CELL, logistic(GATE(1)) * cell[unit] + logistic(GATE(0)) * tanh(GATE(2)));
      const float next = logistic(GATE(3)) * tanh(cell[unit]);
#else
      const float update = logistic(GATE(0));
      const float fresh = tanh(PROJECTED_AT(2) + logistic(GATE(1)) * products[2 * WIDTH + unit]);
      const float next = update * hidden[unit] + (1.0f - update) * fresh;
#endif
      hidden[unit] = next;
      STORE(HIDDENS, position * WIDTH + unit, next);
    }
  }
#if GATES == 4
  EACH(unit, WIDTH) STORE(LAST_CELL, sequence * WIDTH + unit, cell[unit]);
#endif
}
