// The C API, on models that are written in memory.
#include <thread>

#include "support/testing.h"
#include "twite/c.h"
#include "twite/convert.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CApi : public ::testing::Test {
 protected:
  // input0 - input1, for float32 [2, 2] unless the options give other shapes.
  void open(const twite_options* options = nullptr) {
    const auto graph = std::make_shared<Graph>();
    const Value a = graph->add_input({DType::kF32, {2, 2}});
    graph->add_output(a - graph->add_input(a.type()));
    const std::string file = serialize_model(Model::of(graph), FileFormat::kTflite);
    ASSERT_EQ(twite_model_load_bytes(file.data(), file.size(), options, &model), TWITE_OK);
    ASSERT_EQ(twite_session_create(model, &session), TWITE_OK);
  }
  ~CApi() override {
    twite_session_destroy(session);
    twite_model_destroy(model);
  }

  void bind_inputs(twite_session* target) {
    EXPECT_EQ(twite_session_bind_input(target, 0, a.data(), sizeof a), TWITE_OK);
    EXPECT_EQ(twite_session_bind_input(target, 1, b.data(), sizeof b), TWITE_OK);
  }

  twite_model* model = nullptr;
  twite_session* session = nullptr;
  std::array<float, 4> a{5, 6, 7, 8}, b{1, 1, 2, 2};
};

TEST_F(CApi, DescribesTensors) {
  open();
  EXPECT_EQ(twite_session_input_count(session), 2);
  EXPECT_EQ(twite_session_output_count(session), 1);
  size_t index = 0;
  EXPECT_EQ(twite_session_find_input(session, "input1", &index), TWITE_OK);
  const twite_tensor* input = twite_session_input(session, index);
  EXPECT_STREQ(twite_tensor_name(input), "input1");
  EXPECT_EQ(twite_tensor_dtype(input), TWITE_FLOAT32);
  EXPECT_THAT(std::span(twite_tensor_shape(input), twite_tensor_rank(input)), ElementsAre(2, 2));
  EXPECT_EQ(twite_tensor_bytes(input), 16);
  EXPECT_EQ(twite_tensor_scale(input), 0);
  EXPECT_EQ(twite_session_output(session, 1), nullptr);
  EXPECT_EQ(twite_session_find_output(session, "absent", &index), TWITE_ERROR);
}

TEST_F(CApi, KeepsItsBindingsAndOutlivesTheModel) {
  open();
  twite_model_destroy(std::exchange(model, nullptr));
  bind_inputs(session);
  ASSERT_EQ(twite_session_bind_output(session, 0, a.data(), sizeof a), TWITE_OK);
  for (int run = 0; run < 2; ++run) ASSERT_EQ(twite_session_run(session), TWITE_OK);
  EXPECT_THAT(a, ElementsAre(3, 4, 3, 4));
  EXPECT_STREQ(twite_tensor_name(twite_session_output(session, 0)), "output0");
}

TEST_F(CApi, LeavesASmallBufferAlone) {
  open();
  bind_inputs(session);
  std::array<float, 3> small{};
  twite_session_bind_output(session, 0, small.data(), sizeof small);
  EXPECT_EQ(twite_session_run(session), TWITE_BUFFER_TOO_SMALL);
  EXPECT_THAT(small, ElementsAre(0, 0, 0));
  const auto* own = static_cast<const float*>(twite_tensor_data(twite_session_output(session, 0)));
  EXPECT_THAT(std::span(own, 4), ElementsAre(4, 5, 5, 6));
}

TEST_F(CApi, NamesWhatIsWrong) {
  EXPECT_EQ(twite_model_load("absent.onnx", nullptr, &model), TWITE_ERROR);
  EXPECT_THAT(twite_last_error(), HasSubstr("absent.onnx"));
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(twite_model_load(nullptr, nullptr, &model), TWITE_INVALID_ARGUMENT);
  EXPECT_EQ(twite_session_run(nullptr), TWITE_INVALID_ARGUMENT);
  open();
  EXPECT_EQ(twite_session_run(session), TWITE_ERROR);
  EXPECT_THAT(twite_last_error(), HasSubstr("takes 16 bytes, but 0 are bound"));
  const int64_t shape[] = {4, 1};
  EXPECT_EQ(twite_session_set_input_shape(session, 0, shape, 2), TWITE_ERROR);
  EXPECT_EQ(twite_session_set_input_shape(session, 0, shape, 99), TWITE_INVALID_ARGUMENT);
  EXPECT_EQ(twite_session_bind_input(session, 2, shape, 16), TWITE_INVALID_ARGUMENT);
  std::jthread([] { EXPECT_STREQ(twite_last_error(), ""); }).join();
}

TEST_F(CApi, OptionsReachTheModel) {
  twite_options* options = nullptr;
  ASSERT_EQ(twite_options_create(&options), TWITE_OK);
  const std::unique_ptr<twite_options, void (*)(twite_options*)> owner(options,
                                                                       twite_options_destroy);
  EXPECT_EQ(twite_options_set_backend(options, "tpu"), TWITE_ERROR);
  const int64_t shape[] = {1 << 17, 2}, row[] = {1, 2};
  twite_options_set_shape(options, "input0", shape, 2);
  twite_options_set_shape(options, "input1", row, 2);
  twite_options_set_memory_limit(options, 3 << 19);
  open(options);
  const std::vector<float> large(4 << 16);
  twite_session_bind_input(session, 1, b.data(), 2 * sizeof(float));
  twite_session_bind_input(session, 0, large.data(), large.size() * sizeof(float));
  EXPECT_EQ(twite_session_run(session), TWITE_OK);

  twite_session* second = nullptr;  // The limit has no room for its output too.
  ASSERT_EQ(twite_session_create(model, &second), TWITE_OK);
  twite_session_bind_input(second, 0, large.data(), large.size() * sizeof(float));
  twite_session_bind_input(second, 1, b.data(), 2 * sizeof(float));
  EXPECT_EQ(twite_session_run(second), TWITE_OUT_OF_MEMORY);
  twite_session_destroy(second);
}

TEST_F(CApi, ThreadsShareAModelButNotASession) {
  open();
  bind_inputs(session);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      twite_session* own = nullptr;
      ASSERT_EQ(twite_session_create(model, &own), TWITE_OK);
      std::array<float, 4> y{};
      bind_inputs(own);
      twite_session_bind_output(own, 0, y.data(), sizeof y);
      for (int run = 0; run < 500; ++run) {
        EXPECT_EQ(twite_session_run(own), TWITE_OK);
        EXPECT_THAT(twite_session_run(session), ::testing::AnyOf(TWITE_OK, TWITE_BUSY));
      }
      EXPECT_THAT(y, ElementsAre(4, 5, 5, 6));
      twite_session_destroy(own);
    });
  }
}

TEST_F(CApi, CancelsARun) {
  open();
  bind_inputs(session);
  {
    const std::jthread other([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) twite_session_cancel(session);
    });
    twite_status status = TWITE_OK;
    while (status == TWITE_OK) status = twite_session_run(session);
    EXPECT_EQ(status, TWITE_CANCELLED);
  }
  EXPECT_EQ(twite_session_run(session), TWITE_OK);
}

}  // namespace
}  // namespace twite::testing
