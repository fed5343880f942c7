#include "frames/format.hpp"

#include "base/names.hpp"

namespace zerobind::frames {
namespace {

using enum Coding;

constexpr std::int64_t kMaxSide = 32768;

constexpr auto kFormats = std::to_array<PixelFormat>({
    {"nv12", yuv, 2, 2, {{{0, 0}, {1, 0}, {1, 1}}}},
    {"nv21", yuv, 2, 2, {{{0, 0}, {1, 1}, {1, 0}}}},
    {"i420", yuv, 3, 1, {{{0, 0}, {1, 0}, {2, 0}}}},
    {"yv12", yuv, 3, 1, {{{0, 0}, {2, 0}, {1, 0}}}},
    {"p010", yuv10, 2, 2, {{{0, 0}, {1, 0}, {1, 1}}}},
    {"rgb", rgb, 1, 3, {{{0, 0}, {0, 1}, {0, 2}}}},
    {"bgr", rgb, 1, 3, {{{0, 2}, {0, 1}, {0, 0}}}},
    {"rgba", rgb, 1, 4, {{{0, 0}, {0, 1}, {0, 2}}}},
    {"bgra", rgb, 1, 4, {{{0, 2}, {0, 1}, {0, 0}}}},
    {"argb", rgb, 1, 4, {{{0, 1}, {0, 2}, {0, 3}}}},
    {"abgr", rgb, 1, 4, {{{0, 3}, {0, 2}, {0, 1}}}},
    {"rgb_planar", rgb, 3, 1, {{{0, 0}, {1, 0}, {2, 0}}}},
    {"bgr_planar", rgb, 3, 1, {{{2, 0}, {1, 0}, {0, 0}}}},
    {"rgba_planar", rgb, 4, 1, {{{0, 0}, {1, 0}, {2, 0}}}},
    {"bgra_planar", rgb, 4, 1, {{{2, 0}, {1, 0}, {0, 0}}}},
    {"grey", rgb, 1, 1, {}},
    {"gray", rgb, 1, 1, {}},
});

struct ColorSpace {
  const char* name;
  double red;
  double blue;
};

constexpr auto kColorSpaces =
    std::to_array<ColorSpace>({{"bt601", 0.299, 0.114}, {"bt709", 0.2126, 0.0722}, {"bt2020", 0.2627, 0.0593}});

View with_axes(const View& array, const Dims& shape, const Dims& strides) {
  return {array.data, array.device, array.type, shape, strides};
}

// Rows, columns and samples, from HWC, CHW, or rows in which the samples run on.
std::optional<View> as_plane(const View& array, std::int64_t samples, bool prefers_channels_first) {
  const Dims& shape = array.shape;
  const Dims& strides = array.strides;
  if (shape.size() == 3 && shape[0] == samples && (prefers_channels_first || shape[2] != samples)) {
    return with_axes(array, {shape[1], shape[2], samples}, {strides[1], strides[2], strides[0]});
  }
  if (shape.size() == 3 && shape[2] == samples) return array;
  const bool has_rows = shape.size() == 2 || (shape.size() == 3 && shape[2] == 1);
  if (!has_rows || samples > 2 || shape[1] % samples != 0) return std::nullopt;
  return with_axes(array, {shape[0], shape[1] / samples, samples}, {strides[0], strides[1] * samples, strides[1]});
}

View require_plane(const PixelFormat& format, const View& array, std::int64_t samples, bool prefers_channels_first) {
  if (const auto plane = as_plane(array, samples, prefers_channels_first)) return *plane;
  fail(Fault::input, "format ", format.name, ": expected shape ",
       samples == 1 ? "[height, width]" : text("[height, width, ", samples, "] or [", samples, ", height, width]"),
       ", got ", array.shape);
}

std::vector<View> split_yuv(const PixelFormat& format, const View& array) {
  const View all = require_plane(format, array, 1, false);
  const std::int64_t height = all.shape[0] / 3 * 2;
  const std::int64_t width = all.shape[1];
  if (all.shape[0] % 3 != 0 || width % 2 != 0) {
    fail(Fault::input, "format ", format.name,
         ": expected shape [3 * height / 2, width] with an even height and width, got ", array.shape,
         ". For an odd size, give each plane its own array.");
  }
  const View chroma = all.narrow(0, height, height / 2);
  if (format.planes == 2) return {all.narrow(0, 0, height), require_plane(format, chroma, 2, false)};
  const View halves = View::dense(chroma.data, all.device, all.type, {height, width / 2, 1});
  return {all.narrow(0, 0, height), halves.narrow(0, 0, height / 2), halves.narrow(0, height / 2, height / 2)};
}

std::vector<View> split_channels(const PixelFormat& format, const View& array) {
  const View all = require_plane(format, array, static_cast<std::int64_t>(format.planes), true);
  std::vector<View> planes;
  planes.reserve(format.planes);
  for (std::int64_t plane = 0; plane < all.shape[2]; ++plane) planes.push_back(all.narrow(2, plane, 1));
  return planes;
}

}  // namespace

void check_size(std::int64_t width, std::int64_t height) {
  if (std::min(width, height) < 1 || std::max(width, height) > kMaxSide) {
    fail(Fault::input, "expected a width and a height of 1 to ", kMaxSide, ", got ", width, " x ", height);
  }
}

Dims PixelFormat::plane_shape(std::size_t plane, std::int64_t width, std::int64_t height) const {
  const std::int64_t samples = plane + 1 == planes ? last_plane_samples : 1;
  return coding != rgb && plane > 0 ? Dims{(height + 1) / 2, (width + 1) / 2, samples} : Dims{height, width, samples};
}

const PixelFormat& find_format(std::string_view name) { return find_named(kFormats, name, "format"); }

ColorMatrix make_matrix(const PixelFormat& format, std::string_view color_space, bool is_full_range) {
  if (format.coding == rgb) {
    if (!color_space.empty()) fail(Fault::input, "color_space is for YUV, but the format is ", format.name);
    return {};
  }
  if (color_space.empty()) {
    fail(Fault::input, "format ", format.name,
         " needs a color_space: bt601, bt709 or bt2020. A guess would give wrong colours.");
  }
  const auto [name, red, blue] = find_named(kColorSpaces, color_space, "color_space");
  const double unit = format.coding == yuv10 ? 4 : 1;
  const double luma_range = is_full_range ? 256 * unit - 1 : 219 * unit;
  const double chroma_range = is_full_range ? 256 * unit - 1 : 224 * unit;
  const double red_by_v = 2 * (1 - red) / chroma_range;
  const double blue_by_u = 2 * (1 - blue) / chroma_range;
  const double green = 1 - red - blue;
  const auto real = [](double value) { return static_cast<float>(value); };
  return {real(1 / luma_range),
          real(is_full_range ? 0 : -16 * unit / luma_range),
          real(red_by_v),
          real(-blue_by_u * blue / green),
          real(-red_by_v * red / green),
          real(blue_by_u)};
}

void PixelFormat::check_plane_count(std::size_t count) const {
  if (count != 1 && count != planes) fail(Fault::input, "format ", name, " has ", planes, " plane(s), got ", count);
}

bool must_be_dense(const PixelFormat& format, std::size_t arrays) {
  // Each of its rows holds two rows of chroma.
  return format.coding == yuv && format.planes == 3 && arrays == 1;
}

std::vector<View> find_planes(const PixelFormat& format, std::span<const View> arrays) {
  format.check_plane_count(arrays.size());
  for (const View& array : arrays) {
    // Not every framework has uint16.
    const bool fits = array.type == format.type() || (format.coding == yuv10 && array.type == ElementType::int16);
    if (!fits) fail(Fault::input, "format ", format.name, ": expected ", format.type(), ", got ", array.type);
    if (array.device != arrays[0].device)
      fail(Fault::input, "planes are on both ", arrays[0].device, " and ", array.device);
  }
  if (arrays.size() != format.planes)
    return format.coding == rgb ? split_channels(format, arrays[0]) : split_yuv(format, arrays[0]);
  std::vector<View> planes;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const View& plane = planes.emplace_back(require_plane(format, arrays[i], format.plane_shape(i, 0, 0)[2], false));
    const Dims expected = format.plane_shape(i, planes[0].shape[1], planes[0].shape[0]);
    if (plane.shape != expected) {
      fail(Fault::input, "format ", format.name, ": expected plane ", i, " to have shape ", expected, ", got ",
           arrays[i].shape);
    }
  }
  return planes;
}

}  // namespace zerobind::frames
