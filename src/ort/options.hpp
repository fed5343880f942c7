#pragma once

#include "model/interface.hpp"
#include "ort/api.hpp"

namespace zerobind::ort {

// Each passes the caller's options on to ORT, and refuses by name one that would break a promise.
Ort::SessionOptions make_session_options(const model::Pairs& chosen);
Ort::CUDAProviderOptions make_provider_options(const model::Pairs& chosen, int gpu, void* stream);

}  // namespace zerobind::ort
