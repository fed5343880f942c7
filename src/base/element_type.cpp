#include "base/element_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace zerobind {
namespace {

using enum ElementType;

constexpr auto kTraits = std::to_array<ElementTraits>({
    {float32, "float32", "float", {kDLFloat, 32, 1}},
    {uint8, "uint8", "uint8", {kDLUInt, 8, 1}},
    {int8, "int8", "int8", {kDLInt, 8, 1}},
    {uint16, "uint16", "uint16", {kDLUInt, 16, 1}},
    {int16, "int16", "int16", {kDLInt, 16, 1}},
    {int32, "int32", "int32", {kDLInt, 32, 1}},
    {int64, "int64", "int64", {kDLInt, 64, 1}},
    {boolean, "bool", "bool", {kDLBool, 8, 1}},
    {float16, "float16", "float16", {kDLFloat, 16, 1}},
    {float64, "float64", "double", {kDLFloat, 64, 1}},
    {uint32, "uint32", "uint32", {kDLUInt, 32, 1}},
    {uint64, "uint64", "uint64", {kDLUInt, 64, 1}},
    {complex64, "complex64", "complex64", {kDLComplex, 64, 1}},
    {complex128, "complex128", "complex128", {kDLComplex, 128, 1}},
    {bfloat16, "bfloat16", "bfloat16", {kDLBfloat, 16, 1}},
    {float8_e4m3fn, "float8_e4m3fn", "float8e4m3fn", {kDLFloat8_e4m3fn, 8, 1}},
    {float8_e4m3fnuz, "float8_e4m3fnuz", "float8e4m3fnuz", {kDLFloat8_e4m3fnuz, 8, 1}},
    {float8_e5m2, "float8_e5m2", "float8e5m2", {kDLFloat8_e5m2, 8, 1}},
    {float8_e5m2fnuz, "float8_e5m2fnuz", "float8e5m2fnuz", {kDLFloat8_e5m2fnuz, 8, 1}},
});

template <class Predicate>
std::optional<ElementType> find(Predicate matches) {
  const auto* found = std::ranges::find_if(kTraits, matches);
  return found == kTraits.end() ? std::nullopt : std::optional(found->type);
}

template <class Value>
Value load(const void* element) {
  Value value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

}  // namespace

const ElementTraits& traits(ElementType type) {
  // ONNX's code 8 is the string type, which has no row.
  return kTraits[static_cast<std::size_t>(type) - (type < boolean ? 1 : 2)];
}

std::optional<ElementType> element_type_from_onnx(int code) {
  return find([&](const ElementTraits& row) { return static_cast<int>(row.type) == code; });
}

ElementType element_type_from_dlpack(DLDataType type) {
  const auto found = find([&](const ElementTraits& row) {
    return row.dlpack.code == type.code && row.dlpack.bits == type.bits && type.lanes == 1;
  });
  if (!found) {
    fail(Fault::input, "the element type with DLPack code ", +type.code, ", ", +type.bits, " bits and ", type.lanes,
         " lanes is not supported");
  }
  return *found;
}

ElementType element_type_from_name(std::string_view name) {
  const auto found = find([&](const ElementTraits& row) {
    return name.starts_with("tensor(") ? name == text("tensor(", row.onnx_name, ")") : row.name == name;
  });
  if (!found) fail(Fault::input, "the element type ", name, " is not supported");
  return *found;
}

std::optional<double> read_real(ElementType type, const void* element) {
  switch (type) {
    case float16:
      return static_cast<double>(load<_Float16>(element));
    case bfloat16:
      return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(element)} << 16U);
    case float32:
      return load<float>(element);
    case float64:
      return load<double>(element);
    default:
      return std::nullopt;
  }
}

std::uint64_t bits_of_one(ElementType type) {
  switch (type) {
    case float16:
      return std::bit_cast<std::uint16_t>(_Float16{1});
    case bfloat16:
      return std::bit_cast<std::uint32_t>(1.0F) >> 16U;
    case float32:
      return std::bit_cast<std::uint32_t>(1.0F);
    case float64:
      return std::bit_cast<std::uint64_t>(1.0);
    default:
      return 1;
  }
}

std::ostream& operator<<(std::ostream& out, ElementType type) { return out << traits(type).name; }

}  // namespace zerobind
