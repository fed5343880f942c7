#include "fuse/plan/host.hpp"

#include <cstring>

namespace zerobind::fuse {
namespace {

// Only the member that suits the term's type is meant.
struct Number {
  Number() = default;
  explicit Number(float value) : real(value) {}
  explicit Number(Offset value) : real(static_cast<float>(value)), integer(value) {}
  explicit Number(bool value) : Number(Offset{value}) {}

  float real = 0;
  Offset integer = 0;
};

Number convert(Number number, ElementType from, ElementType to) {
  return with_stored_type(to, [&]<class Stored>(Stored*) {
    return Number(widen(is_real(from) ? narrow<Stored>(number.real) : narrow<Stored>(number.integer)));
  });
}

Number read(const Array& array, std::int64_t offset) {
  return with_stored_type(array.type, [&]<class Stored>(Stored*) {
    return Number(widen(reinterpret_cast<const Stored*>(array.buffer->host_bytes.data())[offset]));
  });
}

void write(const Array& array, std::int64_t offset, Number number) {
  with_stored_type(array.type, [&]<class Stored>(Stored*) {
    reinterpret_cast<Stored*>(array.buffer->host_bytes.data())[offset] =
        is_real(array.type) ? narrow<Stored>(number.real) : narrow<Stored>(number.integer);
  });
}

std::int64_t picked_offset(const Array& array, Offset index) {
  if (index < -array.pick_limit || index >= array.pick_limit) {
    fail(Fault::input, "index ", index, " is out of range for a size of ", array.pick_limit);
  }
  return (index < 0 ? index + array.pick_limit : index) * array.pick_stride;
}

Number apply(Function function, bool to_reals, Number a, Number b, Number c) {
  if (function == Function::divide && !to_reals) {
    if (b.integer == 0) fail(Fault::input, "an integer is divided by zero");
    if (b.integer == -1) return Number(-a.integer);
  }
#define ZB_EITHER(name, result)                                       \
  case Function::name:                                                \
    return to_reals ? Number(functions::name(a.real, b.real, c.real)) \
                    : Number(functions::name(a.integer, b.integer, c.integer));
#define ZB_REAL(name, result) \
  case Function::name:        \
    return Number(functions::name(a.real, b.real, c.real));
  switch (function) {
    ZB_FUNCTIONS_OF_ANY_NUMBER(ZB_EITHER)
    ZB_FUNCTIONS_OF_REALS(ZB_REAL)
    default:
      fail(Fault::other, "the host cannot reduce");
  }
}

// Calls `visit` with each position of the shape, in row-major order.
template <class Visit>
void for_each_position(const Dims& shape, Visit visit) {
  Dims position = shape;
  std::fill_n(position.data(), position.size(), 0);
  const auto offset_in = [&](const Array& array) {
    std::int64_t offset = array.offset;
    for (std::size_t axis = 0; axis < position.size(); ++axis) offset += position[axis] * array.strides[axis];
    return offset;
  };
  for (std::int64_t left = shape.product(); left > 0; --left) {
    visit(offset_in);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++position[axis] < shape[axis]) break;
      position[axis] = 0;
    }
  }
}

}  // namespace

Value host_value(ElementType type, const Dims& shape, std::span<const std::byte> bytes) {
  auto buffer = std::make_shared<Buffer>(Buffer::Kind::host, static_cast<std::size_t>(shape.product()) * size_of(type));
  buffer->host_bytes.assign(bytes.begin(), bytes.end());
  buffer->host_bytes.resize(buffer->bytes);
  return Value::of({std::move(buffer), type, 0, strides_in_order(shape, natural_order(shape.size()))}, shape);
}

Value host_integers(const Dims& shape, std::span<const std::int64_t> values, ElementType type) {
  Value made = host_value(type, shape, {});
  for (std::int64_t at = 0; const std::int64_t value : values) write(made.arrays[0], at++, Number(Offset{value}));
  return made;
}

Value host_number(ElementType type, float number) {
  Value made = host_value(is_real(type) ? ElementType::float32 : type, {}, {});
  write(made.arrays[0], 0, convert(Number(number), ElementType::float32, made.type()));
  made.terms[0].type = type;
  return made;
}

Size first_number(const Array& array) {
  const Number number = read(array, array.offset);
  return is_real(array.type) ? with_bits_of<unsigned>(number.real) : static_cast<Size>(number.integer);
}

std::vector<std::int64_t> integers_in(const Value& value) {
  const Array& array = value.arrays[0];
  std::vector<std::int64_t> integers;
  for_each_position(value.shape,
                    [&](const auto& offset_in) { integers.push_back(read(array, offset_in(array)).integer); });
  return integers;
}

float real_in(const Value& value) {
  if (value.shape.product() != 1) fail(Fault::input, "expected one number, got shape ", value.shape);
  return read(value.arrays[0], value.arrays[0].offset).real;
}

void evaluate_on_host(const Array* to, const Value& value) {
  std::vector<Number> numbers(value.terms.size());
  for_each_position(value.shape, [&](const auto& offset_in) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const Term& term = value.terms[i];
      const auto place = [&](std::size_t which) { return static_cast<std::size_t>(std::max(term.operands[which], 0)); };
      const Number first = numbers[place(0)];
      if (term.array >= 0) {
        const Array& array = value.arrays[static_cast<std::size_t>(term.array)];
        const std::int64_t offset =
            offset_in(array) + (term.function == Function::load ? 0 : picked_offset(array, first.integer));
        if (term.function == Function::put) write(array, offset, numbers[place(1)]);
        numbers[i] = read(array, offset);
      } else if (term.function == Function::cast) {
        numbers[i] = convert(first, value.terms[place(0)].type, term.type);
      } else {
        const bool of_reals = is_real(value.terms[place(term.function == Function::choose ? 1 : 0)].type);
        numbers[i] = apply(term.function, of_reals, first, numbers[place(1)], numbers[place(2)]);
        if (!is_real(term.type)) numbers[i] = convert(numbers[i], term.type, term.type);
      }
    }
    if (to != nullptr) write(*to, offset_in(*to), numbers.back());
  });
}

}  // namespace zerobind::fuse
