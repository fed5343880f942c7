// through_zerobind c|cpp linear|large|lstm MODEL
#include <array>
#include <zerobind/zerobind.hpp>

#include "serve.hpp"

int main(int /*argc*/, char** argv) try {
  const bool is_c = std::string_view(argv[1]) == "c";
  const bool is_lstm = std::string_view(argv[2]) == "lstm";
  zb::Session session(argv[3]);
  std::optional<zb::State> state;
  if (is_lstm) state.emplace(session, zb::StateOptions{.pairs = {{"hn", "h"}, {"cn", "c"}}});
  const auto shapes = shapes_for(argv[2]);
  const auto make_input = [&](int number) { return zb::Tensor::from_span(input_values(shapes[0], number), shapes[0]); };
  const std::array xs{make_input(0), make_input(1)};
  const zb::Tensor y = zb::Tensor::empty(zb::type_of<float>, shapes[1]);
  std::size_t turn = 0;
  const auto in_cpp = [&] {
    const zb::Tensor& x = xs[turn++ % 2];
    is_lstm ? state->run_into({{"x", x}}, {{"y", y}}) : session.run_into({{"x", x}}, {{"y", y}});
  };
  zb_input input{};
  zb_output output{};
  output.tensor = y.handle();
  const zb_call call{sizeof call, &input, 1, &output, 1, 0, nullptr, nullptr, 0, {}, nullptr, nullptr};
  const auto in_c = [&] {
    input.tensor = xs[turn++ % 2].handle();
    zb::check(is_lstm ? zb_state_step(state->handle(), &call) : zb_session_run(session.handle(), &call));
  };
  Workload workload{in_cpp, [&] { y.wait_until_read(); }, {}};
  if (is_c) workload.call = in_c;
  for (int i = 0; i < kCheckedCalls; ++i) workload.call();
  workload.result = y.to_vector<float>();
  serve(workload);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
