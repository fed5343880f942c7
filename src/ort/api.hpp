// ORT's own headers. Only files in this folder include this one, and none that other folders include.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <string>

namespace zerobind::ort {

struct Runtime {
  Ort::Env env;
  std::string version;
  int minor_version;
};

// Loads ORT on first use. Nothing else from its headers may be used before this.
Runtime& runtime();

}  // namespace zerobind::ort
