// Each allocation fails in turn. Nothing leaks, and the same work then gives the right result.
#include "faults.hpp"

#include "fixture.hpp"

namespace zerobind {
namespace {

bool succeeds(long spared, bool lasting, const std::function<void()>& work) {
  try {
    const Faults faults(spared, lasting);
    work();
    return true;
  } catch (const zb::Error&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

// A trial makes its own objects, and gives `attempt` the work that is to meet the fault.
using Attempt = std::function<bool(const std::function<void()>&)>;

void fail_each_allocation(const std::function<void(const Attempt&)>& trial) {
  const auto level = gpu_bytes_in_use();
  int failures = 0;
  for (const bool lasting : {false, true}) {
    for (long spared = 0; spared == 0 || Faults::struck(); ++spared) {
      SCOPED_TRACE(testing::Message() << "allocation " << spared << (lasting ? " and on" : ""));
      trial([&](const std::function<void()>& work) {
        const bool done = succeeds(spared, lasting, work);
        failures += done ? 0 : 1;
        return done;
      });
      ASSERT_EQ(gpu_bytes_in_use(), level);
      if (testing::Test::HasFailure()) return;
    }
  }
  EXPECT_GT(failures, 0);
}

// Call 1 finds the shapes, 2 is ordinary, 3 is recorded and 4 is replayed.
class FaultsInCall : public testing::TestWithParam<int> {};

TEST_P(FaultsInCall, LoseNothing) {
  zb::Session session = open_model("running_total");
  int64_t rows = 0;
  fail_each_allocation([&](const Attempt& attempt) {
    // A recording is tried only while recordings pay.
    if (++rows % 100 == 0) session = open_model("running_total");
    const Floats ones(static_cast<size_t>(rows) * 3, 1);
    const zb::Tensor x = tensor_of(ones, {rows, 3});
    const zb::Tensor on_host = zb::Tensor::from_span(ones, {rows, 3}, "cpu");
    std::optional<zb::Outputs> outputs;
    const auto call = [&] { outputs = session.run({{"x", x}, {"total", on_host}}); };
    for (int number = 1; number <= kCalls; ++number) {
      if (number != GetParam() || !attempt(call)) call();
      EXPECT_EQ(values_of((*outputs)["y"]), Floats(ones.size(), 2));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Number, FaultsInCall, testing::Values(1, 2, 3, 4));

// Step 1 starts the cache, 2 pads it and 6 appends in place.
class FaultsInStep : public testing::TestWithParam<int> {};

TEST_P(FaultsInStep, LeaveTheStateAsItWas) {
  zb::Session session(model_path("decoder"), {.device = device_name(), .replay = false});
  const zb::Tensor token = zb::Tensor::from_span(std::vector<int64_t>{3}, {1, 1}, device_name());
  fail_each_allocation([&](const Attempt& attempt) {
    zb::State state(session, {.bucket = true});
    std::optional<zb::Outputs> outputs;
    const auto step = [&] { outputs = state.run({{"input_ids", token}}); };
    for (int number = 1; number <= GetParam() + 1; ++number) {
      if (number != GetParam() || !attempt(step)) step();
      EXPECT_EQ(values_of((*outputs)["logits"]), Floats{3.0F * static_cast<float>(number)});
      EXPECT_EQ(state.length(), number);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Number, FaultsInStep, testing::Values(1, 2, 6));

TEST_F(OnGpu, IdleMemoryIsGivenUpBeforeAnAllocationFails) {
  zb::Session session = open_model("add_one");
  const zb::Tensor x = tensor_of({1});
  for (int call = 0; call < kCalls; ++call) session.run({{"x", x}});
  ASSERT_EQ(session.stats()["cached_recordings"], 1);
  EXPECT_TRUE(
      refuses<zb::OutOfMemoryError>([] { zb::Tensor::empty(kFloat, {int64_t{1} << 40U}); }, "more bytes were needed"));
  EXPECT_EQ(session.stats()["cached_recordings"], 0);
  EXPECT_EQ(values_of(session.run({{"x", x}})[0]), Floats{2});
}

}  // namespace
}  // namespace zerobind
