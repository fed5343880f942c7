#include "device/cuda/executable.hpp"

#include <bit>

#include "device/cuda/callers_graph.hpp"
#include "device/cuda/launch.hpp"
#include "environment/driver.hpp"

namespace zerobind {

Executable::Executable(const Program& program) {
  if (program.launches.empty()) return;
  CUgraph graph = nullptr;
  ZB_CUDA(cuGraphCreate, &graph, 0);
  graph_.reset(graph);
  for (const Launch& launch : program.launches) {
    CUgraphNode& node = nodes_.emplace_back();
    ZB_CUDA(cuGraphAddKernelNode, &node, graph, nullptr, 0, KernelParameters(launch).get());
    for (const Launch::Attribute& attribute : launch.attributes) {
      const auto value = std::bit_cast<CUlaunchAttributeValue>(attribute.value);
      ZB_CUDA(cuGraphKernelNodeSetAttribute, node, static_cast<CUlaunchAttributeID>(attribute.id), &value);
    }
  }
  for (const Program::Edge& edge : program.edges) {
    const auto kind = std::bit_cast<CUgraphEdgeData>(edge.kind);
    ZB_CUDA(cuGraphAddDependencies, graph, &nodes_[edge.from], &nodes_[edge.to], &kind, 1);
  }
  if (program.launches.size() == 1 && program.launches[0].attributes.empty()) {
    only_launch_ = program.launches[0];
  } else {
    ZB_CUDA(cuGraphInstantiate, &executable_, graph, 0);
  }
}

Executable::~Executable() {
  if (executable_ != nullptr) ignoring_errors([&] { ZB_CUDA(cuGraphExecDestroy, executable_); });
}

void Executable::update(std::size_t index, const Launch& launch, Stream stream) {
  const KernelParameters parameters(launch);
  if (stream.capture != 0) return ZB_CUDA(cuGraphKernelNodeSetParams, nodes_[index], parameters.get());
  if (only_launch_) {
    only_launch_->arguments = launch.arguments;
  } else {
    ZB_CUDA(cuGraphExecKernelNodeSetParams, executable_, nodes_[index], parameters.get());
  }
}

void Executable::launch(Stream stream) {
  if (nodes_.empty()) return;
  if (stream.capture != 0) return add_to_capture(stream, graph_.get());
  if (only_launch_) return start(*only_launch_, stream);
  ZB_CUDA(cuGraphLaunch, executable_, cuda_stream(stream));
}

}  // namespace zerobind
