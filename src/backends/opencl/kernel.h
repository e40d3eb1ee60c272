// Fills in a template of kernels/, and says how to call it.
//
// A template knows everything by a name in capitals. What define() gives is compiled in, and all
// else is an argument, so layers that differ only in size share a program. Define only what shapes
// the code: a driver may take a second to compile one.
#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "backends/opencl/weight_block.h"
#include "ops/quantized.h"

namespace twite::opencl {

// A tensor in a device's memory, on a 16-byte boundary.
struct Operand {
  enum class Place : uint8_t { kInput, kOutput, kScratch, kWeights };

  DType dtype = DType::kUnknown;
  Place place = Place::kInput;
  size_t index = 0;  // Among the step's inputs or outputs, or an offset in its place.
  std::shared_ptr<const WeightBlock> weights;
  Tensors tensors = Tensors::kInArena;

  Operand as(DType other) const { return {other, place, index, weights, tensors}; }
};

struct Extent {
  int64_t x = 1, y = 1, z = 1;
};

// The type that kernels hold an element in: float for floats, int for the narrower integers. f64
// and complex numbers are only moved, as ulong.
std::string_view working_type(DType dtype);
std::string_view stored_type(DType dtype);

class Kernel {
 public:
  using Message = std::shared_ptr<const std::string>;

  // A launch takes longer for each argument. So the tensors that are read from one buffer share
  // one, as do those that are written, and the last holds all numbers as words.
  struct Pointer {
    std::variant<Operand, Message> to;
    size_t word;  // The first of the two with a tensor's offset, or the one with a fault's code.
    size_t argument = 0;
  };

  explicit Kernel(std::string_view name) : name_(name) {}  // Of kernels/NAME.cl.

  Kernel& include(std::string_view name);  // Another file of kernels/, before the template.
  Kernel& define(std::string_view name, int64_t value);
  Kernel& define(std::string_view name, std::string_view text);
  Kernel& repeat(std::string_view name, size_t count);  // NAME(F) is F(0) F(1) and so on.

  Kernel& integer(std::string_view name, int64_t value);  // Throws unless it fits an int.
  Kernel& real(std::string_view name, float value);
  Kernel& divisor(std::string_view name, int64_t value);      // An integer, for DIV and MOD too.
  Kernel& clamp(std::string_view name, const Clamp& limits);  // For CLAMP.
  Kernel& quantizer(std::string_view name, const Quantizer& quantizer);  // For QUANTIZE.

  // NAME is a pointer to NAME_STORED, and LOAD gives a NAME_T. What one name writes, no other may
  // touch, unless may_alias() is called.
  Kernel& read(std::string_view name, const Operand& operand);
  Kernel& write(std::string_view name, const Operand& operand);
  Kernel& may_alias() { return define("RESTRICT", ""); }

  // NAME() makes the run fail with `message`. The kernel must still stay within its tensors.
  Kernel& fault(std::string_view name, std::string message);

  // The work-items, rounded up to whole groups, so the template guards its edges. It gets the
  // group's size as GROUP_X, GROUP_Y and GROUP_Z.
  Kernel& over(Extent items, Extent group);

  const std::string& name() const { return name_; }
  const std::vector<Pointer>& pointers() const { return pointers_; }
  size_t buffer_arguments() const { return buffers_.size(); }
  const std::vector<uint32_t>& words() const { return words_; }
  const Grid& grid() const { return grid_; }
  std::string source() const;

 private:
  using BufferId = std::tuple<const WeightBlock*, Operand::Place, size_t>;  // Empty for the arena.

  Kernel& number(std::string_view type, std::string_view name, uint32_t bits);
  Kernel& pointer(std::string_view type, std::string_view name, const BufferId& buffer,
                  Pointer pointer);
  void declare(std::string_view type, std::string_view name);
  Kernel& tensor(std::string_view name, std::string_view qualifier, const Operand& operand);

  std::string name_;
  std::vector<std::string> includes_ = {"prelude"};
  std::string definitions_;
  std::string declarations_;  // Of every name, as a function's parameters.
  std::string names_;
  std::string unpacking_;  // Statements that give the arguments their names.
  std::vector<std::pair<std::string, BufferId>> buffers_;  // With their types.
  std::vector<Pointer> pointers_;
  std::vector<uint32_t> words_;
  Grid grid_{};
};

// The text of kernels/NAME.cl, which the build embeds. Empty if there is none.
std::string_view template_text(std::string_view name);

}  // namespace twite::opencl
