#include <zerobind/deepstream.h>

#include "fixture.hpp"

namespace zerobind {
namespace {

testing::AssertionResult is_refused(zb_status status, std::string_view words) {
  return refuses<zb::InputError>([&] { zb::check(status); }, words);
}

TEST(C, NullAndUnknownStructsAreErrors) {
  const zb::Session session = open_model("add_one");
  zb_call call{};
  zb_tensor* tensor = nullptr;
  EXPECT_TRUE(is_refused(zb_session_run(nullptr, &call), "session is NULL"));
  EXPECT_TRUE(is_refused(zb_session_run(session.handle(), nullptr), "call is NULL"));
  EXPECT_TRUE(is_refused(zb_session_run(session.handle(), &call), "call.size is 0"));
  call.size = sizeof call + 8;
  EXPECT_TRUE(is_refused(zb_session_run(session.handle(), &call), "this library's struct has"));
  call.size = sizeof call;
  call.input_count = 1;
  EXPECT_TRUE(is_refused(zb_session_run(session.handle(), &call), "call.inputs is NULL"));
  EXPECT_TRUE(is_refused(zb_tensor_empty({kDLCPU, 0}, kFloat, nullptr, -1, nullptr, &tensor), "rank -1"));
  EXPECT_TRUE(is_refused(zb_tensor_copy(nullptr, nullptr, nullptr), "NULL"));
  EXPECT_EQ(zb_tensor_array(nullptr), nullptr);
}

TEST(C, AStructFromAnOlderHeaderIsRead) {
  const std::string path = model_path("add_one");
  zb_session_options options{};
  options.size = offsetof(zb_session_options, flags);
  options.path = path.c_str();
  options.device = device_name();
  options.session_option_count = 99;
  zb_session* session = nullptr;
  EXPECT_EQ(zb_session_open(&options, &session), ZB_OK) << zb_last_error();
  zb_session_release(session);
}

TEST(C, AnOwnerIsReleasedOnceIfItsCallFails) {
  int releases = 0;
  const zb_memory memory{
      sizeof memory, nullptr, {&releases, [](void* count) { ++*static_cast<int*>(count); }}, 0, nullptr};
  zb_tensor* tensor = nullptr;
  EXPECT_TRUE(is_refused(zb_tensor_wrap(&memory, &tensor), "memory.array is NULL"));
  EXPECT_EQ(releases, 1);
}

TEST(C, AnExceptionInACallbackBecomesAStatus) {
  const zb::Session session = open_model("add_one");
  const zb::Tensor x = tensor_of({1});
  const zb_input input{0, x.handle(), nullptr};
  zb_output output{};
  const auto allocate = [](void*, zb_output*, size_t) -> int { throw std::logic_error("from the caller"); };
  const zb_call call{sizeof call, &input, 1, &output, 1, 0, nullptr, nullptr, 0, {}, allocate, nullptr};
  EXPECT_EQ(zb_session_run(session.handle(), &call), ZB_ERROR);
  EXPECT_STREQ(zb_last_error(), "from the caller");
}

// Two full-range NV12 pictures of 2 x 2, with a pitch of 4 and a spare row before the chroma.
class DeepStream : public testing::Test {
 protected:
  DeepStream() {
    pixels_.wait_until_read();
    for (std::size_t i = 0; i < pictures_.size(); ++i) {
      pictures_[i] = {2,
                      2,
                      4,
                      7,
                      0,
                      0,
                      16,
                      static_cast<std::byte*>(pixels_.data()) + 16 * i,
                      {2, {}, {}, {4, 4}, {0, 12}, {}, {}, {}},
                      {}};
    }
  }

  zb::Frame frame_at(uint32_t index) const {
    zb_frame* frame = nullptr;
    zb::check(zb_frame_from_nvbufsurface(&surface_, index, nullptr, {}, &frame));
    return zb::Frame(frame);
  }

  zb::Tensor pixels_ =
      zb::Tensor::from_span(std::vector<uint8_t>{1,  1,  0, 0, 1,  1,  0, 0, 0, 0, 0, 0, 128, 128, 0, 0,
                                                 10, 20, 0, 0, 30, 40, 0, 0, 0, 0, 0, 0, 128, 178, 0, 0},
                            {32}, device_name());
  std::array<NvBufSurfaceParams, 2> pictures_{};
  NvBufSurface surface_{0, 2, 2, true, has_gpu() ? 2 : 1, pictures_.data()};
};

static_assert(offsetof(NvBufSurface, surfaceList) == 24 && offsetof(NvBufSurfaceParams, planeParams) == 48 &&
              sizeof(NvBufSurfacePlaneParams) == 232);

TEST_F(DeepStream, APictureBecomesAFrame) {
  const zb::Frame frame = frame_at(1);
  const Floats rgb = values_of(zb::Preprocess(2, 2, {.device = device_name(), .scale = 1}).run({frame}));
  // In BT.601, 50 more of V adds 70 to red and takes 36 from green.
  EXPECT_EQ(rgb, (Floats{80, 90, 100, 110, 0, 0, 0, 4, 10, 20, 30, 40}));
}

TEST_F(DeepStream, WhatCudaCannotReadIsRefusedByName) {
  const auto is_refused_with = [&](std::string_view words) {
    return refuses<zb::InputError>([&] { frame_at(1); }, words);
  };
  pictures_[1].colorFormat = 14;
  EXPECT_TRUE(is_refused_with("NvBufSurfaceColorFormat 14"));
  pictures_[1].layout = 1;
  EXPECT_TRUE(is_refused_with("NVBUF_LAYOUT_BLOCK_LINEAR"));
  surface_.memType = 4;
  EXPECT_TRUE(is_refused_with("NVBUF_MEM_SURFACE_ARRAY"));
  surface_.numFilled = 1;
  EXPECT_TRUE(is_refused_with("no picture 1"));
}

}  // namespace
}  // namespace zerobind
