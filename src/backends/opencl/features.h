// What a device can do beyond OpenCL 1.2. A feature is on only if its probe gives the right values.
#pragma once

#include <string>
#include <vector>

namespace twite::opencl {

class Kernel;
class Target;

struct Features {
  bool ptx = false;  // NVIDIA's inline assembly, with its conversions of halves.
  bool dp4a = false;
  bool mma_f16 = false;  // Tensor cores: kernels/mma.cl.
  bool mma_int8 = false;
  bool khr_dot = false;  // cl_khr_integer_dot_product
  bool arm_dot = false;  // cl_arm_integer_dot_product_accumulate_int8

  // Gives each of them to a template as 0 or 1: HAS_PTX and so on.
  void define_in(Kernel& kernel) const;

  // Of those that are on, as users see them. They belong in the key of whatever is timed.
  std::vector<std::string> names() const;
};

// Outcomes are kept for the process, and in the target's store. TWITE_OPENCL_FEATURES, which is
// "none" or names with commas between them, rules out all others.
Features probe_features(Target& target);

}  // namespace twite::opencl
