#include "ort/introspection.hpp"

namespace zerobind::ort {
namespace {

model::TensorSpec read_spec(const char* role, std::string name, const Ort::TypeInfo& declared) {
  model::TensorSpec spec;
  spec.name = std::move(name);
  spec.optional = declared.GetONNXType() == ONNX_TYPE_OPTIONAL && std::string_view(role) == "input";
  const Ort::TypeInfo contained =
      spec.optional ? declared.GetOptionalTypeInfo().GetOptionalElementType() : Ort::TypeInfo(nullptr);
  const Ort::TypeInfo& info = spec.optional ? contained : declared;
  const auto refuse = [&](const auto&... what) {
    fail(Fault::model, role, " '", spec.name, "' ", what..., ", which zerobind does not support");
  };
  if (info.GetONNXType() != ONNX_TYPE_TENSOR) refuse("is a sequence, a map, a sparse tensor or an optional value");
  const auto tensor = info.GetTensorTypeAndShapeInfo();
  if (const auto type = element_type_from_onnx(tensor.GetElementType())) {
    spec.type = *type;
  } else if (tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    refuse("holds strings");
  } else {
    refuse("has ONNX element type ", tensor.GetElementType(), " (such as int4 or float4)");
  }
  if (!tensor.HasShape()) return spec;
  const auto sizes = tensor.GetShape();
  if (sizes.size() > kMaxRank) refuse("has rank ", sizes.size(), ", past the limit of ", kMaxRank);
  spec.shape = Dims(sizes);
  for (const char* symbol : tensor.GetSymbolicDimensions()) spec.symbols.emplace_back(symbol);
  return spec;
}

model::Metadata read_metadata(const Ort::ModelMetadata& source) {
  Ort::AllocatorWithDefaultOptions allocator;
  model::Metadata metadata{source.GetProducerNameAllocated(allocator).get(),
                           source.GetGraphNameAllocated(allocator).get(),
                           source.GetDomainAllocated(allocator).get(),
                           source.GetDescriptionAllocated(allocator).get(),
                           source.GetGraphDescriptionAllocated(allocator).get(),
                           source.GetVersion(),
                           {}};
  for (const auto& key : source.GetCustomMetadataMapKeysAllocated(allocator)) {
    metadata.custom.emplace_back(key.get(), source.LookupCustomMetadataMapAllocated(key.get(), allocator).get());
  }
  return metadata;
}

}  // namespace

model::Interface read_interface(const Ort::Session& session) {
  model::Interface interface{{}, {}, read_metadata(session.GetModelMetadata())};
  const auto read_all = [&](const char* role, const std::vector<std::string>& names, auto type_at, auto& specs) {
    for (std::size_t i = 0; i < names.size(); ++i) specs.push_back(read_spec(role, names[i], (session.*type_at)(i)));
  };
  read_all("input", session.GetInputNames(), &Ort::Session::GetInputTypeInfo, interface.inputs);
  read_all("input", session.GetOverridableInitializerNames(), &Ort::Session::GetOverridableInitializerTypeInfo,
           interface.inputs);
  for (auto& input : std::span(interface.inputs).subspan(session.GetInputCount())) input.has_default = true;
  read_all("output", session.GetOutputNames(), &Ort::Session::GetOutputTypeInfo, interface.outputs);
  return interface;
}

std::vector<std::string> list_cpu_nodes(const Ort::Session& session) {
  std::vector<std::string> nodes;
  for (const auto& part : session.GetEpGraphAssignmentInfo()) {
    if (part.GetEpName() != "CPUExecutionProvider") continue;
    for (const auto& node : part.GetNodes()) nodes.push_back(text(node.GetOperatorType(), " '", node.GetName(), "'"));
  }
  return nodes;
}

}  // namespace zerobind::ort
