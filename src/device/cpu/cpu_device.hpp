#pragma once

#include "device/device.hpp"

namespace zerobind {

// Work is done by the time a function returns, so streams and marks are empty.
class CpuDevice final : public Device {
 public:
  CpuDevice() : Device(kHost) {}

  std::string name() const override { return "CPU"; }
  std::size_t alignment(ElementType type) const override { return size_of(type); }

  Stream stream(void* /*handle*/) override { return {}; }
  Stream idle_stream() override { return {}; }
  Mark mark(Stream /*stream*/) override { return {}; }
  void pin(Mark& /*mark*/) override {}
  void order_after(Stream /*stream*/, Mark& /*mark*/) override {}
  bool has_passed(Mark& /*mark*/) override { return true; }
  void wait_for(Mark& /*mark*/) override {}
  void wait_for(Stream /*stream*/) override {}

  std::byte* allocate(std::size_t bytes, Stream stream) override;
  void free(std::byte* memory, Stream stream) override;
  void trim() override {}

  void copy(const View& to, const View& from, Stream stream) override;
  void copy(std::span<const Segment> segments, Stream stream) override;
  bool upload(Segment segment, Stream stream) override;
  void transfer(Segment segment, Stream stream) override { copy({&segment, 1}, stream); }
  void fill(std::byte* memory, std::size_t bytes, unsigned char value, Stream stream) override;

  ThreadState enter() override { return {}; }
  void leave(ThreadState /*previous*/) noexcept override {}
};

}  // namespace zerobind
