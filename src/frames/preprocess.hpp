#pragma once

#include "frames/frame.hpp"
#include "frames/sample.cuh"
#include "session/call.hpp"

namespace zerobind::frames {

enum class Channels : std::uint8_t { rgb, bgr, grey };

struct PreprocessOptions {
  DeviceId device{0};
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::string_view fit = "letterbox";
  std::string_view channels = "rgb";
  std::string_view layout = "nchw";
  ElementType type = ElementType::float32;
  bool antialias = false;
  std::optional<double> scale;
  // Each has no value, one, or one for each channel.
  std::span<const double> mean;
  std::span<const double> deviation;
  std::span<const double> fill;
};

// Turns frames into a model's input. Calls are a session's, with the inputs and outputs below. Thread-safe.
class Preprocess {
 public:
  using Frames = std::span<const Frame* const>;
  static constexpr std::size_t kRegions = 0;
  static constexpr std::size_t kCoordinates = 1;
  static constexpr std::int64_t kMaxBatch = 4096;

  explicit Preprocess(const PreprocessOptions& options);

  Device& device() const { return device_; }
  const model::Interface& interface() const { return interface_; }
  TransferCounts& counts() { return counts_; }

  void run(Operation& operation, Frames frames, const Call& call) const;
  // Maps boxes or points from the target's pixels to the frames'.
  void to_source(Operation& operation, Frames frames, const Call& call) const;

 private:
  std::int64_t describe_batch(Operation& operation, Frames frames, const Call& call, bool reads_pixels,
                              Batch& batch) const;
  template <class Element>
  void sample(Operation& operation, const Batch& batch, const View& to) const;

  Target target_;
  Channels channels_;
  Finish finish_;
  bool is_channels_last_;
  bool antialias_;
  model::Interface interface_;
  Device& device_;
  TransferCounts counts_;
};

}  // namespace zerobind::frames
