// Faults that scripts/oclgrind-tests must see reported before it trusts a silence.
#include <gtest/gtest.h>

#include "backends/opencl/queue.h"

namespace twite::opencl {
namespace {

// Runs `statement` on four work-items, with a buffer `x` of four ints.
void run(const std::string& statement) {
  const auto context = Context::shared(choose_device("Oclgrind"));
  Program& program = context->program(
      "planted", "__kernel void twite_planted(__global int* x) {" + statement + "}");
  program.build();
  const Handle<cl_kernel> kernel = program.make_kernel();
  const Handle<cl_mem> buffer = context->allocate(4 * sizeof(cl_int));
  void* const argument = buffer.get();
  ASSERT_EQ(driver().clSetKernelArg(kernel.get(), 0, sizeof argument, &argument), CL_SUCCESS);
  Queue queue(context);
  queue.launch(kernel.get(), {{4, 1, 1}, {4, 1, 1}});
  queue.wait();
}

TEST(DISABLED_Planted, Race) { run("x[0] = get_global_id(0);"); }
TEST(DISABLED_Planted, WritePastTheEnd) { run("x[get_global_id(0) + 1] = 0;"); }

}  // namespace
}  // namespace twite::opencl
