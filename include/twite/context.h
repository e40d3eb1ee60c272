// Where single operators run, and the memory that they work on.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "twite/session.h"

// What OpenCL's cl_mem and cl_command_queue point at, so that its header is not needed.
struct _cl_mem;            // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
struct _cl_command_queue;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

#pragma GCC visibility push(default)
namespace twite {

// The start of the caller's own memory: a host pointer, or a place in an OpenCL buffer.
template <class Void>
struct BasicMemory {
  BasicMemory(Void* pointer = nullptr) : host(pointer) {}
  BasicMemory(_cl_mem* memory, size_t bytes = 0) : buffer(memory), offset(bytes) {}
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicMemory(const BasicMemory<Other>& other)
      : host(other.host), buffer(other.buffer), offset(other.offset) {}

  Void* host = nullptr;  // Aligned for its data type.
  _cl_mem* buffer = nullptr;
  size_t offset = 0;  // In `buffer`: a multiple of 16 bytes.
};

using Memory = BasicMemory<void>;
using ConstMemory = BasicMemory<const void>;

struct ContextOptions {
  BackendKind backend = BackendKind::kCpu;  // Not kAuto: the caller's memory is on one side.
  int threads = 0;                          // These three are as a session's.
  Precision precision = Precision::kF32;
  std::string device;

  // The caller's own in-order queue, which then decides the device. The context retains it.
  _cl_command_queue* queue = nullptr;
};

// Holds the threads or the OpenCL queue that operators run on. Copies share them, and any thread
// may use any copy.
class Context {
 public:
  explicit Context(const ContextOptions& options = {});

  BackendKind backend() const;
  int threads() const;
  const DeviceInfo* device() const;  // These two are null unless the back end is OpenCL.
  _cl_command_queue* queue() const;

  // On OpenCL a run only enqueues. This waits for all of them, and throws if one has met bad data,
  // such as an index out of range. Elsewhere it does nothing.
  void wait() const;

  class Impl;
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

// Memory on a context's side, for callers that have none of their own. Copies share it.
class ContextBuffer {
 public:
  ContextBuffer(Context context, size_t bytes);

  size_t size() const { return size_; }
  operator Memory() const { return memory_; }
  operator ConstMemory() const { return memory_; }

  // These copy its first bytes after every run so far, as Context::wait would, and then return.
  void write(std::span<const std::byte> from) const;
  void read(std::span<std::byte> to) const;

 private:
  Context context_;
  size_t size_;
  Memory memory_;
  std::shared_ptr<const void> owner_;
};

}  // namespace twite
#pragma GCC visibility pop
