#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "base/view.hpp"
#include "frames/batch.cuh"

namespace zerobind::frames {

void check_size(std::int64_t width, std::int64_t height);

struct PixelFormat {
  struct Channel {
    std::size_t plane;
    std::int64_t position;  // among that plane's samples of one pixel
  };

  const char* name;
  Coding coding;
  std::size_t planes;
  std::int64_t last_plane_samples;  // for each pixel; every other plane has one
  std::array<Channel, 3> channels;

  ElementType type() const { return coding == Coding::yuv10 ? ElementType::uint16 : ElementType::uint8; }
  // Rows, columns and samples.
  Dims plane_shape(std::size_t plane, std::int64_t width, std::int64_t height) const;
  // One stands for all.
  void check_plane_count(std::size_t count) const;
};

const PixelFormat& find_format(std::string_view name);
// YUV needs a colour space, and nothing else takes one.
ColorMatrix make_matrix(const PixelFormat& format, std::string_view color_space, bool is_full_range);

// The planes, with the axes of plane_shape(), that lie in one array for the whole frame or in one for each plane.
std::vector<View> find_planes(const PixelFormat& format, std::span<const View> arrays);
// Whether find_planes() needs this array to be dense.
bool must_be_dense(const PixelFormat& format, std::size_t arrays);

}  // namespace zerobind::frames
