#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace zerobind {

class Device;

// A handle is used only during the call that brought it, because its owner may destroy it afterwards and the
// driver may then reuse it. The id is never reused.
struct Stream {
  void* handle = nullptr;
  std::uint64_t id = 0;
  // Not 0 while the caller captures the stream's work into a graph.
  std::uint64_t capture = 0;
  // Set for a stream of a context other than ours, such as ILGPU's or FFmpeg's. It can be ordered, but not worked on.
  void* foreign_context = nullptr;
};

// The one stream that cannot be destroyed.
inline constexpr Stream kLegacyStream{nullptr, 1};

// A point in a stream's work, which stays valid after the stream has gone. An empty mark has passed.
struct Mark {
  std::uint64_t stream = 0;
  std::shared_ptr<void> event;
};

// The last use of some memory on each stream that has used it.
class Usage {
 public:
  void add(Device& device, const Mark& mark);
  void order_before(Device& device, Stream stream);
  bool has_passed(Device& device);
  void wait(Device& device);
  bool is_only_on(Stream stream) const { return marks_.size() == 1 && marks_[0].stream == stream.id; }

 private:
  std::vector<Mark> marks_;
};

}  // namespace zerobind
