#include "capi/model_info.hpp"

namespace zerobind::capi {

ModelInfo::ModelInfo(const model::Interface& interface, DeviceId device) {
  const model::Metadata& metadata = interface.metadata;
  for (const auto& spec : interface.inputs) inputs_.push_back(describe(spec));
  for (const auto& spec : interface.outputs) outputs_.push_back(describe(spec));
  for (const auto& [key, value] : metadata.custom) metadata_.push_back({key.c_str(), value.c_str()});
  info_ = {.size = sizeof info_,
           .device = device.dlpack(),
           .inputs = inputs_.data(),
           .input_count = inputs_.size(),
           .outputs = outputs_.data(),
           .output_count = outputs_.size(),
           .producer_name = metadata.producer_name.c_str(),
           .graph_name = metadata.graph_name.c_str(),
           .domain = metadata.domain.c_str(),
           .description = metadata.description.c_str(),
           .graph_description = metadata.graph_description.c_str(),
           .version = metadata.version,
           .metadata = metadata_.data(),
           .metadata_count = metadata_.size()};
}

zb_tensor_spec ModelInfo::describe(const model::TensorSpec& spec) {
  const std::string tensor = text("tensor(", traits(spec.type).onnx_name, ")");
  auto& symbols = symbols_.emplace_back();
  for (const std::string& symbol : spec.symbols) symbols.push_back(symbol.c_str());
  return {.name = spec.name.c_str(),
          .onnx_type = type_names_.emplace_back(spec.optional ? text("optional(", tensor, ")") : tensor).c_str(),
          .type = traits(spec.type).dlpack,
          .rank = spec.shape ? static_cast<std::int32_t>(spec.shape->size()) : -1,
          .shape = spec.shape ? spec.shape->data() : nullptr,
          .symbols = symbols.data(),
          .is_optional = spec.optional ? 1 : 0,
          .has_default = spec.has_default ? 1 : 0};
}

}  // namespace zerobind::capi
