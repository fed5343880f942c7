// What every C function needs: errors as statuses, and checks on what C cannot promise.
#pragma once

#include <zerobind/zerobind.h>

#include <cstring>
#include <span>

#include "device/tensor.hpp"
#include "session/session.hpp"

struct zb_tensor {
  zb_tensor() = default;
  explicit zb_tensor(zerobind::Tensor held) { set(std::move(held)); }
  zb_tensor(const zb_tensor&) = delete;
  zb_tensor& operator=(const zb_tensor&) = delete;

  void set(zerobind::Tensor held) noexcept;

  zerobind::Tensor tensor;
  DLTensor array{};
};

namespace zerobind::capi {

// Call it only while handling an exception.
zb_status report_current_exception() noexcept;

template <class Body>
zb_status guarded(Body&& body) noexcept {
  try {
    body();
    return ZB_OK;
  } catch (...) {
    return report_current_exception();
  }
}

// If memory runs out, frees what is idle and tries once more. A failed `body` must have changed nothing.
template <class Body>
void making_room(Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.fault() != Fault::out_of_memory) throw;
  }
  free_idle_memory();
  body();
}

template <class Body>
zb_status guarded_making_room(Body&& body) noexcept {
  return guarded([&] { making_room(body); });
}

template <class Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) fail(Fault::input, name, " is NULL");
  return *pointer;
}

template <class Item>
std::span<Item> items(Item* first, std::size_t count, const char* name) {
  return count == 0 ? std::span<Item>() : std::span(&required(first, name), count);
}

// Fields that the caller's older header lacks are zero.
template <class Struct>
Struct read_sized(const Struct* given, const char* name) {
  const std::size_t size = required(given, name).size;
  if (size < sizeof size || size > sizeof(Struct)) {
    fail(Fault::input, name, ".size is ", size, ", but this library's struct has ", sizeof(Struct), " bytes");
  }
  Struct whole{};
  std::memcpy(&whole, given, size);
  return whole;
}

inline Owner adopt(zb_owner owner) { return owner.release != nullptr ? Owner(owner.context, owner.release) : nullptr; }

}  // namespace zerobind::capi
