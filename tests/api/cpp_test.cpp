#include <atomic>
#include <fstream>
#include <thread>

#include "fixture.hpp"

namespace zerobind {
namespace {

template <class... Owners>
constexpr bool kAreMoveOnly =
    ((std::is_nothrow_move_constructible_v<Owners> && !std::is_copy_constructible_v<Owners>) && ...);
static_assert(kAreMoveOnly<zb::Tensor, zb::Session, zb::State, zb::Frame, zb::Preprocess>);

TEST(Cpp, OutputsAreFreshAndOutliveTheirSession) {
  std::vector<zb::Tensor> kept;
  {
    zb::Session session = open_model("sum_and_gap");
    for (int call = 0; call < kCalls; ++call) {
      zb::Outputs outputs = session.run({{"b", tensor_of({1, 2})}, {"a", tensor_of({static_cast<float>(call), 0})}});
      EXPECT_EQ(outputs.names(), (std::vector<std::string>{"sum", "gap"}));
      kept.push_back(std::move(outputs["gap"]));
    }
    EXPECT_EQ(session.stats()["replays"], has_gpu() ? 2 : 0) << session.explain();
  }
  for (float call = 0; const zb::Tensor& gap : kept) EXPECT_EQ(values_of(gap), (Floats{call++ - 1, -2}));
}

TEST(Cpp, ASessionFromBytesDescribesItself) {
  std::ifstream file(model_path("running_total"), std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  const zb::Session session(std::as_bytes(std::span(bytes)), {.device = device_name()});
  EXPECT_STREQ(session.inputs()[1].name, "total");
  EXPECT_STREQ(session.outputs()[0].symbols[0], "N");
  EXPECT_EQ(session.outputs()[0].shape[1], 3);
}

TEST(Cpp, BuffersAreWrittenInPlace) {
  zb::Session session = open_model("sum_and_gap");
  const zb::Tensor a = tensor_of({5, 7});
  const zb::Tensor gap = tensor_of({0, 0});
  session.run_into({{"a", a}, {"b", tensor_of({1, 2})}}, {{"gap", gap}});
  EXPECT_EQ(values_of(gap), (Floats{4, 5}));

  const zb::Tensor room = zb::Tensor::empty(zb::type("int64"), {10}, device_name());
  zb::Outputs found = open_model("non_zero").run({{"x", tensor_of({0, 3, 0, 4})}}, {.buffers = {{"y", room}}});
  EXPECT_EQ(found[0].data(), room.data());
  EXPECT_EQ(found[0].to_vector<int64_t>(), (std::vector<int64_t>{1, 3}));
  EXPECT_EQ(session.run({{"a", a}, {"b", a}}, {.outputs = {"gap"}}).names(), std::vector<std::string>{"gap"});
}

TEST(Cpp, ForeignMemoryKeepsItsOwnerUntilItHasBeenRead) {
  auto memory = std::make_shared<zb::Tensor>(tensor_of({1, 2, 3, 4}));
  const std::weak_ptr watched = memory;
  memory->wait_until_read();
  void* data = memory->data();
  zb::Tensor columns =
      zb::Tensor::from_pointer(data, kFloat, {2, 2}, {device_name(), std::nullopt, std::move(memory)}, {1, 2});
  EXPECT_EQ(values_of(open_model("double").run({{"x", columns}})["y"]), (Floats{2, 6, 4, 8}));
  EXPECT_FALSE(watched.expired());
  columns.wait_until_read();
  columns = {};
  EXPECT_TRUE(watched.expired());
}

TEST(Cpp, ErrorsHaveTypesAndNameTheTensor) {
  zb::Session session = open_model("double");
  zb::Tensor x = tensor_of({1, 2});
  EXPECT_TRUE(refuses<zb::InputError>([&] { session.run({{"x", x}}); }, "input 'x': expected shape [A, B], got [2]"));
  EXPECT_TRUE(refuses<zb::InputError>([&] { session.run({{"z", x}}); }, "no input 'z'; it has 'x'"));
  EXPECT_TRUE(refuses<zb::InputError>([&] { x.to_vector<int>(); }, "cannot copy float32[2] into int32[2]"));
  EXPECT_TRUE(refuses<zb::InputError>([&] { x.copy_from(Floats(3)); }, "expected 2 elements, got 3"));
  EXPECT_TRUE(refuses<zb::InputError>([&] { session.run_into({{"x", x}}, {{"y", zb::Tensor()}}); }, "empty"));
  EXPECT_TRUE(refuses<zb::ModelError>([] { open_model("absent"); }, "absent.onnx"));
  EXPECT_TRUE(refuses<zb::SetupError>([] { zb::Tensor::empty(kFloat, {1}, "cuda:64"); }, "cuda:64"));
  EXPECT_TRUE(
      refuses<zb::OutOfMemoryError>([] { zb::Tensor::empty(kFloat, {int64_t{1} << 46U}, device_name()); }, "memory"));
}

TEST(Cpp, AStateOutlivesItsSession) {
  zb::State state(open_model("running_total"), {.pairs = {{"next", "total"}}});
  const zb::Tensor x = tensor_of({1, 2, 3, 4, 5, 6}, {2, 3});
  for (int step = 1; step < kCalls; ++step) state.run({{"x", x}});
  zb::State clone = state.clone();
  EXPECT_EQ(values_of(state.run({{"x", x}})["y"]), (Floats{5, 10, 15, 20, 25, 30}));
  clone.select_rows(zb::Tensor::from_span(std::vector{1}, {1}, "cpu"));
  EXPECT_EQ(values_of(clone.get("total")), (Floats{16, 20, 24}));
  state.reset();
  state.set("total", x);
  EXPECT_EQ(values_of(state.run({{"x", x}})[0]), (Floats{2, 4, 6, 8, 10, 12}));
  EXPECT_EQ(state.length(), 1);
}

TEST(Cpp, FramesBecomeABatch) {
  std::vector<uint8_t> rows{10, 20, 99, 30, 40, 99};
  const zb::Frame frame = zb::Frame::from_planes({{rows.data(), 3}}, 2, 2, {"grey"}, {"cpu"});
  const zb::Tensor pixel = zb::Tensor::from_span(std::vector<uint8_t>{7}, {1, 1}, device_name());
  const zb::Frame flat = zb::Frame::from_tensors({pixel}, {"grey"});
  zb::Preprocess prepare(2, 2, {.device = device_name(), .channels = "grey", .scale = 1});
  EXPECT_EQ(values_of(prepare.run({frame, flat})), (Floats{10, 20, 30, 40, 7, 7, 7, 7}));
  const zb::Tensor corner = tensor_of({1, 1, 2, 2}, {1, 4});
  EXPECT_EQ(values_of(prepare.run({frame}, {.regions = &corner})), Floats(4, 40));
  EXPECT_EQ(values_of(prepare.to_source(tensor_of({2, 1}), {flat})), (Floats{1, 0.5}));
  EXPECT_EQ(frame.crop(1, 0, 1, 2).info().width, 1);
}

TEST(Cpp, ThreadsShareASessionAndItsTensors) {
  zb::Session session = open_model("running_total");
  const zb::Tensor x = tensor_of({1, 2, 3}, {1, 3});
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      zb::State state(session, {.pairs = {{"next", "total"}}});
      for (int step = 1; step <= 200; ++step) {
        if (values_of(state.run({{"x", x}})[0])[0] == static_cast<float>(step)) ++right;
        if (step % 50 == 0 && !session.explain().empty()) session.trim();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(right, 800);
}

TEST(Cpp, TheReportHasAFaultExactlyWhereNoGpuCanBeUsed) {
  const auto findings = zb::diagnose();
  EXPECT_EQ(findings[0].topic, "onnxruntime");
  const bool is_sound = std::ranges::all_of(findings, &std::string::empty, &zb::Finding::fix);
  EXPECT_NE(is_sound, refuses<zb::SetupError>([] { return zb::Session(model_path("double")); }, "cannot be used"));
}

TEST_F(OnGpu, PinnedMemoryGoesBothWays) {
  zb::Tensor pinned = zb::Tensor::pinned(kFloat, {3});
  zb::Tensor on_gpu = tensor_of({0, 0, 0});
  pinned.copy_from(Floats{1, 2, 3});
  on_gpu.copy_from(pinned);
  pinned.copy_from(open_model("add_one").run({{"x", on_gpu}})[0]);
  EXPECT_EQ(static_cast<float*>(pinned.data())[2], 4);
}

}  // namespace
}  // namespace zerobind
