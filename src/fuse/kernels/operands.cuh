// How a generated expression reaches its arrays. It derives from Operands, and adds:
//   Stored, Result                       the types of what it writes to array 0 and of what it computes
//   kReductions, kMaxima     how many sums or maxima over a row it needs, and a bit for each that is a maximum
//   Terms<kCount>            its values at kCount neighbouring elements
//   fetch<kPass>(at, terms)  starts the loads that a pass is the first to need
//   compute<kPass>(at, reduced, given, terms, out)   the operand of a reduction, or, for the last pass, the result
#pragma once

#include "fuse/kernels/arguments.cuh"
#include "fuse/kernels/functions.cuh"

namespace zerobind::fuse {

inline unsigned quotient(unsigned number, unsigned power_of_two) { return number >> (__ffs(power_of_two) - 1); }

inline void prefetch_line([[maybe_unused]] const char* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

template <class Stored>
struct alignas(sizeof(Stored) * kPack) Pack {
  Stored items[kPack];
};

// Elements past `count` become 0.
template <class Stored, class Number, unsigned kCount>
void load_elements(const char* first, Offset step, bool is_aligned, unsigned count, Number (&to)[kCount]) {
  if (kCount == kPack && is_aligned && count >= kPack) {
    const Pack<Stored> pack = *reinterpret_cast<const Pack<Stored>*>(first);
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) to[i] = widen(pack.items[i]);
    return;
  }
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i)
    to[i] = i < count ? widen(*reinterpret_cast<const Stored*>(first + i * step)) : 0;
}

template <unsigned kArrays, unsigned kNumbers>
struct Operands {
  // The start of a row in each array.
  struct Row {
    char* starts[kArrays];
  };

  // The elements of a row from `column` on, of which `count` exist.
  struct Place {
    const Row& row;
    unsigned column;
    unsigned count;
  };

  Space space;
  Access arrays[kArrays];
  Size numbers[kNumbers];

  Row row(unsigned index) const {
    Row found;
#pragma unroll
    for (unsigned i = 0; i < kArrays; ++i) found.starts[i] = arrays[i].data;
#pragma unroll 1
    for (unsigned axis = 0; axis < space.rank; ++axis) {
      const unsigned rest = axis + 1 < space.rank ? index / space.sizes[axis] : 0;
      const unsigned position = index - rest * space.sizes[axis];
#pragma unroll
      for (unsigned i = 0; i < kArrays; ++i) found.starts[i] += position * arrays[i].strides[axis];
      index = rest;
    }
    return found;
  }

  Row across(Row moved, unsigned count) const {
#pragma unroll
    for (unsigned i = 0; i < kArrays; ++i) moved.starts[i] += count * arrays[i].across;
    return moved;
  }

  Place place(const Row& in, unsigned column) const {
    return {in, column, column < space.length ? space.length - column : 0};
  }

  char* address(Place at, unsigned array, unsigned i = 0) const {
    return at.row.starts[array] + (at.column + i) * arrays[array].step;
  }

  // Unlike a load, this may come before earlier kernels have finished.
  void prefetch(Place at) const {
#pragma unroll
    for (unsigned i = 1; i < kArrays; ++i) {
      if (at.count > 0 && arrays[i].pick_limit < 0) prefetch_line(address(at, i));
    }
  }

  template <class Number>
  Number number(unsigned index) const {
    return with_bits_of<Number>(numbers[index]);
  }

  template <class Stored, class Number, unsigned kCount>
  void load(Place at, unsigned array, Number (&to)[kCount]) const {
    load_elements<Stored>(address(at, array), arrays[array].step, arrays[array].has_aligned_packs, at.count, to);
  }

  template <class Stored, class Number, unsigned kCount>
  void store(Place at, const Number (&from)[kCount]) const {
    if (kCount == kPack && arrays[0].has_aligned_packs && at.count >= kPack) {
      Pack<Stored> pack;
#pragma unroll
      for (unsigned i = 0; i < kCount; ++i) pack.items[i] = narrow<Stored>(from[i]);
      *reinterpret_cast<Pack<Stored>*>(address(at, 0)) = pack;
      return;
    }
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) {
      if (i < at.count) *reinterpret_cast<Stored*>(address(at, 0, i)) = narrow<Stored>(from[i]);
    }
  }

  // Null for an index that is out of range.
  template <class Stored>
  Stored* picked(Place at, unsigned array, unsigned i, Offset index) const {
    const Access& access = arrays[array];
    if (index < 0) index += access.pick_limit;
    if (i >= at.count || index < 0 || index >= access.pick_limit) return nullptr;
    return reinterpret_cast<Stored*>(address(at, array, i) + index * access.pick_stride);
  }

  template <class Stored>
  auto pick(Place at, unsigned array, unsigned i, Offset index) const {
    const Stored* element = picked<Stored>(at, array, i, index);
    return element != nullptr ? widen(*element) : 0;
  }

  template <class Stored, class Number>
  Number put(Place at, unsigned array, unsigned i, Offset index, Number value) const {
    if (Stored* element = picked<Stored>(at, array, i, index)) *element = narrow<Stored>(value);
    return value;
  }
};

// One pass, from nothing. The compiler drops what only the earlier ones need.
template <unsigned kPass, class Expression, class Place, class Number, unsigned kCount,
          class Terms = typename Expression::template Terms<kCount>>
void evaluate(const Expression& expression, Place at, const float* reduced, const float* given, Number (&out)[kCount],
              Terms&& terms = {}) {
  if constexpr (kPass > 0) {
    float unused[kCount];
    evaluate<kPass - 1>(expression, at, reduced, given, unused, terms);
  }
  expression.template fetch<kPass>(at, terms);
  expression.template compute<kPass>(at, reduced, given, terms, out);
}

template <unsigned kCount, class Expression, class Place>
void evaluate_and_store(const Expression& expression, Place at, const float* reduced, const float* given) {
  typename Expression::Result results[kCount];
  evaluate<Expression::kReductions>(expression, at, reduced, given, results);
  if constexpr (Expression::kStores) expression.template store<typename Expression::Stored>(at, results);
}

// The kernel may have started while earlier ones are still running. Until this, it touches no changing memory. The next
// may start at once too, since it waits for this one, which waits for those.
inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\ngriddepcontrol.wait;" ::: "memory");
#endif
}

// One launch runs several tasks of a kind.
template <class Task, unsigned kCapacity>
struct Tasks {
  Task tasks[kCapacity];

  void run() const {
    const Task& task = tasks[kCapacity > 1 ? blockIdx.y : 0];
    if (blockIdx.x < task.shape.blocks) task.run();
  }
};

}  // namespace zerobind::fuse
