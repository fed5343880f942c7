#pragma once

#include "device/operation.hpp"
#include "frames/format.hpp"

namespace zerobind::frames {

struct Encoding {
  Encoding(std::string_view format_name, std::string_view color_space, bool is_full_range)
      : format(&find_format(format_name)), matrix(make_matrix(*format, color_space, is_full_range)) {}

  const PixelFormat* format;
  ColorMatrix matrix;
};

struct RawPlane {
  void* data;
  std::int64_t pitch;
};

// Pixels in someone else's memory, which are read afresh on each use.
class Frame {
 public:
  // One array for the whole frame, or one for each plane.
  Frame(const Encoding& encoding, std::vector<Tensor> arrays);
  // With one plane given for several, the others follow it with no gap.
  static Frame from_planes(const Encoding& encoding, std::int64_t width, std::int64_t height,
                           std::span<const RawPlane> planes, const std::shared_ptr<Storage>& storage);

  Frame crop(std::int64_t x, std::int64_t y, std::int64_t width, std::int64_t height) const;

  const char* format() const { return format_->name; }
  const std::vector<Tensor>& arrays() const { return arrays_; }
  const Placement& extent() const { return source_.placement; }
  // Orders the operation after the frame's writer, and brings the pixels to its device if they are on the host.
  Source read(Operation& operation) const;

 private:
  void point_at(std::span<const View> planes, Source& source) const;

  const PixelFormat* format_;
  std::vector<Tensor> arrays_;
  Source source_{};
  bool needs_repacking_ = false;
};

}  // namespace zerobind::frames
