// Checks the memory that a run is given.
#pragma once

#include "library/request.h"

namespace twite {

namespace opencl {
class Context;
}

class MemoryChecks {
 public:
  MemoryChecks(const CheckedRequest& request, size_t scratch_bytes);

  // Throws unless all of it is on the right side, aligned, large enough as far as can be told, and
  // apart. `device` is null on the host.
  void operator()(std::span<const ConstMemory> inputs, std::span<const Memory> outputs,
                  const Memory& scratch, const opencl::Context* device) const;

 private:
  struct Operand {
    std::string name;
    size_t first, end;  // In bytes.
    size_t alignment;
    bool may_be_output = false;
  };

  std::vector<Operand> operands_;  // Inputs, outputs, and then the scratch memory.
  size_t inputs_;
};

}  // namespace twite
