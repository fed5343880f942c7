// A tensor that has not been computed yet: an expression over arrays. Views only change the arrays' strides.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "base/view.hpp"
#include "fuse/kernels/functions.cuh"
#include "fuse/plan/axes.hpp"

namespace zerobind::fuse {

class Deferred;

struct Buffer {
  enum class Kind : std::uint8_t { scratch, input, output, host };

  Kind kind = Kind::scratch;
  std::size_t bytes = 0;
  std::size_t port = 0;
  bool is_weight = false;
  std::vector<std::byte> host_bytes = {};
  // The work that fills it, while that may still be merged with what reads it.
  std::shared_ptr<Deferred> deferred = nullptr;

  // Set by the schedule, in steps.
  int last_write = -1;
  int first_use = -1;
  int last_use = -1;
  std::size_t scratch_offset = 0;
};

// Offsets and strides count elements. An axis of size 1 has stride 0.
struct Array {
  std::shared_ptr<Buffer> buffer;
  ElementType type;
  std::int64_t offset = 0;
  Dims strides;
  // For one that is indexed by values too.
  std::int64_t pick_stride = 0;
  std::int64_t pick_limit = -1;

  bool is_on_host() const { return buffer->kind == Buffer::Kind::host; }
  std::int64_t byte_offset() const { return offset * static_cast<std::int64_t>(size_of(type)); }
  friend bool operator==(const Array&, const Array&) = default;
};

#define ZB_LIST(name, result) name,
enum class Function : std::uint8_t {
  ZB_FUNCTIONS_OF_ANY_NUMBER(ZB_LIST) ZB_FUNCTIONS_OF_REALS(ZB_LIST) cast,
  load,
  pick,  // (index)
  put,   // (index, value)
  // Over the last axis.
  sum,
  maximum
};
#undef ZB_LIST

inline constexpr std::size_t kMostOperands = 3;

struct Term {
  Function function;
  ElementType type;
  std::array<int, kMostOperands> operands{-1, -1, -1};  // earlier terms
  int array = -1;

  bool is_reduction() const { return function >= Function::sum; }
  friend auto operator<=>(const Term&, const Term&) = default;
};

struct Value {
  Dims shape;
  std::vector<Array> arrays;
  std::vector<Term> terms;  // the last is the result
  // With reductions: the length of the rows that they, and the arrays, run over. The last size is that, or 1.
  std::optional<std::int64_t> row_length = std::nullopt;

  static Value of(Array array, const Dims& shape);

  ElementType type() const { return terms.back().type; }
  std::size_t rank() const { return shape.size(); }
  bool is_array() const { return terms.size() == 1; }
  bool is_on_host() const { return std::ranges::all_of(arrays, &Array::is_on_host); }
  bool has_deferred_work() const;
  // Element-wise, so that it can be viewed in any way.
  bool is_simple() const { return !row_length && !has_deferred_work(); }
  bool reads(const Buffer& buffer) const;
  bool has_one_value_in_each_row() const { return row_length && shape[rank() - 1] != *row_length; }
  // What its arrays lie over.
  Dims space() const;
  // Adds the other's terms, once each and broadcast to this shape, and returns where its result is.
  int absorb(const Value& other);
};

bool is_real(ElementType type);
// Calls `use` with a null pointer to the C++ type that holds such elements.
template <class Use>
auto with_stored_type(ElementType type, Use use) {
  using enum ElementType;
  switch (type) {
    case float32:
      return use(static_cast<float*>(nullptr));
    case float16:
      return use(static_cast<Half*>(nullptr));
    case bfloat16:
      return use(static_cast<BFloat16*>(nullptr));
    case int64:
      return use(static_cast<Offset*>(nullptr));
    case int32:
      return use(static_cast<int*>(nullptr));
    case uint8:
      return use(static_cast<unsigned char*>(nullptr));
    case boolean:
      return use(static_cast<bool*>(nullptr));
    default:
      fail(Fault::other, "a fused region cannot hold ", type);
  }
}
bool can_hold(ElementType type);

// Whether it is all of its buffer, in row-major order.
bool is_whole(const Array& array, const Dims& shape);

// Only a 16-bit value changes.
void round_as_stored(Value& value);

// A value with reductions must keep its last axis as it is.
Value transposed(Value value, const Dims& order);
Value sliced(Value value, std::size_t axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);
Value broadcast(Value value, const Dims& shape);
std::optional<Value> reshaped_in_place(Value value, const Dims& shape);

}  // namespace zerobind::fuse
