#include "device/program.hpp"

namespace zerobind {
namespace {

// The launches that are at this end of no edge.
std::vector<std::size_t> loose_ends(const Program& program, std::size_t Program::Edge::* end) {
  std::vector<bool> tied(program.launches.size());
  for (const auto& edge : program.edges) tied[edge.*end] = true;
  std::vector<std::size_t> loose;
  for (std::size_t launch = 0; launch < tied.size(); ++launch) {
    if (!tied[launch]) loose.push_back(launch);
  }
  return loose;
}

}  // namespace

std::size_t Program::run_first(Launch launch) {
  const std::size_t added = launches.size();
  for (const std::size_t root : loose_ends(*this, &Edge::to)) edges.push_back({added, root});
  launches.push_back(std::move(launch));
  return added;
}

std::size_t Program::run_last(Launch launch) {
  const std::size_t added = launches.size();
  for (const std::size_t leaf : loose_ends(*this, &Edge::from)) edges.push_back({leaf, added});
  launches.push_back(std::move(launch));
  return added;
}

}  // namespace zerobind
