// What a device can do beyond OpenCL 1.2.
#pragma once

namespace twite::opencl {

class Kernel;
class Target;

struct Features {
  bool ptx = false;  // NVIDIA's inline assembly, with its conversions of halves.

  // Gives each of them to a template as 0 or 1: HAS_PTX and so on.
  void define_in(Kernel& kernel) const;
};

Features probe_features(Target& target);

}  // namespace twite::opencl
