// Where `index` lies along an axis of `size`. Outside it, this is -1, and the first such index is
// written after the fault word, as queue.cpp reads it.
int checked_index(long index, int size, volatile __global int* word, int code) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  if (atomic_cmpxchg(word, 0, code) == 0) {
    word[1] = size;
    ((volatile __global long*)word)[1] = index;
    word[4] = 1;
  }
  return -1;
}
#define POSITION(at, size) checked_index(LOAD(INDICES, at), size, BAD_INDEX_WORD, BAD_INDEX_CODE)
