#include "device/cuda/copy_arguments.cuh"
#include "device/portable.cuh"

using namespace zerobind;

Size first_index() { return Size{blockIdx.x} * blockDim.x + threadIdx.x; }
Size index_step() { return Size{gridDim.x} * blockDim.x; }

template <class Unit>
void copy_units(const DenseCopy& copy) {
  const Size units = copy.bytes / sizeof(Unit);
  for (Size i = first_index(); i < units; i += index_step()) {
    reinterpret_cast<Unit*>(copy.ends.to)[i] = reinterpret_cast<const Unit*>(copy.ends.from)[i];
  }
  const Size tail = units * sizeof(Unit) + first_index();
  if (tail < copy.bytes) copy.ends.to[tail] = copy.ends.from[tail];
}

void copy_bytes(const DenseCopy& copy) {
  const Size addresses = reinterpret_cast<Size>(copy.ends.to) | reinterpret_cast<Size>(copy.ends.from);
  if (addresses % 16 == 0) {
    copy_units<uint4>(copy);
  } else if (addresses % 4 == 0) {
    copy_units<unsigned>(copy);
  } else {
    copy_units<char>(copy);
  }
}

extern "C" __global__ void zerobind_copy(const __grid_constant__ DenseCopy copy) { copy_bytes(copy); }

extern "C" __global__ void zerobind_copy_batch(const __grid_constant__ BatchCopy batch) {
  copy_bytes(batch.copies[blockIdx.y]);
}

template <class Index>
void copy_strided_unit(const StridedCopy& copy, Index rest) {
  char* to = copy.ends.to;
  const char* from = copy.ends.from;
  for (unsigned axis = 0; axis < copy.rank; ++axis) {
    const Index size = copy.axes[axis].size;
    const Index outer = axis + 1 < copy.rank ? rest / size : 0;
    const long long position = rest - outer * size;
    to += position * copy.axes[axis].to_stride;
    from += position * copy.axes[axis].from_stride;
    rest = outer;
  }
  const auto move = [&]<class Unit>(Unit) { *reinterpret_cast<Unit*>(to) = *reinterpret_cast<const Unit*>(from); };
  switch (copy.unit) {
    case 16:
      return move(uint4{});
    case 8:
      return move(uint2{});
    case 4:
      return move(int{});
    case 2:
      return move(short{});
    default:
      return move(char{});
  }
}

extern "C" __global__ void zerobind_copy_strided(const __grid_constant__ StridedCopy copy) {
  for (Size i = first_index(); i < copy.count; i += index_step()) {
    // 64-bit division is several times slower.
    if (copy.count >> 32 == 0) {
      copy_strided_unit<unsigned>(copy, i);
    } else {
      copy_strided_unit<Size>(copy, i);
    }
  }
}

extern "C" __global__ void zerobind_compare(const __grid_constant__ Comparison comparison) {
  for (Size i = first_index(); i < comparison.bytes; i += index_step()) {
    if (comparison.first[i] != comparison.second[i]) *comparison.differs = 1;
  }
}
