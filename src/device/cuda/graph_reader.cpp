#include "device/cuda/graph_reader.hpp"

#include <bit>
#include <unordered_map>

#include "device/cuda/pointers.hpp"
#include "environment/driver.hpp"

namespace zerobind {
namespace {

constexpr std::size_t kConstantAlignment = 16;

std::vector<std::byte> read_arguments(CUfunction function, const CUDA_KERNEL_NODE_PARAMS& parameters) {
  std::vector<std::byte> arguments;
  if (parameters.kernelParams != nullptr) {
    std::size_t offset = 0;
    std::size_t bytes = 0;
    // The driver has no count of parameters: it fails past the last one.
    for (std::size_t i = 0; driver().cuFuncGetParamInfo(function, i, &offset, &bytes) == CUDA_SUCCESS; ++i) {
      arguments.resize(std::max(arguments.size(), offset + bytes));
      std::memcpy(arguments.data() + offset, parameters.kernelParams[i], bytes);
    }
    return arguments;
  }
  const std::byte* packed = nullptr;
  std::size_t bytes = 0;
  for (void** option = parameters.extra; option != nullptr && *option != CU_LAUNCH_PARAM_END; option += 2) {
    if (option[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = static_cast<const std::byte*>(option[1]);
    if (option[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<const std::size_t*>(option[1]);
  }
  return {packed, packed + bytes};
}

Launch read_kernel(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS p{};
  ZB_CUDA(cuGraphKernelNodeGetParams, node, &p);
  if (p.func == nullptr) ZB_CUDA(cuKernelGetFunction, &p.func, p.kern);
  Launch launch{p.func,
                {p.gridDimX, p.gridDimY, p.gridDimZ},
                {p.blockDimX, p.blockDimY, p.blockDimZ},
                p.sharedMemBytes,
                {},
                read_arguments(p.func, p)};
  for (const CUlaunchAttributeID id :
       {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION}) {
    Launch::Attribute attribute{id, {}};
    const Launch::Attribute unset = attribute;
    auto value = std::bit_cast<CUlaunchAttributeValue>(attribute.value);
    // A GPU that lacks the feature refuses the question.
    if (driver().cuGraphKernelNodeGetAttribute(node, id, &value) != CUDA_SUCCESS) continue;
    std::memcpy(attribute.value.data(), &value, sizeof value);
    if (attribute != unset) launch.attributes.push_back(attribute);
  }
  return launch;
}

std::byte* copy_end(CUmemorytype type, const void* host, CUdeviceptr device, std::size_t offset) {
  if (type == CU_MEMORYTYPE_ARRAY) fail(Fault::other, "it copies a CUDA array");
  return pointer_to((type == CU_MEMORYTYPE_HOST ? address_of(host) : device) + offset);
}

std::int64_t as_signed(std::size_t value) { return static_cast<std::int64_t>(value); }

class GraphReader {
 public:
  GraphReader(const CudaDevice& device, std::span<const HostBlock> staging)
      : device_(device), staging_(staging), uploaded_(staging.size()) {}

  Program read(CUgraph graph) {
    std::size_t count = 0;
    ZB_CUDA(cuGraphGetNodes, graph, nullptr, &count);
    std::vector<CUgraphNode> nodes(count);
    if (count > 0) ZB_CUDA(cuGraphGetNodes, graph, nodes.data(), &count);
    for (CUgraphNode node : nodes) {
      indexes_[node] = program_.launches.size();
      program_.launches.push_back(read_node(node));
    }
    read_edges(graph);
    if (std::find(uploaded_.begin(), uploaded_.end(), false) != uploaded_.end()) {
      fail(Fault::other, "it stages host memory that a kernel may read directly");
    }
    return std::move(program_);
  }

 private:
  Launch read_node(CUgraphNode node) {
    CUgraphNodeType type{};
    ZB_CUDA(cuGraphNodeGetType, node, &type);
    switch (type) {
      case CU_GRAPH_NODE_TYPE_KERNEL:
        return read_kernel(node);
      case CU_GRAPH_NODE_TYPE_MEMCPY:
        return read_copy(node);
      case CU_GRAPH_NODE_TYPE_MEMSET:
        return read_fill(node);
      case CU_GRAPH_NODE_TYPE_HOST:
        fail(Fault::other, "it calls back to the host");
      case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        fail(Fault::other, "a library allocates memory inside it");
      default:
        fail(Fault::other, "it has a graph node of type ", static_cast<int>(type));
    }
  }

  Launch read_copy(CUgraphNode node) {
    CUDA_MEMCPY3D p{};
    ZB_CUDA(cuGraphMemcpyNodeGetParams, node, &p);
    if (p.Depth != 1) fail(Fault::other, "it has a three-dimensional copy");
    std::byte* to = copy_end(p.dstMemoryType, p.dstHost, p.dstDevice, p.dstY * p.dstPitch + p.dstXInBytes);
    std::byte* from = copy_end(p.srcMemoryType, p.srcHost, p.srcDevice, p.srcY * p.srcPitch + p.srcXInBytes);
    check_destination(to);
    if (!device_.owns(from)) from = take_upload({from, (p.Height - 1) * p.srcPitch + p.WidthInBytes});
    if (p.Height == 1) return device_.kernels().dense({to, from, p.WidthInBytes});
    const CopyAxes rows{
        {as_signed(p.Height), as_signed(p.WidthInBytes)}, {as_signed(p.dstPitch), 1}, {as_signed(p.srcPitch), 1}};
    return device_.kernels().strided(to, from, rows, 1);
  }

  // A fill is a copy that reads the same constant again and again.
  Launch read_fill(CUgraphNode node) {
    CUDA_MEMSET_NODE_PARAMS p{};
    ZB_CUDA(cuGraphMemsetNodeGetParams, node, &p);
    check_destination(pointer_to(p.dst));
    const std::size_t row = p.width * p.elementSize;
    const std::size_t unit = std::size_t{1} << static_cast<unsigned>(std::countr_zero(row | kConstantAlignment));
    std::array<std::byte, kConstantAlignment> pattern{};
    for (std::size_t at = 0; at < pattern.size(); at += p.elementSize) {
      std::memcpy(&pattern[at], &p.value, p.elementSize);
    }
    CopyAxes axes{{as_signed(row / unit)}, {as_signed(unit)}, {0}};
    if (p.height > 1) axes = {{as_signed(p.height), axes.shape[0]}, {as_signed(p.pitch), as_signed(unit)}, {0, 0}};
    return device_.kernels().strided(pointer_to(p.dst), add_constant(pattern), axes, unit);
  }

  void check_destination(const std::byte* to) const {
    if (device_.owns(to)) return;
    fail(Fault::other, ask_about_pointer(to).device.is_host() ? "it copies a value to the host"
                                                              : "it writes memory that a library may free");
  }

  std::byte* take_upload(std::span<const std::byte> source) {
    const auto range = [](std::span<const std::byte> bytes) {
      return ByteRange{address_of(bytes.data()), address_of(bytes.data()) + bytes.size()};
    };
    for (std::size_t i = 0; i < staging_.size(); ++i) {
      if (!range(staging_[i]).contains(range(source))) continue;
      uploaded_[i] = true;
      return add_constant(source);
    }
    fail(Fault::other, "it copies from memory that may change or be freed");
  }

  // For the launch being read. Returns the offset in the place of an address.
  std::byte* add_constant(std::span<const std::byte> bytes) {
    const std::size_t offset = round_up(program_.constants.size(), kConstantAlignment);
    program_.constants.resize(offset);
    program_.constants.insert(program_.constants.end(), bytes.begin(), bytes.end());
    program_.constant_sites.push_back({program_.launches.size(), CopyKernels::kFromOffset});
    return pointer_to(offset);
  }

  void read_edges(CUgraph graph) {
    std::size_t count = 0;
    ZB_CUDA(cuGraphGetEdges, graph, nullptr, nullptr, nullptr, &count);
    if (count == 0) return;
    std::vector<CUgraphNode> from(count);
    std::vector<CUgraphNode> to(count);
    std::vector<CUgraphEdgeData> kinds(count);
    ZB_CUDA(cuGraphGetEdges, graph, from.data(), to.data(), kinds.data(), &count);
    for (std::size_t i = 0; i < count; ++i) {
      program_.edges.push_back({indexes_.at(from[i]), indexes_.at(to[i]), std::bit_cast<std::uint64_t>(kinds[i])});
    }
    std::ranges::sort(program_.edges);
  }

  const CudaDevice& device_;
  std::span<const HostBlock> staging_;
  std::vector<bool> uploaded_;
  std::unordered_map<CUgraphNode, std::size_t> indexes_;
  Program program_;
};

}  // namespace

Program read_graph(const CudaDevice& device, CUgraph graph, std::span<const HostBlock> staging) {
  return GraphReader(device, staging).read(graph);
}

}  // namespace zerobind
