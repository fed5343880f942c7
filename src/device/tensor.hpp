#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "device/device.hpp"

namespace zerobind {

// Memory that knows which queued work uses it, and is released only after that work. Thread-safe.
class Storage {
 public:
  // Ready for work on `stream`.
  Storage(Device& device, std::size_t bytes, Stream stream);
  // Ready for any stream.
  Storage(Device& device, std::size_t bytes);
  // Someone else's memory, which they write on `home`, if they named a stream.
  Storage(Device& device, Owner owner, std::optional<void*> home);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Device& device() const { return device_; }
  std::byte* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  bool is_foreign() const { return data_ == nullptr; }
  std::optional<void*> home() const { return home_; }

  void before_read(Stream stream);
  void before_write(Stream stream);
  void after_read(const Mark& mark);
  void after_write(const Mark& mark);
  bool is_idle();
  void wait_until_idle();

 private:
  Device& device_;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
  Owner owner_;
  std::optional<void*> home_;
  std::mutex mutex_;
  Mark written_;
  Usage usage_;
};

// An array that keeps its memory alive. With no storage it only borrows, for the length of a call.
struct Tensor {
  View view;
  std::shared_ptr<Storage> storage;
  bool read_only = false;
  // The address came from a caller as a number, so nothing shows yet that it is where the view says.
  bool unchecked = false;
  bool pinned = false;

  static Tensor empty_pinned(DeviceId gpu, ElementType type, const Dims& shape);

  void check() const {
    if (unchecked) check_address(view);
  }
  void check_writable() const;
};

}  // namespace zerobind
