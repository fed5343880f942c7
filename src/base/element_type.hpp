#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

namespace zerobind {

// The values are ONNX's.
enum class ElementType : std::uint8_t {
  float32 = 1,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  boolean = 9,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
};

struct ElementTraits {
  ElementType type;
  const char* name;  // as NumPy, ml_dtypes and torch spell it
  const char* onnx_name;
  DLDataType dlpack;
};

const ElementTraits& traits(ElementType type);
inline std::size_t size_of(ElementType type) { return traits(type).dlpack.bits / 8U; }

std::optional<ElementType> element_type_from_onnx(int code);
ElementType element_type_from_dlpack(DLDataType type);
ElementType element_type_from_name(std::string_view name);

// The value of a float16, bfloat16, float32 or float64 element; nothing for other types.
std::optional<double> read_real(ElementType type, const void* element);

// The bytes of the number 1, for any type of at most 8 bytes but float8 and complex.
std::uint64_t bits_of_one(ElementType type);

std::ostream& operator<<(std::ostream& out, ElementType type);

}  // namespace zerobind
