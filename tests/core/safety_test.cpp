// The two judgements that decide whether a recording is trusted.
#include <gtest/gtest.h>

#include <cmath>

#include "ort/graph_facts.hpp"
#include "replay/agreement.hpp"

namespace zerobind {
namespace {

model::Graph graph_of(const char* type, std::vector<model::Graph> subgraphs = {}, const char* domain = "") {
  return {{{"node", domain, type, {"x"}, std::move(subgraphs)}}, {"y"}, {}};
}

TEST(GraphFacts, AllowsOnlyKnownOperators) {
  EXPECT_EQ(ort::examine(graph_of("Conv")).obstacle, "");
  EXPECT_EQ(ort::examine(graph_of("BiasGelu", {}, "com.microsoft")).obstacle, "");
  EXPECT_EQ(ort::examine(graph_of("Con")).obstacle, "Con 'node' is not known to be safe to record");
  EXPECT_NE(ort::examine(graph_of("Conv", {}, "elsewhere")).obstacle, "");
  EXPECT_EQ(ort::examine(graph_of("MemcpyToHost")).downloads, 1U);
}

TEST(GraphFacts, LooksInsideSubgraphs) {
  EXPECT_EQ(ort::examine(graph_of("If", {graph_of("Neg")})).obstacle, "");
  const auto facts = ort::examine(graph_of("If", {graph_of("Neg"), graph_of("If", {graph_of("NonZero")})}));
  EXPECT_FALSE(facts.shapes_repeat);
  EXPECT_TRUE(facts.obstacle.starts_with("NonZero"));
  EXPECT_TRUE(ort::examine(graph_of("If", {{{}, {"c"}, {{"c", {{}, Dims{2}}}}}})).subgraph_returns_constant);
  EXPECT_FALSE(ort::examine(graph_of("If", {{{}, {"c"}, {{"c", {{}, Dims{0}}}}}})).subgraph_returns_constant);
}

template <class Value>
bool agree(ElementType type, std::array<Value, 2> a, std::array<Value, 2> b) {
  return replay::difference(View::dense(a.data(), kHost, type, {2}), View::dense(b.data(), kHost, type, {2})) < 1e-4;
}

TEST(Agreement, AllowsRoundingAndNothingElse) {
  EXPECT_TRUE(agree<float>(ElementType::float32, {100, 0}, {100.001F, 0.001F}));
  EXPECT_TRUE(agree<float>(ElementType::float32, {NAN, 1}, {NAN, 1}));
  EXPECT_FALSE(agree<float>(ElementType::float32, {100, 0}, {100, 1}));
  EXPECT_FALSE(agree<float>(ElementType::float32, {INFINITY, 0}, {INFINITY, 1}));
  EXPECT_FALSE(agree<float>(ElementType::float32, {100, 0}, {100, NAN}));
  EXPECT_FALSE(agree<int>(ElementType::int32, {1'000'000, 0}, {1'000'000, 1}));
}

}  // namespace
}  // namespace zerobind
