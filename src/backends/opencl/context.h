// A device's memory and compiled programs.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "backends/opencl/device.h"

namespace twite::opencl {

class Context;

// Where the inputs and outputs of steps lie: all in one buffer, or each perhaps in its own.
enum class Tensors : uint8_t { kInArena, kApart };

// The source of one kernel, and what the driver makes of it. Any thread may call it.
class Program {
 public:
  Program(Context& context, std::string_view name, std::string source);

  const Digest& key() const { return key_; }  // Covers the source, the device and its driver.

  // Does nothing if it is built. `binary` is tried first, if there is one. Throws with the log.
  // It is true if the source had to be compiled.
  bool build(std::span<const std::byte> binary = {});

  Handle<cl_kernel> make_kernel() const;
  std::vector<std::byte> binary() const;  // Make a kernel first: Mali compiles only then.

 private:
  Context& context_;
  std::string name_;
  std::string source_;
  Digest key_;
  std::mutex mutex_;
  Handle<cl_program> program_;
};

// Any thread may call it.
class Context {
 public:
  // One for each device, kept until the process ends: a driver takes a good part of a second to
  // make one, and as long again to compile a program.
  static std::shared_ptr<Context> shared(const Device& device);

  static std::shared_ptr<Context> of(cl_command_queue queue);  // The caller's, which it retains.

  Context(Device device, Handle<cl_context> context);

  const Device& device() const { return device_; }
  cl_context handle() const { return context_.get(); }

  Handle<cl_mem> allocate(size_t bytes);
  Handle<cl_mem> upload(std::span<const std::byte> bytes);  // Read-only.

  // Not built yet, unless the same source has been asked for before. It lasts as long as this.
  Program& program(std::string_view name, const std::string& source);

  // As opencl::check, with what the driver last had to say.
  void check(cl_int status, std::string_view action);
  void forget_message();  // After a failure that check() is not given.

 private:
  static void CL_CALLBACK remember(const char* message, const void*, size_t, void* self);
  Handle<cl_mem> make_buffer(cl_mem_flags flags, size_t bytes, const void* contents);

  Device device_;
  Handle<cl_context> context_;
  std::mutex mutex_;
  std::map<std::string, Program, std::less<>> programs_;
  std::string last_message_;
};

}  // namespace twite::opencl
