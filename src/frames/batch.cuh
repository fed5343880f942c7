// Where each picture of a batch comes from, and where it lands in the target.
#pragma once

#include "device/numbers.cuh"

namespace zerobind::frames {

enum class Fit : unsigned char { stretch, letterbox, cover };

struct Target {
  int width;
  int height;
  Fit fit;
};

// One axis: `size` pixels of the frame from `start` on become `scaled` pixels of the target from `offset` on.
struct Span {
  int start;
  int size;
  int scaled;
  int offset;
  // size / scaled, in two parts, because one float is too coarse far from the origin.
  float step;
  float step_rest;

  // Of the middle of the scaled pixel, where the first source pixel's middle is 0.
  float source_position(int scaled_pixel) const {
    const float middle = static_cast<float>(scaled_pixel) + 0.5F;
    return fmaf(middle, step, fmaf(middle, step_rest, -0.5F));
  }
};

struct Placement {
  Span x;
  Span y;

  bool is_empty() const { return x.size <= 0 || y.size <= 0; }

  // Sets all but the starts and sizes. Letterboxing rounds as Ultralytics does, and covering as torchvision.
  void fit_into(Target target) {
    if (is_empty()) return;
    x.scaled = target.width;
    y.scaled = target.height;
    x.offset = y.offset = 0;
    if (target.fit != Fit::stretch) {
      const bool is_wider = x.size * target.height > y.size * target.width;
      if (is_wider == (target.fit == Fit::letterbox)) {
        follow(y, x, target.fit);
      } else {
        follow(x, y, target.fit);
      }
    }
    set_step(x);
    set_step(y);
  }

 private:
  static void follow(Span& free, const Span& fitted, Fit fit) {
    const int room = free.scaled;
    const int product = free.size * fitted.scaled;
    free.scaled = product / fitted.size;
    if (fit == Fit::cover) {
      const int excess = free.scaled - room;
      free.offset = -(excess / 2 + (excess % 4 == 3 ? 1 : 0));
      return;
    }
    const int twice_rest = 2 * (product % fitted.size);
    // Python's rounding error decides a tie. Doubles are slow on most GPUs, so they are used only then.
    if (twice_rest == fitted.size)
      free.scaled = static_cast<int>(rint(free.size * (1.0 * fitted.scaled / fitted.size)));
    if (twice_rest > fitted.size || free.scaled == 0) ++free.scaled;
    free.offset = (room - free.scaled) / 2;
  }

  static void set_step(Span& span) {
    const auto scaled = static_cast<float>(span.scaled);
    span.step = static_cast<float>(span.size) / scaled;
    span.step_rest = fmaf(-span.step, scaled, static_cast<float>(span.size)) / scaled;
  }
};

// From Y, U and V as they are stored to R, G and B in 0 to 1.
struct ColorMatrix {
  float luma_scale, luma_offset;
  float red_by_v, green_by_u, green_by_v, blue_by_u;
};

enum class Coding : int { rgb, yuv, yuv10 };

struct Source {
  // R, G and B, or Y, U and V at half the size. Strides count bytes.
  const unsigned char* channels[3];
  int pitches[3];
  int steps[3];
  Coding coding;
  ColorMatrix matrix;
  Placement placement;
};

struct Batch {
  static constexpr unsigned kCarried = 16;

  Target target;
  // If set, x1, y1, x2 and y2 of each picture within the first source.
  Numbers regions;
  // More sources than a launch can carry; else null.
  const Source* table;
  Source carried[kCarried];

  // Rounds to whole pixels, and clamps. NaN counts as 0.
  static void narrow(Span& span, float first, float last) {
    const auto clamp = [&](float edge) {
      return static_cast<int>(fminf(fmaxf(rintf(edge), 0), static_cast<float>(span.size)));
    };
    const int start = clamp(first);
    span.size = clamp(last) - start;
    span.start += start;
  }

  Source at(unsigned index) const {
    if (table != nullptr) return table[index];
    Source source = carried[regions.data != nullptr ? 0 : index];
    if (regions.data == nullptr) return source;
    const Size box = Size{index} * 4;
    narrow(source.placement.x, regions.at<float>(box), regions.at<float>(box + 2));
    narrow(source.placement.y, regions.at<float>(box + 1), regions.at<float>(box + 3));
    source.placement.fit_into(target);
    return source;
  }
};

// From the target's pixels back to the frame's. Its extent is (coordinates, pictures), with x and y in turn.
template <class Element>
struct MapToSource {
  static constexpr const char* kFile = "frames/batch.cuh";

  Extent extent;
  Numbers from;
  Element* to;
  Batch batch;

  void operator()(unsigned coordinate, unsigned picture, unsigned /*z*/) const {
    const Placement placement = batch.at(picture).placement;
    const Span& span = coordinate % 2 == 0 ? placement.x : placement.y;
    // A frame that is a crop counts from its own corner.
    const Placement& frame = batch.carried[0].placement;
    const int corner = batch.regions.data == nullptr ? span.start : (coordinate % 2 == 0 ? frame.x : frame.y).start;
    const Size at = Size{picture} * extent.x + coordinate;
    const double inside = placement.is_empty() ? 0 : (from.at<double>(at) - span.offset) * span.size / span.scaled;
    const double clamped = inside < 0 || placement.is_empty() ? 0 : (inside > span.size ? span.size : inside);
    to[at] = static_cast<Element>(clamped + (span.start - corner));
  }
};

}  // namespace zerobind::frames
