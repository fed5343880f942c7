#pragma once

#include <functional>

#include "capi/boundary.hpp"
#include "session/session.hpp"

namespace zerobind::capi {

// Turns a C call into the core's, gives it to `run`, and reports the results back.
void perform(Session& session, const zb_call* call, const std::function<void(Operation&, const Call&)>& run);

}  // namespace zerobind::capi
