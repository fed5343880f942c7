#include "fuse/graph/types.hpp"

namespace zerobind::fuse {
namespace {

constexpr std::string_view kFirstLikeInput =
    " Abs Acos Acosh Add Asin Asinh Atan Atanh Attention AveragePool BatchNormalization BitShift BitwiseAnd BitwiseNot"
    " BitwiseOr BitwiseXor Ceil Celu CenterCropPad Clip Col2Im Compress Concat Conv ConvTranspose Cos Cosh CumSum"
    " DeformConv DepthToSpace Div Dropout Einsum Elu Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gelu"
    " Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample GroupNormalization HardSigmoid HardSwish Hardmax"
    " Identity InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax LpNormalization LpPool MatMul Max"
    " MaxPool MaxUnpool Mean MeanVarianceNormalization Min Mish Mod Mul Neg PRelu Pad Pow Range Reciprocal ReduceL1"
    " ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu"
    " Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round Scatter ScatterElements ScatterND Selu Shrink"
    " Sigmoid Sign Sin Sinh Slice Softmax Softplus Softsign SpaceToDepth Sqrt Squeeze Sub Sum Swish Tan Tanh"
    " ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample ";
constexpr std::string_view kAllLikeInput = " GRU LSTM RNN Split ";
constexpr std::string_view kLikeSecondInput = " CastLike RMSNormalization Where ";
constexpr std::string_view kBoolean = " And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or Xor ";
// All outputs but one that is like the input.
constexpr std::string_view kIndices = " ArgMax ArgMin MaxPool NonMaxSuppression NonZero Shape Size TopK Unique ";

}  // namespace

MaybeType infer_type(const model::Node& node, std::size_t output, std::span<const MaybeType> inputs) {
  if (!node.domain.empty() || inputs.empty()) return std::nullopt;
  const auto is_in = [&](std::string_view types) { return model::lists(types, node.type); };
  if ((output == 0 && is_in(kFirstLikeInput)) || is_in(kAllLikeInput)) return inputs[0];
  if (is_in(kLikeSecondInput) && inputs.size() > 1) return inputs[1];
  if (is_in(kBoolean)) return ElementType::boolean;
  if (is_in(kIndices)) return ElementType::int64;
  if (node.type == "Cast")
    return element_type_from_onnx(
        static_cast<int>(std::clamp<std::int64_t>(node.attribute("to", std::int64_t{0}), 0, INT32_MAX)));
  if (node.type != "ConstantOfShape") return std::nullopt;
  const auto* value = node.find<model::Constant>("value");
  return value != nullptr ? value->type : ElementType::float32;
}

}  // namespace zerobind::fuse
