#include "fuse/convolution.hpp"

#include <utility>

#include "environment/cudnn.hpp"

namespace zerobind::fuse {
namespace {

using namespace cudnn;

// In the order of Convolution's operands, and then those that exist only inside a kernel.
enum TensorId : std::int64_t { input_id = 1, weights_id, output_id, bias_id, residual_id, first_virtual_id };

int data_type(ElementType type) {
  return type == ElementType::float32 ? kFloat : (type == ElementType::float16 ? kHalf : kBfloat16);
}

class GraphBuilder {
 public:
  GraphBuilder(const Convolution& convolution, std::vector<Descriptor>& kept)
      : convolution_(convolution), kept_(kept) {}

  void* build(void* handle) {
    const Convolution& c = convolution_;
    steps_left_ = 1 + int{c.has_residual} + int{c.has_bias} + int{c.has_relu};
    const Window& window = c.window;
    void* details = keep(make(kConvolution, {{kConvolutionComputeType, kDataType, one(kFloat)},
                                             {kConvolutionMode, kModeOfConvolution, one(kCrossCorrelation)},
                                             {kConvolutionSpatialAxes, kInt64, one(std::int64_t{2})},
                                             {kConvolutionPadsBefore, kInt64, many(window.pads)},
                                             {kConvolutionPadsAfter, kInt64, many(window.pads)},
                                             {kConvolutionDilations, kInt64, many(window.dilations)},
                                             {kConvolutionStrides, kInt64, many(window.strides)}}));
    add(make(kForward, {{kForwardInput, kDescriptor, one(tensor(input_id, c.input))},
                        {kForwardWeights, kDescriptor, one(tensor(weights_id, c.weights))},
                        {kForwardOutput, kDescriptor, one(next_result())},
                        {kForwardDetails, kDescriptor, one(details)},
                        {kForwardAlpha, kFloatValue, one(1.0F)},
                        {kForwardBeta, kFloatValue, one(0.0F)}}));
    // The order in which cuDNN's ready-made kernels have them.
    if (c.has_residual) add_pointwise(kAdd, tensor(residual_id, c.output));
    if (c.has_bias) add_pointwise(kAdd, tensor(bias_id, {1, c.output[1], 1, 1}));
    if (c.has_relu) add_pointwise(kRelu, nullptr);
    return keep(
        make(kGraph, {{kGraphHandle, kHandle, one(handle)}, {kGraphOperations, kDescriptor, many(operations_)}}));
  }

 private:
  void* keep(Descriptor descriptor) {
    if (!descriptor)
      fail(Fault::input, "cuDNN refuses input ", convolution_.input, " with weights ", convolution_.weights);
    return kept_.emplace_back(std::move(descriptor)).get();
  }

  void add(Descriptor operation) { operations_.push_back(keep(std::move(operation))); }

  void* tensor(std::int64_t id, const Dims& shape) {
    const bool is_virtual = id >= first_virtual_id;
    const std::array<std::int64_t, 4> strides{shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
    return keep(make(kTensor, {{kTensorType, kDataType, one(is_virtual ? kFloat : data_type(convolution_.type))},
                               {kTensorShape, kInt64, many(shape)},
                               {kTensorStrides, kInt64, many(strides)},
                               {kTensorId, kInt64, one(id)},
                               {kTensorAlignment, kInt64, one(std::int64_t{16})},
                               {kTensorIsVirtual, kBoolean, one(is_virtual)}}));
  }

  void* next_result() {
    --steps_left_;
    return result_ = tensor(steps_left_ == 0 ? output_id : first_virtual_id + steps_left_, convolution_.output);
  }

  void add_pointwise(int mode, void* other) {
    void* details = keep(make(kPointwise, {{kPointwiseMode, kModeOfPointwise, one(mode)},
                                           {kPointwiseComputeType, kDataType, one(kFloat)},
                                           {kPointwiseNan, kNanRule, mode == kRelu ? one(kPropagateNan) : Values{}}}));
    void* before = result_;
    add(make(kApply, {{kApplyDetails, kDescriptor, one(details)},
                      {kApplyInput, kDescriptor, one(before)},
                      {kApplyOther, kDescriptor, other != nullptr ? one(other) : Values{}},
                      {kApplyOutput, kDescriptor, one(next_result())}}));
  }

  const Convolution& convolution_;
  std::vector<Descriptor>& kept_;
  std::vector<void*> operations_;
  void* result_ = nullptr;
  int steps_left_ = 0;
};

bool is_acceptable(void* configuration, bool allows_tensor_cores, bool allows_compiling) {
  const Descriptor engine = create(kEngine);
  void* target = engine.get();
  read(configuration, kConfigurationEngine, kDescriptor, std::span(&target, 1));
  std::array<int, 16> notes{};
  for (const int note : read(engine.get(), kEngineNumericalNotes, kNumericalNote, std::span(notes))) {
    if (note == kNarrowsInputs || note == kNarrowsSums || note == kIsNotDeterministic ||
        (note == kUsesTensorCores && !allows_tensor_cores))
      return false;
  }
  return allows_compiling ||
         std::ranges::count(read(engine.get(), kEngineBehaviourNotes, kBehaviourNote, std::span(notes)),
                            kIsCompiledAtRunTime) == 0;
}

// Adds the plan for the first kernel, in the order that cuDNN suggests, that is acceptable and will run.
bool choose(void* handle, void* graph, int mode, bool allows_tensor_cores, bool allows_compiling,
            ConvolutionPlan& plan) {
  const Descriptor heuristics =
      make(kHeuristics, {{kHeuristicsGraph, kDescriptor, one(graph)}, {kHeuristicsMode, kModeOfHeuristics, one(mode)}});
  if (!heuristics) return false;
  std::array<Descriptor, 24> owners;
  std::array<void*, owners.size()> configurations{};
  for (std::size_t i = 0; i < owners.size(); ++i) configurations[i] = (owners[i] = create(kConfiguration)).get();
  const std::size_t count = read(heuristics.get(), kHeuristicsResults, kDescriptor, std::span(configurations)).size();
  for (const Descriptor& configuration : std::span(owners).first(count)) {
    if (!is_acceptable(configuration.get(), allows_tensor_cores, allows_compiling)) continue;
    const Descriptor made =
        make(kPlan, {{kPlanHandle, kHandle, one(handle)}, {kPlanConfiguration, kDescriptor, one(configuration.get())}});
    if (!made) continue;
    std::int64_t bytes = 0;
    read(made.get(), kPlanWorkspace, kInt64, std::span(&bytes, 1));
    plan.workspace_bytes = static_cast<std::size_t>(bytes);
    plan.descriptors.insert(plan.descriptors.end(), {configuration, made});
    return true;
  }
  return false;
}

}  // namespace

void* Convolutions::handle() {
  if (!handle_) handle_ = create_handle();
  return handle_.get();
}

std::shared_ptr<const ConvolutionPlan> Convolutions::plan(const Convolution& convolution) {
  const auto found = std::ranges::find_if(recent_, [&](const auto& known) { return known.first == convolution; });
  if (found != recent_.end()) return found->second;
  auto plan = std::make_shared<ConvolutionPlan>();
  void* graph = GraphBuilder(convolution, plan->descriptors).build(handle());
  const bool allows_tensor_cores = allows_tf32_ || convolution.type != ElementType::float32;
  // A slow or slowly compiled kernel is worth having only where there is no other way.
  const bool is_found =
      choose(handle(), graph, kFastHeuristics, allows_tensor_cores, false, *plan) ||
      (!convolution.has_bias && choose(handle(), graph, kFallbackHeuristics, allows_tensor_cores, true, *plan));
  constexpr std::size_t kMostKept = 512;
  if (recent_.size() == kMostKept) recent_.erase(recent_.begin(), recent_.begin() + kMostKept / 4);
  return recent_.emplace_back(convolution, is_found ? plan : nullptr).second;
}

void Convolutions::run(const ConvolutionPlan& plan, const std::array<void*, Convolution::kOperands>& operands,
                       Stream stream) {
  if (std::exchange(stream_, stream.handle) != stream.handle) ZB_CUDNN(cudnnSetStream, handle(), stream.handle);
  std::vector<std::int64_t> ids;
  std::vector<void*> addresses;
  for (std::size_t i = 0; i + 1 < operands.size(); ++i) {
    if (operands[i] == nullptr) continue;
    ids.push_back(input_id + static_cast<std::int64_t>(i));
    addresses.push_back(operands[i]);
  }
  const Descriptor pack = make(kPack, {{kPackIds, kInt64, many(ids)},
                                       {kPackAddresses, kAddress, many(addresses)},
                                       {kPackWorkspace, kAddress, one(operands.back())}});
  ZB_CUDNN(cudnnBackendExecute, handle(), plan.descriptors.back().get(), pack.get());
}

}  // namespace zerobind::fuse
