#include "support/work_limit.h"

#include <cstdlib>
#include <map>

#include <gtest/gtest.h>

#include "twite/session.h"

namespace twite::testing {

bool take_work(const std::shared_ptr<Graph>& graph) {
  const char* limit = std::getenv("TWITE_TEST_MAX_WORK");
  if (limit == nullptr) return true;

  int64_t work = 10'000;
  const Session session(Model::of(graph),
                        {.backend = BackendKind::kReference, .disabled_rules = {"all"}});
  for (const StepInfo& step : session.plan().steps) work += step.bytes + step.multiply_adds;

  static std::map<const ::testing::TestInfo*, int64_t> taken;
  int64_t& so_far = taken[::testing::UnitTest::GetInstance()->current_test_info()];
  if (so_far + work > std::strtoll(limit, nullptr, 10)) return false;
  so_far += work;
  return true;
}

}  // namespace twite::testing
