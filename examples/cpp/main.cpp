// Feeds a model's output "next" back to its input "total" on the GPU, and reads it once: example MODEL [DEVICE]
#include <array>
#include <iostream>
#include <zerobind/zerobind.hpp>

int main(int argc, char** argv) try {
  if (argc < 2) return 1;
  const char* device = argc > 2 ? argv[2] : "cuda";
  zb::Session session(argv[1], {.device = device});
  zb::State state(session, {.pairs = {{"next", "total"}}});

  const zb::Tensor x = zb::Tensor::from_span(std::array{1.0F, 2.0F, 3.0F}, {1, 3}, device);
  for (int step = 0; step < 100; ++step) state.run({{"x", x}});
  for (const float value : state.get("total").to_vector<float>()) std::cout << value << ' ';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
