#pragma once

#include <functional>

#include "capi/boundary.hpp"
#include "capi/model_info.hpp"
#include "session/session.hpp"
#include "state/buckets.hpp"

struct zb_session {
  std::shared_ptr<zerobind::Session> session;
  zerobind::capi::ModelInfo info{session->interface(), session->device().id()};
  std::shared_ptr<zerobind::state::PaddingTrials> trials = std::make_shared<zerobind::state::PaddingTrials>();
};

namespace zerobind::capi {

model::Pairs read_pairs(const zb_pair* pairs, std::size_t count, const char* name);

using Run = std::function<void(Operation&, const Call&)>;

// Turns a C call into the core's, gives it to `run`, and reports the results back.
void perform(const model::Interface& interface, Device& device, TransferCounts& counts, const zb_call* call,
             const Run& run);

template <class Callee>
void perform(Callee& callee, const zb_call* call, const Run& run) {
  perform(callee.interface(), callee.device(), callee.counts(), call, run);
}

}  // namespace zerobind::capi
