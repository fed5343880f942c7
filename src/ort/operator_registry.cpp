#include "ort/operator_registry.hpp"

namespace zerobind::ort {
namespace {

class KernelCall final : public OperatorCall {
 public:
  explicit KernelCall(OrtKernelContext* context) : context_(context) {}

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
};

ONNXTensorElementDataType type_of(const Operator::Port& port) {
  return port.type ? static_cast<ONNXTensorElementDataType>(*port.type) : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

struct Kernel {
  const Operator& definition;

  OrtStatusPtr ComputeV2(OrtKernelContext* context) const {
    try {
      KernelCall call(context);
      definition.run(call);
      return nullptr;
    } catch (const std::exception& error) {
      return Ort::Status(error).release();
    }
  }
};

}  // namespace

// Ort::CustomOpBase calls these by name.
struct OperatorRegistry::Adapter : Ort::CustomOpBase<Adapter, Kernel, true> {
  explicit Adapter(Operator chosen) : definition(std::move(chosen)) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  OrtStatusPtr CreateKernelV2(const OrtApi& /*api*/, const OrtKernelInfo* /*info*/, void** kernel) const {
    *kernel = new Kernel{definition};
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
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  Operator definition;
};

OperatorRegistry::OperatorRegistry() = default;
OperatorRegistry::~OperatorRegistry() = default;

void OperatorRegistry::add(Operator definition) {
  auto& domain = domains_.try_emplace(definition.domain, definition.domain.c_str()).first->second;
  domain.Add(adapters_.emplace_back(std::make_unique<Adapter>(std::move(definition))).get());
}

void OperatorRegistry::offer_to(Ort::SessionOptions& options) const {
  for (const auto& [name, domain] : domains_) options.Add(domain);
}

}  // namespace zerobind::ort
