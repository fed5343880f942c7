#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/view.hpp"
#include "device/retirement.hpp"
#include "device/stream.hpp"

namespace zerobind {

struct Segment {
  std::byte* to;
  const std::byte* from;
  std::size_t bytes;
};

// The CPU or one GPU. Work is queued on a stream; only functions that say so make the host wait.
// Every function but id() must be called inside a DeviceScope. Devices live until the process ends.
class Device {
 public:
  // Opens the device on first use.
  static Device& get(DeviceId id);
  static std::vector<Device*> open_gpus();

  explicit Device(DeviceId id) : id_(id) {}
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  DeviceId id() const { return id_; }
  Retirement& retirement() { return retirement_; }
  virtual std::string name() const = 0;
  // What an array's address must be a multiple of for ORT to use it in place.
  virtual std::size_t alignment(ElementType type) const = 0;

  virtual Stream stream(void* handle) = 0;
  // A stream with nothing to wait for, to allocate and free memory that no queued work touches.
  virtual Stream idle_stream() = 0;
  // The present end of the stream's work. On the legacy stream this costs nothing: the mark is placed when it is
  // first needed, which is safe but late. pin() places it at once.
  virtual Mark mark(Stream stream) = 0;
  virtual void pin(Mark& mark) = 0;
  virtual void order_after(Stream stream, Mark& mark) = 0;
  virtual bool has_passed(Mark& mark) = 0;
  virtual void wait_for(Mark& mark) = 0;
  virtual void wait_for(Stream stream) = 0;
  void order_after(Stream later, Stream earlier);

  virtual std::byte* allocate(std::size_t bytes, Stream stream) = 0;
  virtual void free(std::byte* memory, Stream stream) = 0;
  // Memory that any stream may use at once.
  std::byte* allocate_now(std::size_t bytes);
  virtual void trim() = 0;

  virtual void copy(const View& to, const View& from, Stream stream) = 0;
  virtual void copy(std::span<const Segment> segments, Stream stream) = 0;
  // The host's bytes have been read on return. True if the host had to wait for staging memory.
  virtual bool upload(Segment segment, Stream stream) = 0;
  // To or from the host, with no staging. It is done once the host has waited for the stream.
  virtual void transfer(Segment segment, Stream stream) = 0;
  virtual void fill(std::byte* memory, std::size_t bytes, unsigned char value, Stream stream) = 0;

  struct ThreadState {
    void* context = nullptr;
    int capture_mode = 0;
  };
  virtual ThreadState enter() = 0;
  virtual void leave(ThreadState previous) noexcept = 0;

 private:
  DeviceId id_;
  Retirement retirement_{*this};
};

// Makes the device current for this thread, and puts back what the caller had.
class DeviceScope {
 public:
  explicit DeviceScope(Device& device) : device_(device), previous_(device.enter()) {}
  ~DeviceScope() { device_.leave(previous_); }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  Device& device_;
  Device::ThreadState previous_;
};

// False if ZEROBIND_NO_POOLING is set, so that a memory checker sees each array's true bounds.
bool pools_memory();
// For work that cannot be part of a caller's graph.
void refuse_capture(Stream stream, std::string_view reason);
// Refuses a view that is neither on the device nor on the host.
void check_device(const View& view, DeviceId device);
// Refuses a view whose memory is not on the device that it names, or that runs past its allocation.
void check_address(const View& view);

}  // namespace zerobind
