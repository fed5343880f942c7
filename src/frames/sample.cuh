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

// One row of a source. Colours are in 0 to 1 for YUV, and in 0 to 255 for RGB.
template <Coding kCoding>
class Row {
 public:
  static constexpr float kToLevels = kCoding == Coding::rgb ? 1 : 255;

  Row(const Source& source, int y) : source_(source) {
    for (int channel = 0; channel < 3; ++channel) {
      starts_[channel] =
          source.channels[channel] + Offset{reduce(source.placement.y.start + y, channel)} * source.pitches[channel];
    }
  }

  // Chroma is repeated, and luma below black is black, as in OpenCV.
  Color operator[](int x) const {
    x += source_.placement.x.start;
    if constexpr (kCoding == Coding::rgb) return {read(0, x), read(1, x), read(2, x)};
    const ColorMatrix& matrix = source_.matrix;
    const float luma = fmaxf(read(0, x) * matrix.luma_scale + matrix.luma_offset, 0);
    const float u = read(1, x) - matrix.chroma_middle;
    const float v = read(2, x) - matrix.chroma_middle;
    return {saturate(luma + matrix.red_by_v * v), saturate(luma + matrix.green_by_u * u + matrix.green_by_v * v),
            saturate(luma + matrix.blue_by_u * u)};
  }

 private:
  static int reduce(int position, int channel) {
    return kCoding != Coding::rgb && channel > 0 ? position >> 1 : position;
  }

  float read(int channel, int x) const {
    const unsigned char* sample = starts_[channel] + Offset{reduce(x, channel) * source_.steps[channel]};
    if constexpr (kCoding != Coding::yuv10) return load(sample);
    return static_cast<float>(load(reinterpret_cast<const unsigned short*>(sample)) >> 6);
  }

  // Read-only loads may be started ahead of earlier pixels' stores.
  template <class Sample>
  static Sample load(const Sample* sample) {
#ifdef __CUDACC_RTC__
    return __ldg(sample);
#else
    return *sample;
#endif
  }

  const Source& source_;
  const unsigned char* starts_[3];
};

// OpenCV's INTER_LINEAR: the two nearest pixels, with the edge repeated.
struct Bilinear {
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
  Color blend(Read read, bool skips_what_has_no_weight) const {
    if (skips_what_has_no_weight && share == 0) return read(first);
    Color sum{};
    sum.add(read(first), 1 - share);
    sum.add(read(second), share);
    return sum;
  }
};

// Pillow's bilinear filter: a triangle as wide as the reduction, cut to the picture.
struct Triangle {
  int first;
  int end;
  float middle;
  float slope;

  Triangle(const Span& span, int scaled_pixel) : middle(span.source_position(scaled_pixel)) {
    const float radius = fmaxf(span.step, 1);
    slope = 1 / radius;
    first = static_cast<int>(fmaxf(middle - radius + 1, 0));
    end = static_cast<int>(fminf(middle + radius + 1, static_cast<float>(span.size)));
  }

  template <class Read>
  Color blend(Read read, bool /*skips_what_has_no_weight*/) const {
    Color sum{};
    float total = 0;
    for (int at = first; at < end; ++at) {
      const float weight = saturate(1 - fabsf(static_cast<float>(at) - middle) * slope);
      sum.add(read(at), weight);
      total += weight;
    }
    Color mean{};
    mean.add(sum, 1 / total);
    return mean;
  }
};

enum class Channels : unsigned char { rgb, bgr, grey };

// From levels of 0 to 255 to what is stored. Arrays are in the order of the target's channels.
struct Finish {
  Channels channels;
  float fill[3];
  float gain[3];
  float bias[3];
};

struct Strides {
  Offset picture, channel, row, column;
};

constexpr int kRowsTogether = 4;

// Its extent is (columns, groups of rows, pictures).
template <class Element, class Filter>
struct Sample {
  static constexpr const char* kFile = "frames/sample.cuh";

  Extent extent;
  Element* to;
  Strides strides;
  Finish finish;
  Batch batch;

  void store(Element* pixel, int channel, float level) const {
    const float value = level * finish.gain[channel] + finish.bias[channel];
    if constexpr (sizeof(Element) == 1) {
      pixel[channel * strides.channel] = static_cast<Element>(rintf(saturate(value / 255) * 255));
    } else {
      pixel[channel * strides.channel] = Element(value);
    }
  }

  void store(Element* pixel, float first, float second, float third) const {
    store(pixel, 0, first);
    if (finish.channels == Channels::grey) return;
    store(pixel, 1, second);
    store(pixel, 2, third);
  }

  template <Coding kCoding>
  void sample_column(const Source& source, int x, int top, Element* pixel) const {
    const Placement& placement = source.placement;
    const auto lies_in = [](const Span& span, int at) { return at >= span.offset && at < span.offset + span.scaled; };
    const bool is_inside = !placement.is_empty() && lies_in(placement.x, x);
    const Filter across(placement.x, is_inside ? x - placement.x.offset : 0);
    // Models were trained on whole levels. Ten bits keep their precision.
    const auto level = [](float value) {
      value *= Row<kCoding>::kToLevels;
      return kCoding == Coding::yuv10 ? value : rintf(value);
    };
    for (int y = top; y < top + kRowsTogether && y < batch.target.height; ++y, pixel += strides.row) {
      if (!is_inside || !lies_in(placement.y, y)) {
        store(pixel, finish.fill[0], finish.fill[1], finish.fill[2]);
        continue;
      }
      const auto blend_row = [&](int source_y) {
        const Row<kCoding> row(source, source_y);
        return across.blend([&](int source_x) { return row[source_x]; }, false);
      };
      // A whole warp is on one row, so there a branch is cheap.
      Color color = Filter(placement.y, y - placement.y.offset).blend(blend_row, true);
      if (finish.channels == Channels::bgr) color = {color.blue, color.green, color.red};
      if (finish.channels == Channels::grey)
        color.red = 0.299F * color.red + 0.587F * color.green + 0.114F * color.blue;
      store(pixel, level(color.red), level(color.green), level(color.blue));
    }
  }

  void operator()(unsigned x, unsigned group, unsigned picture) const {
    const Source source = batch.at(picture);
    const int top = static_cast<int>(group) * kRowsTogether;
    Element* pixel = to + picture * strides.picture + top * strides.row + x * strides.column;
    switch (source.coding) {
      case Coding::rgb:
        return sample_column<Coding::rgb>(source, static_cast<int>(x), top, pixel);
      case Coding::yuv:
        return sample_column<Coding::yuv>(source, static_cast<int>(x), top, pixel);
      case Coding::yuv10:
        return sample_column<Coding::yuv10>(source, static_cast<int>(x), top, pixel);
    }
  }
};

}  // namespace zerobind::frames
