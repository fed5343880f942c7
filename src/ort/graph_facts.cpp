#include "ort/graph_facts.hpp"

#include <string_view>

#include "base/error.hpp"
#include "ort/operator.hpp"

namespace zerobind::ort {
namespace {

// Operators whose GPU work is fixed by shapes, attributes and the values that ORT reads on the host. Some that are
// missing, such as NonZero, record with no error and then replay wrongly.
constexpr std::string_view kRecordable =
    " Abs Acos Acosh Add Affine AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool"
    " BatchNormalization BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip"
    " Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh Crop CumSum DeformConv DepthToSpace"
    " DequantizeLinear Div Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor Gather GatherElements GatherND Gelu"
    " Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample GroupNormalization HardSigmoid HardSwish"
    " Identity If ImageScaler InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu Less LessOrEqual Log"
    " LogSoftmax LpNormalization MatMul MatMulInteger Max MaxPool Mean MemcpyFromHost Min Mish Mod Mul Neg Not OneHot"
    " OptionalGetElement OptionalHasElement Or PRelu Pad ParametricSoftplus Pow QuantizeLinear RMSNormalization Range"
    " Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"
    " ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round ScaledTanh Scatter"
    " ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign SimplifiedLayerNormalization Sin Sinh Size Slice"
    " Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh ThresholdedRelu Tile TopK"
    " Transpose Trilu Unsqueeze Upsample Where Xor ";

constexpr std::string_view kRecordableFromMicrosoft =
    " Attention BiasAdd BiasGelu BiasSoftmax BiasSplitGelu DequantizeLinear EmbedLayerNormalization FastGelu FusedGemm"
    " FusedMatMul Gelu GemmFastGelu GridSample GroupNorm MultiHeadAttention NhwcConv QuantizeLinear QuickGelu"
    " RelativePositionBias RotaryEmbedding SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization"
    " TransposeMatMul Trilu ";

constexpr std::string_view kRandom =
    " Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike ";
constexpr std::string_view kRecurrent = " GRU LSTM RNN ";
constexpr std::string_view kSizedByValues = " Compress NonMaxSuppression NonZero Unique ";

bool is_recordable(const model::Node& node) {
  if (node.domain == kOwnDomain) return true;
  if (node.domain == "com.microsoft") return model::lists(kRecordableFromMicrosoft, node.type);
  if (!node.domain.empty() && node.domain != "com.ms.internal.nhwc") return false;
  // The third input turns training on.
  return model::lists(kRecordable, node.type) || (node.type == "Dropout" && node.inputs.size() < 3);
}

std::string describe_obstacle(const model::Node& node) {
  if (node.type == "MemcpyToHost") return text("the host reads '", node.inputs.at(0), "', which the GPU computes");
  const std::string subject = node.name.empty() ? node.type : text(node.type, " '", node.name, "'");
  if (model::lists(kRandom, node.type)) return subject + " draws new random numbers on each run";
  if (model::lists(kRecurrent, node.type))
    return subject + " uses cuDNN's RNN call, whose capture disturbs other threads";
  if (model::lists(kSizedByValues, node.type)) return subject + " has an output whose shape depends on values";
  return subject + " is not known to be safe to record";
}

void note_obstacle(GraphFacts& facts, const std::string& obstacle) {
  if (facts.obstacle.empty()) facts.obstacle = obstacle;
}

bool is_empty(const model::Constant& constant) { return constant.shape && constant.shape->product() == 0; }

void examine_nodes(const model::Graph& graph, GraphFacts& facts) {
  for (const model::Node& node : graph.nodes) {
    facts.read_values.insert(node.inputs.begin(), node.inputs.end());
    if (!is_recordable(node)) note_obstacle(facts, describe_obstacle(node));
    if (node.type == "MemcpyToHost") ++facts.download_nodes;
    if (model::lists(kSizedByValues, node.type)) facts.shapes_repeat = false;
    for (const model::Graph& subgraph : node.subgraphs) {
      examine_nodes(subgraph, facts);
      for (const std::string& output : subgraph.outputs) {
        facts.read_values.insert(output);
        const auto constant = subgraph.initializers.find(output);
        if (constant == subgraph.initializers.end() || is_empty(constant->second)) continue;
        facts.subgraph_returns_constant = true;
        note_obstacle(facts,
                      text("a subgraph returns the constant '", output, "', which ORT copies outside the stream"));
      }
    }
  }
}

}  // namespace

GraphFacts examine(const model::Graph& graph) {
  GraphFacts facts;
  examine_nodes(graph, facts);
  for (const std::string& output : graph.outputs) {
    if (graph.initializers.contains(output)) facts.constant_outputs.insert(output);
  }
  for (const model::Node& node : graph.nodes) {
    if (node.type == "MemcpyToHost") ++facts.downloads;
  }
  return facts;
}

}  // namespace zerobind::ort
