#include "replay/cache.hpp"

#include <gtest/gtest.h>

namespace zerobind::replay {
namespace {

constexpr std::size_t kRecordingBytes = 100;

Signature of_shape(const Dims& shape) {
  Signature signature(1);
  signature.add_input({0, View::dense(nullptr, kHost, ElementType::float32, shape)});
  return signature;
}

// Drives a cache as a session does.
struct Calls {
  Cache cache;
  int replays = 0;
  int recordings = 0;

  explicit Calls(std::size_t capacity) : cache(capacity * kRecordingBytes) {}

  void call(std::int64_t length, int times = 1) {
    for (int i = 0; i < times; ++i) {
      const auto entry = cache.visit(of_shape({length}));
      if (!entry) {
        cache.remember({of_shape({length}), {}, ""});
      } else if (!entry->recordings.empty()) {
        cache.count_replay();
        ++replays;
      } else if (cache.count_miss(*entry)) {
        std::ignore = cache.keep(*entry, nullptr, kRecordingBytes);
        ++recordings;
      }
    }
  }
};

TEST(Signature, TellsShapesOutputsAndHostValuesApart) {
  EXPECT_EQ(of_shape({2, 3}), of_shape({2, 3}));
  EXPECT_NE(of_shape({2, 3}), of_shape({3, 2}));
  EXPECT_NE(of_shape({}), of_shape({1}));
  const auto with = [](std::uint8_t value, std::size_t output) {
    Signature signature = of_shape({});
    EXPECT_TRUE(signature.add_host_values(View::dense(&value, kHost, ElementType::uint8, {})));
    signature.add_output(output);
    return signature;
  };
  EXPECT_EQ(with(1, 0), with(1, 0));
  EXPECT_NE(with(1, 0), with(0, 0));
  EXPECT_NE(with(1, 0), with(1, 1));
  EXPECT_FALSE(Signature(1).add_host_values(View::dense(nullptr, kHost, ElementType::uint8, {2000})));
}

TEST(Cache, RecordsOnTheThirdCall) {
  Calls calls(10);
  calls.call(1, 2);
  EXPECT_EQ(calls.recordings, 0);
  calls.call(1, 3);
  EXPECT_EQ(calls.recordings, 1);
  EXPECT_EQ(calls.replays, 2);
}

TEST(Cache, KeepsPartOfACycleThatIsTooLong) {
  Calls calls(10);
  for (int lap = 0; lap < 13; ++lap) {
    for (int length = 0; length < 25; ++length) calls.call(length);
  }
  EXPECT_EQ(calls.recordings, 10);
  EXPECT_EQ(calls.replays, 100);
}

TEST(Cache, MakesRoomWhenTheWorkChanges) {
  Calls calls(2);
  for (int length = 0; length < 6; ++length) calls.call(length, 10);
  EXPECT_EQ(calls.replays, 6 * 7);
  EXPECT_EQ(calls.cache.recorded_bytes(), 2 * kRecordingBytes);
}

TEST(Cache, BacksOffWhenRecordingsDoNotPayAndThenRecovers) {
  Calls calls(10);
  for (int length = 0; length < 10'000; ++length) calls.call(length, 3);
  EXPECT_LT(calls.recordings, 400);
  calls.call(-1, 1000);
  EXPECT_GT(calls.replays, 650);
}

TEST(Cache, ForgetsOldSignaturesButNotRecordedOnes) {
  Calls calls(10);
  calls.call(0, 3);
  for (int length = 1; length < 200'000; ++length) calls.call(length);
  EXPECT_LT(calls.cache.signature_count(), Cache::kMaxTableBytes / sizeof(Entry));
  calls.call(0);
  EXPECT_EQ(calls.replays, 1);
}

TEST(Cache, RecordsAgainAtOnceAfterATrimButNeverAfterARefusal) {
  Calls calls(10);
  calls.call(1, 3);
  calls.call(2);
  Cache::refuse(*calls.cache.visit(of_shape({2})), "a reason");
  EXPECT_EQ(calls.cache.drop_recordings().size(), 1U);
  calls.call(1);
  calls.call(2, 10);
  EXPECT_EQ(calls.recordings, 2);
  EXPECT_EQ(calls.cache.describe_state(*calls.cache.most_recent(1)[0]), "not replayed: a reason");
}

}  // namespace
}  // namespace zerobind::replay
