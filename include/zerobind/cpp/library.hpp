#pragma once

#include <zerobind/zerobind.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace zb {

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
struct InputError : Error {
  using Error::Error;
};
struct ModelError : Error {
  using Error::Error;
};
struct SetupError : Error {
  using Error::Error;
};
struct OutOfMemoryError : Error {
  using Error::Error;
};

// Throws the error of a C function that has just failed.
inline void check(zb_status status) {
  switch (status) {
    case ZB_OK:
      return;
    case ZB_INPUT_ERROR:
      throw InputError(zb_last_error());
    case ZB_MODEL_ERROR:
      throw ModelError(zb_last_error());
    case ZB_SETUP_ERROR:
      throw SetupError(zb_last_error());
    case ZB_OUT_OF_MEMORY:
      throw OutOfMemoryError(zb_last_error());
    default:
      throw Error(zb_last_error());
  }
}

// A parameter that takes a braced list, or anything that a span takes.
template <class Item>
struct List : std::span<const Item> {
  using std::span<const Item>::span;
  List(std::span<const Item> items) : std::span<const Item>(items) {}
  List(std::initializer_list<Item> items) : std::span<const Item>(items.begin(), items.size()) {}
};

namespace detail {

template <auto kRelease>
struct Release {
  void operator()(auto* handle) const { kRelease(handle); }
};
template <class Object, auto kRelease>
using Handle = std::unique_ptr<Object, Release<kRelease>>;

// For a C function whose last parameter is its result.
template <class Result, class Function, class... Arguments>
Result get(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

// An object that has been moved from has no handle.
template <class Info>
const Info& alive(const Info* info) {
  if (info == nullptr) throw InputError("this object is empty");
  return *info;
}

inline zb_owner share(std::shared_ptr<const void> owner) {
  using Shared = std::shared_ptr<const void>;
  return {new Shared(std::move(owner)), [](void* kept) { delete static_cast<Shared*>(kept); }};
}

}  // namespace detail

// "cpu", "cuda" or "cuda:N".
inline DLDevice device(const char* name) { return detail::get<DLDevice>(zb_device_from_name, name); }

// By NumPy's name, such as "float16".
inline DLDataType type(const char* name) { return detail::get<DLDataType>(zb_type_from_name, name); }

// Specialise it for a type of your own, such as __half.
template <class Element>
inline constexpr DLDataType type_of = [] {
  static_assert(std::is_arithmetic_v<Element>, "specialise zb::type_of for this type");
  const DLDataTypeCode integer = std::is_signed_v<Element> ? kDLInt : kDLUInt;
  const DLDataTypeCode number = std::is_floating_point_v<Element> ? kDLFloat : integer;
  return DLDataType{static_cast<uint8_t>(std::is_same_v<Element, bool> ? kDLBool : number), sizeof(Element) * 8, 1};
}();

struct Finding {
  std::string topic;
  std::string text;
  std::string fix;  // empty if nothing is wrong
};

// Examines the driver, the GPUs, ONNX Runtime and CUDA's libraries.
inline std::vector<Finding> diagnose() {
  const zb_finding* first = nullptr;
  const auto count = detail::get<size_t>(zb_diagnose, &first);
  std::vector<Finding> findings;
  for (const auto& [topic, text, fix] : std::span(first, count))
    findings.push_back({topic, text, fix != nullptr ? fix : ""});
  return findings;
}

}  // namespace zb
