#include <gtest/gtest.h>

#include <iterator>

#include "environment/nvrtc.hpp"
#include "fuse/graph/extract.hpp"

namespace zerobind::fuse {
namespace {

using Words = std::vector<std::string>;
using Shapes = std::map<std::string, Dims>;

// Each line is an output, an operator and its inputs. All inputs are floats.
model::Graph graph_of(const Words& lines, const Shapes& inputs, Words outputs = {"y"}) {
  model::Graph graph{{}, std::move(outputs)};
  for (const auto& [name, shape] : inputs) graph.types[graph.inputs.emplace_back(name)] = ElementType::float32;
  for (const std::string& line : lines) {
    std::istringstream stream(line);
    const Words words{std::istream_iterator<std::string>(stream), {}};
    model::Node& node = graph.nodes.emplace_back("", "", words[1], Words(words.begin() + 2, words.end()));
    node.outputs = {words[0]};
    if (node.type == "Conv" || node.type == "MaxPool") node.attributes["kernel_shape"] = Integers{1, 1};
  }
  return graph;
}

// For each node, its level if it is taken, and otherwise 0.
std::vector<int> levels(const model::Graph& graph) {
  std::vector<int> found;
  for (const Placement place : partition(Survey(graph, 18, nullptr))) found.push_back(place.is_taken ? place.level : 0);
  return found;
}

Schedule plan(const Words& lines, const Shapes& inputs, const Words& outputs = {"y"}) {
  const model::Graph graph = graph_of(lines, inputs, outputs);
  const Survey survey(graph, 18, nullptr);
  const Region region = extract_region(survey, partition(survey), outputs);
  std::vector<Dims> shapes;
  shapes.reserve(region.inputs.size());
  for (const auto& input : region.inputs) shapes.push_back(inputs.at(input.name));
  return plan_region(region, shapes, {true, true, [](const auto&) { return std::make_shared<ConvolutionPlan>(); }})
      .schedule;
}

// Also compiles each kernel.
std::string launches(const Schedule& schedule) {
  Words kinds;
  for (const Step& step : schedule.steps()) {
    const auto* kernel = std::get_if<KernelStep>(&step);
    if (kernel == nullptr) {
      kinds.emplace_back(std::holds_alternative<GemmStep>(step) ? "cuBLAS" : "cuDNN");
      continue;
    }
    const std::string& task = kernel->form.task;
    for (const int architecture : {task.starts_with("Tile<") ? 80 : 75, 90})
      EXPECT_TRUE(compile_cuda(write_source(kernel->form), architecture).starts_with("\177ELF"));
    kinds.push_back(task.substr(0, task.find('<')));
  }
  return join(kinds);
}

TEST(Partition, SplitsAtAnOperatorThatOnlyOrtHas) {
  const Words lines{"a Neg x", "b Exp a", "c Softsign b", "d Add c a", "y Relu d"};
  EXPECT_EQ(levels(graph_of(lines, {{"x", {}}})), (std::vector{1, 1, 0, 3, 3}));
}

TEST(Partition, LeavesWhatWouldGainNothing) {
  EXPECT_EQ(levels(graph_of({"a Flatten x", "y Neg a"}, {{"x", {}}})), (std::vector{0, 0}));
  EXPECT_EQ(levels(graph_of({"s Shape x", "t Neg s", "y Abs t"}, {{"x", {}}})), (std::vector{0, 0, 0}));
}

TEST(Partition, LeavesANodeThatIsNotExactlyAsExpected) {
  const model::Graph sound = graph_of({"a Neg x", "b Add a z", "y Relu b"}, {{"x", {}}, {"z", {}}});
  ASSERT_EQ(levels(sound)[1], 1);
  std::vector<model::Graph> changed(5, sound);
  changed[0].nodes[1].attributes["axis"] = std::int64_t{0};
  changed[1].nodes[1].domain = "elsewhere";
  changed[2].nodes[1].inputs.emplace_back("x");
  changed[3].types["z"] = ElementType::float16;
  changed[4].nodes[1].inputs.emplace_back();
  for (const model::Graph& graph : changed) EXPECT_EQ(levels(graph)[1], 0);
}

TEST(Survey, NoticesAGraphThatIsOutOfOrder) {
  EXPECT_TRUE(Survey(graph_of({"a Neg x", "y Exp a"}, {{"x", {}}}), 18, nullptr).is_sound());
  EXPECT_FALSE(Survey(graph_of({"y Exp a", "a Neg x"}, {{"x", {}}}), 18, nullptr).is_sound());
}

TEST(Plan, MakesAChainOneKernelWithNoScratch) {
  const Schedule schedule =
      plan({"t Transpose x", "s Sigmoid t", "m Mul t s", "y Add m b"}, {{"x", {9, 7}}, {"b", {9}}});
  EXPECT_EQ(launches(schedule), "Map");
  EXPECT_EQ(schedule.scratch_bytes(), 0U);
}

TEST(Plan, FinishesASmallProductInItsOwnKernel) {
  const Words lines{"p MatMul x w", "s Add p b", "y Relu s"};
  EXPECT_EQ(launches(plan(lines, {{"x", {1, 512}}, {"w", {512, 64}}, {"b", {64}}})), "Product");
  EXPECT_EQ(launches(plan(lines, {{"x", {64, 512}}, {"w", {512, 64}}, {"b", {64}}})), "Tile");
  EXPECT_EQ(launches(plan(lines, {{"x", {999, 512}}, {"w", {512, 64}}, {"b", {64}}})), "cuBLAS, Map");
}

TEST(Plan, MakesAttentionOneKernelUnlessItsWeightsAreWanted) {
  const Words lines{"s MatMul q k", "m Add s mask", "p Softmax m", "y MatMul p v"};
  const Shapes shapes{{"q", {8, 1, 64}}, {"k", {8, 64, 30}}, {"mask", {30}}, {"v", {8, 30, 64}}};
  EXPECT_EQ(launches(plan(lines, shapes)), "Attention");
  EXPECT_EQ(launches(plan(lines, shapes, {"p", "y"})), "cuBLAS, Rows, cuBLAS");
}

TEST(Plan, GivesAConvolutionItsBiasResidualAndRelu) {
  const Words lines{"p MaxPool x", "c Conv p w b", "s Add c p", "r Relu s", "y GlobalAveragePool r"};
  const Schedule schedule = plan(lines, {{"x", {2, 8, 5, 5}}, {"w", {8, 8, 1, 1}}, {"b", {8}}});
  EXPECT_EQ(launches(schedule), "Map, Sliding, cuDNN, Rows");
}

TEST(Plan, KeepsNamesAndSizesOutOfSource) {
  const auto source = [](const std::string& name, std::int64_t size) {
    return write_source(std::get<KernelStep>(plan({"a Neg " + name, "y Exp a"}, {{name, {size}}}).steps()[0]).form);
  };
  EXPECT_EQ(source("x", 5), source("\";evil();", 123456));
}

TEST(Plan, SplitsWorkThatOneLaunchCannotIndex) {
  const Schedule schedule = plan({"a Neg x", "y Exp a"}, {{"x", {std::int64_t{1} << 33}}});
  std::size_t elements = 0;
  for (const Step& step : schedule.steps()) elements += std::size_t{std::get<KernelStep>(step).blocks} * 1024;
  EXPECT_GT(schedule.steps().size(), 1U);
  EXPECT_EQ(elements, std::size_t{1} << 33U);
}

}  // namespace
}  // namespace zerobind::fuse
