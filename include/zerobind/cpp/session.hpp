#pragma once

#include <cstddef>
#include <filesystem>
#include <map>

#include "zerobind/cpp/call.hpp"

namespace zb {

struct SessionOptions {
  const char* device = "cuda";
  bool replay = true;
  bool fuse = true;
  size_t replay_memory = size_t{2} << 30U;
  // Both pass through to ONNX Runtime.
  std::vector<zb_pair> session_options = {};
  std::vector<zb_pair> provider_options = {};
};

// A model on one device. Threads may share it.
class Session : public detail::Runnable<Session> {
 public:
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {})
      : Session(path.c_str(), {}, options) {}
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {})
      : Session(nullptr, model, options) {}

  zb_session* handle() const { return handle_.get(); }
  const zb_model_info& info() const { return detail::alive(zb_session_info(handle())); }
  std::span<const zb_tensor_spec> inputs() const { return {info().inputs, info().input_count}; }
  std::span<const zb_tensor_spec> outputs() const { return {info().outputs, info().output_count}; }

  std::map<std::string, uint64_t> stats() const {
    const zb_counter* first = nullptr;
    const auto count = detail::get<size_t>(zb_session_stats, handle(), &first);
    std::map<std::string, uint64_t> counters;
    for (const auto& [name, value] : std::span(first, count)) counters[name] = value;
    return counters;
  }

  std::string explain() const { return detail::get<const char*>(zb_session_explain, handle()); }
  void trim() { check(zb_session_trim(handle())); }

 private:
  friend Runnable;
  friend class State;

  Session(const char* path, std::span<const std::byte> model, const SessionOptions& chosen) {
    const zb_session_options options{sizeof options,
                                     path,
                                     model.data(),
                                     model.size(),
                                     chosen.device,
                                     (chosen.replay && chosen.replay_memory > 0 ? 0U : ZB_SESSION_NO_REPLAY) |
                                         (chosen.fuse ? 0U : ZB_SESSION_NO_FUSION),
                                     chosen.replay_memory,
                                     chosen.session_options.data(),
                                     chosen.session_options.size(),
                                     chosen.provider_options.data(),
                                     chosen.provider_options.size()};
    handle_ = {detail::get<zb_session*>(zb_session_open, &options), zb_session_release};
  }

  void request_usual_outputs(detail::Call& call) const {
    for (size_t output = 0; output < info().output_count; ++output) call.request(output);
  }
  zb_status perform(const zb_call* call) { return zb_session_run(handle(), call); }

  // Shared only with its states.
  struct Shared : std::shared_ptr<zb_session> {
    using shared_ptr::shared_ptr;
    Shared(Shared&&) = default;
    Shared& operator=(Shared&&) = default;
  } handle_;
};

struct StateOptions {
  // From an output to an input. With none, present.* is paired with past_key_values.*.
  List<zb_pair> pairs = {};
  List<Named> initial = {};
  // Carried outputs that each step returns too.
  List<const char*> returns = {};
  // By default, a decoder's cache is padded where the session can replay.
  std::optional<bool> bucket = std::nullopt;
  void* stream = nullptr;
};

// Outputs of a session that become its next inputs. run() takes a step.
class State : public detail::Runnable<State> {
 public:
  explicit State(const Session& session, const StateOptions& chosen = {}) : session_(session.handle_) {
    std::vector<zb_named_tensor> initial;
    for (const auto& [name, tensor] : chosen.initial) initial.push_back({name, tensor->handle()});
    const uint32_t flags = !chosen.bucket ? 0U : (*chosen.bucket ? ZB_STATE_BUCKETS : ZB_STATE_NO_BUCKETS);
    const zb_state_options options{sizeof options, chosen.pairs.data(),   chosen.pairs.size(),   initial.data(),
                                   initial.size(), chosen.returns.data(), chosen.returns.size(), flags,
                                   chosen.stream};
    handle_.reset(detail::get<zb_state*>(zb_state_open, session_.get(), &options));
  }

  zb_state* handle() const { return handle_.get(); }
  const zb_model_info& info() const { return detail::alive(zb_session_info(session_.get())); }

  State clone() const { return {session_, detail::get<zb_state*>(zb_state_clone, handle())}; }
  // Read-only. No later step changes it.
  Tensor get(const char* name) const { return Tensor(detail::get<zb_tensor*>(zb_state_get, handle(), name)); }
  void set(const char* name, const Tensor& value, void* stream = nullptr) {
    check(zb_state_set(handle(), name, value.handle(), stream));
  }
  void reset() { check(zb_state_reset(handle())); }
  int64_t length() const { return detail::get<int64_t>(zb_state_length, handle()); }
  std::string explain() const { return detail::get<const char*>(zb_state_explain, handle()); }

  void select_rows(const Tensor& rows, List<zb_batch_axis> axes = {}, void* stream = nullptr) {
    check(zb_state_select_rows(handle(), rows.handle(), axes.data(), axes.size(), stream));
  }

 private:
  friend Runnable;

  State(std::shared_ptr<zb_session> session, zb_state* taken) : session_(std::move(session)), handle_(taken) {}

  void request_usual_outputs(detail::Call& call) const {
    const zb_state_info& usual = detail::alive(zb_state_describe(handle()));
    for (const size_t output : std::span(usual.outputs, usual.output_count)) call.request(output);
  }
  zb_status perform(const zb_call* call) { return zb_state_step(handle(), call); }

  std::shared_ptr<zb_session> session_;  // for its names
  detail::Handle<zb_state, zb_state_release> handle_;
};

}  // namespace zb
