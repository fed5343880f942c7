#include "capi/calls.hpp"

using namespace zerobind;
using namespace zerobind::capi;

namespace {

std::size_t find(std::span<const zb_tensor_spec> specs, const char* name, const char* role) {
  const std::string_view wanted = &required(name, "name");
  const auto found = std::ranges::find_if(specs, [&](const zb_tensor_spec& spec) { return spec.name == wanted; });
  if (found != specs.end()) return static_cast<std::size_t>(found - specs.begin());
  model::refuse_unknown_name(specs, wanted, role);
}

}  // namespace

zb_status zb_session_open(const zb_session_options* options, zb_session** session) {
  return guarded_making_room([&] {
    const zb_session_options given = read_sized(options, "options");
    zb_session*& result = required(session, "session");
    if ((given.path == nullptr) == (given.model == nullptr)) fail(Fault::input, "expected either a path or a model");
    ort::Source source{std::span(static_cast<const std::byte*>(given.model), given.model_bytes),
                       read_pairs(given.session_options, given.session_option_count, "session_options"),
                       read_pairs(given.provider_options, given.provider_option_count, "provider_options")};
    if (given.path != nullptr) source.model = std::filesystem::path(given.path);
    SessionOptions chosen;
    if (given.device != nullptr) chosen.device = device_from_name(given.device);
    chosen.replay = (given.flags & ZB_SESSION_NO_REPLAY) == 0;
    chosen.fuse = (given.flags & ZB_SESSION_NO_FUSION) == 0;
    if (given.replay_memory > 0) chosen.replay_memory = given.replay_memory;
    result = new zb_session{Session::open(source, chosen)};
  });
}

void zb_session_release(zb_session* session) { delete session; }

const zb_model_info* zb_session_info(const zb_session* session) {
  return session != nullptr ? session->info.get() : nullptr;
}

zb_status zb_find_input(const zb_model_info* info, const char* name, size_t* index) {
  return guarded([&] {
    const zb_model_info& model = required(info, "info");
    required(index, "index") = find({model.inputs, model.input_count}, name, "input");
  });
}

zb_status zb_find_output(const zb_model_info* info, const char* name, size_t* index) {
  return guarded([&] {
    const zb_model_info& model = required(info, "info");
    required(index, "index") = find({model.outputs, model.output_count}, name, "output");
  });
}

zb_status zb_session_run(zb_session* session, const zb_call* call) {
  return guarded([&] {
    Session& core = *required(session, "session").session;
    perform(core, call, [&](Operation& operation, const Call& converted) { core.run(operation, converted); });
  });
}

zb_status zb_session_stats(const zb_session* session, const zb_counter** counters, size_t* count) {
  return guarded([&] {
    thread_local std::vector<zb_counter> kept;
    kept.clear();
    for (const auto& [name, value] : required(session, "session").session->statistics()) kept.push_back({name, value});
    required(counters, "counters") = kept.data();
    required(count, "count") = kept.size();
  });
}

zb_status zb_session_explain(const zb_session* session, const char** text) {
  return guarded([&] {
    thread_local std::string kept;
    kept = required(session, "session").session->explain();
    required(text, "text") = kept.c_str();
  });
}

zb_status zb_session_trim(zb_session* session) {
  return guarded([&] { required(session, "session").session->trim(); });
}
