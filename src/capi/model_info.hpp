#pragma once

#include <zerobind/zerobind.h>

#include <deque>

#include "model/interface.hpp"

namespace zerobind::capi {

// A model's interface in C's terms. It points into the interface.
class ModelInfo {
 public:
  ModelInfo(const model::Interface& interface, DeviceId device);
  ModelInfo(const ModelInfo&) = delete;
  ModelInfo& operator=(const ModelInfo&) = delete;

  const zb_model_info* get() const { return &info_; }

 private:
  zb_tensor_spec describe(const model::TensorSpec& spec);

  std::deque<std::string> type_names_;
  std::deque<std::vector<const char*>> symbols_;
  std::vector<zb_tensor_spec> inputs_;
  std::vector<zb_tensor_spec> outputs_;
  std::vector<zb_pair> metadata_;
  zb_model_info info_{};
};

}  // namespace zerobind::capi
