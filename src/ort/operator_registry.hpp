#pragma once

#include <map>
#include <memory>

#include "ort/api.hpp"
#include "ort/gpu_memory.hpp"
#include "ort/operator.hpp"

namespace zerobind::ort {

// Offers our operators to a session, which it must outlive.
class OperatorRegistry {
 public:
  explicit OperatorRegistry(GpuMemory& memory);
  ~OperatorRegistry();

  void add(Operator definition);
  void offer_to(Ort::SessionOptions& options) const;

 private:
  struct Adapter;
  GpuMemory& memory_;
  std::vector<std::unique_ptr<Adapter>> adapters_;
  std::map<std::string, Ort::CustomOpDomain> domains_;
};

}  // namespace zerobind::ort
