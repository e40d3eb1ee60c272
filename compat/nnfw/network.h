// A model as onert's callers see it: any input may take any shape at any time.
#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "nnfw.h"
#include "twite/c.h"

namespace twite::nnfw {

struct Failure : std::runtime_error {
  explicit Failure(const std::string& message, NNFW_STATUS own = NNFW_STATUS_ERROR)
      : runtime_error(message), status(own) {}
  NNFW_STATUS status;
};

enum class Side : uint8_t { kInput, kOutput };

struct Source {
  std::string path;
  std::vector<uint8_t> bytes;  // Without a path.
  std::string cache;
};

class Network {
 public:
  explicit Network(Source source);

  void set_backend(const std::string& backend);

  uint32_t count(Side side) const;
  uint32_t find(Side side, const char* name) const;
  nnfw_tensorinfo info(Side side, uint32_t index) const;

  // With `settles_outputs` their shapes follow at once, and otherwise by the end of the next run.
  void reshape(uint32_t index, const std::vector<int64_t>& shape, bool settles_outputs);

  void bind(Side side, uint32_t index, void* data, size_t size);
  void run();

 private:
  using Shapes = std::map<std::string, std::vector<int64_t>>;

  struct Buffer {
    void* data = nullptr;
    size_t size = 0;
  };

  const twite_tensor* tensor(Side side, uint32_t index) const;
  void compile(const std::string& backend, const Shapes& shapes);  // A failure changes nothing.

  Source source_;
  std::string backend_;
  Shapes shapes_;
  std::unique_ptr<twite_session, void (*)(twite_session*)> session_{nullptr, twite_session_destroy};
  std::vector<Buffer> inputs_, outputs_;
};

}  // namespace twite::nnfw
