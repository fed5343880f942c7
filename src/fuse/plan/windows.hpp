// Operators that slide a window over pictures of [batch, channels, height, width]. Results have their channels last
// in memory, as tensor cores want them.
#pragma once

#include "fuse/kernels/arguments.cuh"
#include "fuse/plan/builder.hpp"

namespace zerobind::fuse {

inline Dims channels_last(std::size_t rank = 4) { return with(with({0}, part_of(natural_order(rank), 2, rank)), {1}); }

// A thread reads the whole of a window that it slides.
inline constexpr std::int64_t kLargestSlidingWindow = 64;

Value convolve(Builder& builder, Value& input, Value& weights, std::int64_t groups, const Window& window);

Value pool(Builder& builder, Value& input, Summary summary, const Window::Pair& size, const Window& window);
// For windows that lie edge to edge. The weights are [input channels, channels, height, width].
Value spread_pixels(Builder& builder, Value& input, Value& weights);

}  // namespace zerobind::fuse
