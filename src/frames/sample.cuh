// The whole of preprocessing, for one column of a few target pixels.
#pragma once

#include "frames/batch.cuh"

namespace zerobind::frames {

struct Color {
  float red;
  float green;
  float blue;

  void add(Color other, float weight) {
    red += other.red * weight;
    green += other.green * weight;
    blue += other.blue * weight;
  }
};

inline float saturate(float value) {
#ifdef __CUDACC_RTC__
  return __saturatef(value);
#else
  return value < 0 ? 0 : (value > 1 ? 1 : value);
#endif
}

// Read-only loads may be started ahead of earlier pixels' stores.
template <class Sample>
int load(const Sample* sample) {
#ifdef __CUDACC_RTC__
  return __ldg(sample);
#else
  return *sample;
#endif
}

// The compiler would multiply in 64 bits.
inline const unsigned char* advance(const unsigned char* start, int count, int step) {
#ifdef __CUDACC_RTC__
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(start) : "r"(count), "r"(step));
  return start;
#else
  return start + Offset{count} * step;
#endif
}

// Colours are in 0 to 1 for YUV, and in 0 to 255 for RGB.
template <Coding kCoding>
struct Pixels {
  static constexpr float kToLevels = kCoding == Coding::rgb ? 1 : 255;

  const Source& source;

  // Chroma is repeated, and luma below black is black, as in OpenCV.
  Color at(int x, int y) const {
    const auto read = [&](int channel, int middle) {
      const int shift = kCoding != Coding::rgb && channel > 0 ? 1 : 0;
      const int along = ((source.placement.x.start + x) >> shift) * source.steps[channel];
      const auto* row =
          advance(source.channels[channel], (source.placement.y.start + y) >> shift, source.pitches[channel]);
      const auto* sample = row + along;
      if constexpr (kCoding != Coding::yuv10) return static_cast<float>(load(sample) - middle);
      return static_cast<float>((load(reinterpret_cast<const unsigned short*>(sample)) >> 6) - 4 * middle);
    };
    if constexpr (kCoding == Coding::rgb) return {read(0, 0), read(1, 0), read(2, 0)};
    const ColorMatrix& matrix = source.matrix;
    const float luma = fmaxf(read(0, 0) * matrix.luma_scale + matrix.luma_offset, 0);
    const float u = read(1, 128);
    const float v = read(2, 128);
    return {saturate(luma + matrix.red_by_v * v), saturate(luma + matrix.green_by_u * u + matrix.green_by_v * v),
            saturate(luma + matrix.blue_by_u * u)};
  }
};

// Where a picture shrinks by an odd whole number, or not at all, the bilinear filter falls on single pixels.
struct Exact {
  static constexpr int kRowsTogether = 8;
  static constexpr bool kRowsOverlap = false;

  int position;

  static bool suits(const Span& span) {
    const int step = static_cast<int>(span.step);
    return step % 2 == 1 && step * span.scaled == span.size;
  }

  Exact(const Span& span, int scaled_pixel)
      : position(scaled_pixel * static_cast<int>(span.step) + static_cast<int>(span.step) / 2) {}

  template <class Read>
  Color blend(Read read) const {
    return read(position);
  }
};

// OpenCV's INTER_LINEAR: the two nearest pixels, with the edge repeated.
struct Bilinear {
  // Their loads are all in flight at once.
  static constexpr int kRowsTogether = 2;
  static constexpr bool kRowsOverlap = false;

  int first;
  int second;
  float share;  // the second's

  Bilinear(const Span& span, int scaled_pixel) {
    const float position = fmaxf(span.source_position(scaled_pixel), 0);
    first = static_cast<int>(position);
    second = first + 1 < span.size ? first + 1 : first;
    share = position - static_cast<float>(first);
  }

  template <class Read>
  Color blend(Read read) const {
    const Color near = read(first);
    Color sum{near.red * (1 - share), near.green * (1 - share), near.blue * (1 - share)};
    sum.add(read(second), share);
    return sum;
  }
};

// Pillow's bilinear filter: a triangle as wide as the reduction, cut to the picture.
struct Triangle {
  static constexpr int kRowsTogether = 2;
  // They share source rows, which are then read once.
  static constexpr bool kRowsOverlap = true;

  int first;
  int end;
  float middle;
  float slope;
  // So that the weights add up to 1.
  float scale;

  Triangle() = default;
  Triangle(const Span& span, int scaled_pixel) : middle(span.source_position(scaled_pixel)) {
    const float radius = fmaxf(span.step, 1);
    slope = 1 / radius;
    first = static_cast<int>(fmaxf(middle - radius + 1, 0));
    end = static_cast<int>(fminf(ceilf(middle + radius), static_cast<float>(span.size)));
    float total = 0;
#pragma unroll 1
    for (int at = first; at < end; ++at) total += height_at(at);
    scale = 1 / total;
  }

  float height(float distance) const { return saturate(1 - fabsf(distance) * slope); }
  float height_at(int at) const { return height(static_cast<float>(at) - middle); }

  template <class Read>
  Color blend(Read read) const {
    Color sum{};
    float distance = static_cast<float>(first) - middle;
#pragma unroll 1
    for (int at = first; at < end; ++at, ++distance) sum.add(read(at), height(distance));
    return {sum.red * scale, sum.green * scale, sum.blue * scale};
  }
};

// `filter_at(i)` makes the filter of row i.
template <class Filter, int kRows, class FilterAt, class Read>
void blend_rows(FilterAt filter_at, Read read, Color (&colors)[kRows]) {
  if constexpr (Filter::kRowsOverlap) {
    Filter filters[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) filters[i] = filter_at(i);
    for (int y = filters[0].first; y < filters[kRows - 1].end; ++y) {
      const Color row = read(y);
#pragma unroll
      for (int i = 0; i < kRows; ++i) colors[i].add(row, filters[i].height_at(y) * filters[i].scale);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kRows; ++i) colors[i] = filter_at(i).blend(read);
  }
}

// From levels of 0 to 255 to what is stored. Arrays are in the order red, green, blue.
struct Finish {
  float fill[3];
  float gain[3];
  float bias[3];
};

struct Strides {
  Offset picture, channel, row, column;
};

// Its extent is (columns, bands of `rows`, pictures).
template <class Element, bool kAntialias, bool kGrey>
struct Sample {
  static constexpr const char* kFile = "frames/sample.cuh";

  Extent extent;
  int rows;
  Element* to;
  Strides strides;
  Finish finish;
  Batch batch;

  Element convert(int channel, float level) const {
    const float value = level * finish.gain[channel] + finish.bias[channel];
    if constexpr (sizeof(Element) == 1)
      return static_cast<Element>(rintf(saturate(value / 255) * 255));
    else
      return Element(value);
  }

  void store(Element* pixel, Element first, Element second, Element third) const {
    pixel[0] = first;
    if constexpr (kGrey) return;
    pixel[strides.channel] = second;
    pixel[2 * strides.channel] = third;
  }

  void fill(Element* column, int first, int end) const {
    const Element bar[3] = {convert(0, finish.fill[0]), convert(1, finish.fill[1]), convert(2, finish.fill[2])};
    column += first * strides.row;
    for (int y = first; y < end; ++y, column += strides.row) store(column, bar[0], bar[1], bar[2]);
  }

  template <Coding kCoding>
  void store(Element* pixel, Color color) const {
    if constexpr (kGrey) color.red = 0.299F * color.red + 0.587F * color.green + 0.114F * color.blue;
    // Models were trained on whole levels. Ten bits keep their precision. A sum rounds faster than rintf does.
    constexpr float kRounder = kCoding == Coding::yuv10 ? 0 : 1 << 23;
    const auto level = [](float value) { return (value * Pixels<kCoding>::kToLevels + kRounder) - kRounder; };
    store(pixel, convert(0, level(color.red)), convert(1, level(color.green)), convert(2, level(color.blue)));
  }

  template <Coding kCoding, class Filter>
  void filter(const Source& source, Element* pixel, int x, int first, int end) const {
    const Placement& placement = source.placement;
    const Filter across(placement.x, x - placement.x.offset);
    const auto read_row = [&](int y) {
      return across.blend([&](int at) { return Pixels<kCoding>{source}.at(at, y); });
    };
    for (int top = first; top < end; top += Filter::kRowsTogether) {
      // Past the end, the last row is read again, which is cheaper than a branch.
      const auto filter_at = [&](int i) {
        return Filter(placement.y, (top + i < end ? top + i : end - 1) - placement.y.offset);
      };
      Color colors[Filter::kRowsTogether] = {};
      blend_rows<Filter>(filter_at, read_row, colors);
#pragma unroll
      for (int i = 0; i < Filter::kRowsTogether; ++i, pixel += strides.row) {
        if (top + i < end) store<kCoding>(pixel, colors[i]);
      }
    }
  }

  template <Coding kCoding>
  void sample(const Source& source, Element* column, int x, int first, int end) const {
    Element* pixel = column + first * strides.row;
    if constexpr (kAntialias) {
      filter<kCoding, Triangle>(source, pixel, x, first, end);
    } else if (Exact::suits(source.placement.x) && Exact::suits(source.placement.y)) {
      filter<kCoding, Exact>(source, pixel, x, first, end);
    } else {
      filter<kCoding, Bilinear>(source, pixel, x, first, end);
    }
  }

  void operator()(unsigned position, unsigned band, unsigned picture) const {
    const Source source = batch.at(picture);
    const Placement& placement = source.placement;
    const auto clamp = [](int value, int low, int high) { return value < low ? low : (value > high ? high : value); };
    const int x = static_cast<int>(position);
    const int top = static_cast<int>(band) * rows;
    const int bottom = clamp(top + rows, 0, batch.target.height);
    const bool is_inside =
        !placement.is_empty() && x >= placement.x.offset && x < placement.x.offset + placement.x.scaled;
    const int first = is_inside ? clamp(placement.y.offset, top, bottom) : bottom;
    const int end = is_inside ? clamp(placement.y.offset + placement.y.scaled, top, bottom) : bottom;
    Element* column = to + picture * strides.picture + x * strides.column;
    fill(column, top, first);
    fill(column, end, bottom);
    if (first == end) return;
    switch (source.coding) {
      case Coding::rgb:
        return sample<Coding::rgb>(source, column, x, first, end);
      case Coding::yuv:
        return sample<Coding::yuv>(source, column, x, first, end);
      case Coding::yuv10:
        return sample<Coding::yuv10>(source, column, x, first, end);
    }
  }
};

}  // namespace zerobind::frames

// With any more, registers spill.
template <class Element, bool kAntialias, bool kGrey>
inline constexpr unsigned zerobind::kBlocksAtOnce<zerobind::frames::Sample<Element, kAntialias, kGrey>> =
    kAntialias ? 7 : 6;
