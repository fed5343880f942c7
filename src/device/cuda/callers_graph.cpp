#include "device/cuda/callers_graph.hpp"

#include <tuple>

#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"

namespace zerobind {
namespace {

struct Capture {
  explicit Capture(CUstream stream) {
    const CUgraphEdgeData* edges = nullptr;
    ZB_CUDA(cuStreamGetCaptureInfo, stream, &status, &id, &graph, &last_nodes, &edges, &last_node_count);
  }

  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  const CUgraphNode* last_nodes = nullptr;
  std::size_t last_node_count = 0;
};

struct Kept {
  Device& device;
  Retirement::Item item;
};

// The driver's thread may not call CUDA, as an owner's release would.
void hand_to_retirement(void* data) {
  auto* kept = static_cast<Kept*>(data);
  ignoring_errors([&] {
    kept->device.retirement().keep(std::move(kept->item));
    delete kept;
  });
}

}  // namespace

std::uint64_t capture_id(CUstream stream) {
  const Capture capture(stream);
  if (capture.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    fail(Fault::other, "the stream's capture has already failed");
  return capture.status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? capture.id + 1 : 0;
}

void add_to_capture(Stream stream, CUgraph child) {
  const Capture capture(cuda_stream(stream));
  CUgraphNode node = nullptr;
  ZB_CUDA(cuGraphAddChildGraphNode, &node, capture.graph, capture.last_nodes, capture.last_node_count, child);
  ZB_CUDA(cuStreamUpdateCaptureDependencies, cuda_stream(stream), &node, nullptr, 1,
          CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

void keep_with_capture(Device& device, Stream stream, Owner owner) {
  const Capture capture(cuda_stream(stream));
  auto kept = std::make_unique<Kept>(device, Retirement::Item{{}, nullptr, std::move(owner)});
  CUuserObject object = nullptr;
  ZB_CUDA(cuUserObjectCreate, &object, kept.get(), hand_to_retirement, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = kept.release();
  ZB_CUDA(cuGraphRetainUserObject, capture.graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

}  // namespace zerobind
