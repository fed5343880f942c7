#pragma once

#include <atomic>
#include <vector>

#include "device/tensor.hpp"

namespace zerobind {

struct TransferCounts {
  std::atomic<std::uint64_t> host_copies = 0;
  std::atomic<std::uint64_t> device_copies = 0;
  std::atomic<std::uint64_t> host_waits = 0;
};

// One call's work on one stream: it comes after all that wrote its tensors and before all that follows, whether
// the call ends well or not. It also moves arrays between layouts and devices, and counts each move.
// If the caller is capturing the stream, the work's memory lasts as long as that graph.
class Operation {
 public:
  Operation(Device& device, void* stream, TransferCounts& counts);
  // Work that is done at once, on behalf of work that is being captured.
  Operation(const Operation& captured, Stream side);
  ~Operation();
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  Device& device() const { return device_; }
  Stream stream() const { return stream_; }
  bool is_captured() const { return stream_.capture != 0; }
  TransferCounts& counts() const { return counts_; }

  // Also orders this work after the other stream's earlier work, and before its later work.
  void join(void* other_stream);
  // Keeps the owner until this work has finished.
  void hold(Owner owner);
  void reads(const Tensor& tensor);
  void writes(const Tensor& tensor);

  // A new tensor that this work writes, on this device or the host.
  Tensor create(DeviceId place, ElementType type, const Dims& shape);
  // Dense tensors on this device, of the views' types and shapes, in one allocation.
  std::vector<Tensor> create_together(std::span<const View> like);
  // Dense memory, on this device or the host, that lasts as long as this work.
  View temporary(DeviceId place, ElementType type, const Dims& shape);
  // Whether ORT can use the view as it is.
  bool is_direct(const View& view) const;

  // Each view is on this device or the host. A destination on the host is complete on return.
  void copy(const View& to, const View& from);
  // The same for many arrays, with as few launches and waits as can be.
  void copy(std::span<const View> to, std::span<const View> from);
  // A dense copy, on this device or the host, that lasts as long as this work.
  View copy_to(DeviceId place, const View& from);
  void wait();

 private:
  struct Use {
    std::shared_ptr<Storage> storage;
    bool writes;
  };

  void use(const Tensor& tensor, bool writes);
  std::shared_ptr<Storage> allocate(DeviceId place, std::size_t bytes);
  View dense_copy(const View& from);
  std::size_t copy_stack(std::span<const View> to, std::span<const View> from);
  void finish();

  Device& device_;
  DeviceScope scope_;
  Stream stream_;
  TransferCounts& counts_;
  std::vector<Stream> joined_;
  std::vector<Use> uses_;
  std::vector<Owner> held_;
  std::vector<std::pair<Device*, std::byte*>> temporaries_;
};

// Copies between any two tensors of one shape and type.
void copy_tensor(const Tensor& to, const Tensor& from, void* stream);

}  // namespace zerobind
