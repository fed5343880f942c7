#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>

#include "device/stream.hpp"

namespace zerobind {

// Keeps someone else's memory alive until the last copy of it goes.
using Owner = std::shared_ptr<void>;

// Memory that the host is done with, kept until the GPU is too. Nothing here makes the host wait.
class Retirement {
 public:
  struct Item {
    Usage usage;
    std::byte* memory = nullptr;  // from Device::allocate
    Owner owner;
  };

  explicit Retirement(Device& device) : device_(device) {}

  void retire(Item item);
  // The same, with no call of CUDA and none of foreign code.
  void keep(Item&& item);
  // Releases what it can, in a few steps. Owners run foreign code, so the caller must hold no lock.
  void collect(Stream current) {
    if (waiting_count_.load(std::memory_order_relaxed) > 0) collect(current, kPatience);
  }
  void collect_all() { collect(kLegacyStream, waiting_count_); }

 private:
  static constexpr std::size_t kPatience = 2;

  void collect(Stream current, std::size_t patience);
  bool release(Item& item, Stream current);
  void keep_or_wait(Item& item);

  Device& device_;
  std::mutex mutex_;
  std::deque<Item> waiting_;
  std::atomic<std::size_t> waiting_count_ = 0;
};

}  // namespace zerobind
