#include "capi/calls.hpp"
#include "state/state.hpp"

using namespace zerobind;
using namespace zerobind::capi;

struct zb_state {
  template <class... Arguments>
  explicit zb_state(std::vector<std::size_t> returned, Arguments&&... arguments)
      : state(std::forward<Arguments>(arguments)...), outputs(std::move(returned)) {
    const model::Interface& interface = state.session().interface();
    for (std::size_t input = 0; input < interface.inputs.size(); ++input) {
      if (!state.plan().supplies(input) && !state.is_initial(input)) inputs.push_back(input);
    }
    for (std::size_t output = 0; output < interface.outputs.size(); ++output) {
      if (state.plan().pair_for_output(output) == nullptr) outputs.push_back(output);
    }
    std::ranges::sort(outputs);
    outputs.erase(std::unique(outputs.begin(), outputs.end()), outputs.end());
    info = {sizeof info, inputs.data(), inputs.size(), outputs.data(), outputs.size()};
  }

  state::State state;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  zb_state_info info{};
};

zb_status zb_state_open(zb_session* session, const zb_state_options* options, zb_state** state) {
  return guarded_making_room([&] {
    const zb_state_options given = read_sized(options, "options");
    zb_state*& result = required(state, "state");
    state::Options chosen{read_pairs(given.pairs, given.pair_count, "options.pairs"), {}, std::nullopt};
    for (const zb_named_tensor& item : items(given.initial, given.initial_count, "options.initial")) {
      chosen.initial.emplace_back(&required(item.name, "a name"), required(item.tensor, "a tensor").tensor);
    }
    if ((given.flags & (ZB_STATE_BUCKETS | ZB_STATE_NO_BUCKETS)) != 0)
      chosen.pads = (given.flags & ZB_STATE_NO_BUCKETS) == 0;
    const auto& outputs = required(session, "session").session->interface().outputs;
    std::vector<std::size_t> returned;
    for (const char* name : items(given.returns, given.return_count, "options.returns")) {
      returned.push_back(state::require_spec(outputs, &required(name, "a name"), "output"));
    }
    result = new zb_state(std::move(returned), session->session, session->trials, chosen, given.stream);
  });
}

zb_status zb_state_clone(const zb_state* state, zb_state** clone) {
  return guarded([&] {
    zb_state*& result = required(clone, "clone");
    const zb_state& original = required(state, "state");
    result = new zb_state(original.outputs, original.state);
  });
}

void zb_state_release(zb_state* state) { delete state; }

const zb_state_info* zb_state_describe(const zb_state* state) { return state != nullptr ? &state->info : nullptr; }

zb_status zb_state_step(zb_state* state, const zb_call* call) {
  return guarded([&] {
    state::State& core = required(state, "state").state;
    perform(core.session(), call,
            [&](Operation& operation, const Call& converted) { core.step(operation, converted); });
  });
}

zb_status zb_state_get(const zb_state* state, const char* name, zb_tensor** value) {
  return guarded([&] {
    zb_tensor*& result = required(value, "value");
    result = new zb_tensor(required(state, "state").state.get(&required(name, "name")));
  });
}

zb_status zb_state_set(zb_state* state, const char* name, const zb_tensor* value, void* stream) {
  return guarded_making_room(
      [&] { required(state, "state").state.set(&required(name, "name"), required(value, "value").tensor, stream); });
}

zb_status zb_state_select_rows(zb_state* state, const zb_tensor* rows, const zb_batch_axis* axes, size_t axis_count,
                               void* stream) {
  return guarded_making_room([&] {
    state::State& core = required(state, "state").state;
    state::BatchAxes chosen;
    for (const auto& [name, axis] : items(axes, axis_count, "axes")) {
      (name != nullptr ? chosen.of_one[core.resolve(name)] : chosen.of_all) =
          axis == ZB_NO_AXIS ? std::nullopt : std::optional<std::int64_t>(axis);
    }
    core.select_rows(required(rows, "rows").tensor, chosen, stream);
  });
}

zb_status zb_state_reset(zb_state* state) {
  return guarded([&] { required(state, "state").state.reset(); });
}

zb_status zb_state_length(const zb_state* state, int64_t* length) {
  return guarded([&] { required(length, "length") = required(state, "state").state.length(); });
}

zb_status zb_state_held(const zb_state* state, const size_t** inputs, size_t* count) {
  return guarded([&] {
    thread_local std::vector<std::size_t> kept;
    kept = required(state, "state").state.held_inputs();
    required(inputs, "inputs") = kept.data();
    required(count, "count") = kept.size();
  });
}

zb_status zb_state_explain(const zb_state* state, const char** text) {
  return guarded([&] {
    thread_local std::string kept;
    kept = required(state, "state").state.explain();
    required(text, "text") = kept.c_str();
  });
}
