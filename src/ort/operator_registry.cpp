#include "ort/operator_registry.hpp"

#include "ort/values.hpp"

namespace zerobind::ort {
namespace {

class KernelCall final : public OperatorCall {
 public:
  KernelCall(OrtKernelContext* context, GpuMemory& memory) : context_(context), memory_(memory) {}
  ~KernelCall() override {
    for (std::byte* block : scratch_) ignoring_errors([&] { memory_.free(block); });
  }

  Device& device() const override { return memory_.device(); }
  Stream stream() const override { return memory_.stream(); }

  View input(std::size_t index) const override { return view_of(context_.GetInput(index)); }

  View output(std::size_t index, const Dims& shape) override {
    return view_of(Ort::ConstValue(context_.GetOutput(index, shape.data(), shape.size())));
  }

  std::byte* scratch(std::size_t bytes) override {
    std::byte*& block = scratch_.emplace_back();
    return block = memory_.allocate(bytes);
  }
  void upload(Segment segment) override { memory_.upload(segment); }

  std::span<const std::byte> input_bytes(std::size_t index) const override {
    const Ort::ConstValue tensor = context_.GetInput(index);
    return {static_cast<const std::byte*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
  }

  std::byte* output_like_input(std::size_t output, std::size_t input) override {
    const auto shape = context_.GetInput(input).GetTensorTypeAndShapeInfo().GetShape();
    return static_cast<std::byte*>(context_.GetOutput(output, shape).GetTensorMutableRawData());
  }

  void* cublas_handle() const override {
    // From ORT's cuda_resource.h, which not every package of its headers has.
    constexpr int kResourceVersion = 3;
    constexpr int kCublasHandle = 10002;
    void* handle = nullptr;
    Ort::ThrowOnError(Ort::GetApi().KernelContext_GetResource(context_.GetOrtKernelContext(), kResourceVersion,
                                                              kCublasHandle, &handle));
    return handle;
  }

 private:
  Ort::KernelContext context_;
  GpuMemory& memory_;
  std::vector<std::byte*> scratch_;
};

ONNXTensorElementDataType type_of(const Operator::Port& port) {
  return port.type ? static_cast<ONNXTensorElementDataType>(*port.type) : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

void infer_shape(const Operator& definition, OrtShapeInferContext* given) {
  const Ort::ShapeInferContext context(&Ort::GetApi(), given);
  std::vector<Dims> inputs(definition.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& shape = context.GetInputShape(i);
    // ORT shows an unknown rank as 0.
    if (shape.empty() || shape.size() > kMaxRank) return;
    for (const auto& size : shape) inputs[i].push_back(size.IsInt() ? size.AsInt() : -1);
  }
  const Dims sizes = definition.infer_shape(inputs);
  // ORT takes sizes of one name to be equal.
  std::vector<std::string> names(sizes.size());
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] < 0) names[axis] = text(definition.domain, '.', definition.type, '.', axis);
  }
  // The context's own SetOutputShape makes unknown sizes that ORT then refuses.
  const Ort::TensorTypeAndShapeInfo output(type_of(definition.outputs[0]), {sizes.begin(), sizes.end()}, &names);
  Ort::ThrowOnError(Ort::GetApi().ShapeInferContext_SetOutputTypeShape(given, 0, output));
}

template <class Work>
OrtStatusPtr status_of(Work work) try {
  work();
  return nullptr;
} catch (const std::exception& error) {
  return Ort::Status(error).release();
}

struct Kernel {
  const Operator& definition;
  GpuMemory& memory;

  OrtStatusPtr ComputeV2(OrtKernelContext* context) const {
    return status_of([&] {
      KernelCall call(context, memory);
      definition.run(call);
    });
  }
};

}  // namespace

// Ort::CustomOpBase calls these by name.
struct OperatorRegistry::Adapter : Ort::CustomOpBase<Adapter, Kernel, true> {
  Adapter(Operator chosen, GpuMemory& served_by) : definition(std::move(chosen)), memory(served_by) {
    if (!definition.infer_shape) return;
    InferOutputShapeFn = [](const OrtCustomOp* self, OrtShapeInferContext* given) {
      return status_of([&] { infer_shape(static_cast<const Adapter*>(self)->definition, given); });
    };
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  OrtStatusPtr CreateKernelV2(const OrtApi& /*api*/, const OrtKernelInfo* /*info*/, void** kernel) const {
    *kernel = new Kernel{definition, memory};
    return nullptr;
  }
  const char* GetName() const { return definition.type.c_str(); }
  static const char* GetExecutionProviderType() { return "CUDAExecutionProvider"; }
  std::size_t GetInputTypeCount() const { return definition.inputs.size(); }
  std::size_t GetOutputTypeCount() const { return definition.outputs.size(); }
  ONNXTensorElementDataType GetInputType(std::size_t index) const { return type_of(definition.inputs[index]); }
  ONNXTensorElementDataType GetOutputType(std::size_t index) const { return type_of(definition.outputs[index]); }
  OrtMemType GetInputMemoryType(std::size_t index) const {
    return definition.inputs[index].on_host ? OrtMemTypeCPUInput : OrtMemTypeDefault;
  }
  // ORT allows a required output of an open type only with a single input of an open type.
  OrtCustomOpInputOutputCharacteristic GetOutputCharacteristic(std::size_t /*index*/) const {
    return definition.inputs.size() > 1 ? INPUT_OUTPUT_OPTIONAL : INPUT_OUTPUT_REQUIRED;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  Operator definition;
  GpuMemory& memory;
};

OperatorRegistry::OperatorRegistry(GpuMemory& memory) : memory_(memory) {}
OperatorRegistry::~OperatorRegistry() = default;

void OperatorRegistry::add(Operator definition) {
  auto& domain = domains_.try_emplace(definition.domain, definition.domain.c_str()).first->second;
  domain.Add(adapters_.emplace_back(std::make_unique<Adapter>(std::move(definition), memory_)).get());
}

void OperatorRegistry::offer_to(Ort::SessionOptions& options) const {
  for (const auto& [name, domain] : domains_) options.Add(domain);
}

}  // namespace zerobind::ort
