// The little of cuDNN's graph API that we use. It is declared here because its headers come only with its 400 MB wheel.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

#include "environment/libraries.hpp"

// Each returns 0 on success.
extern "C" {
int cudnnCreate(void** handle);
int cudnnDestroy(void* handle);
int cudnnSetStream(void* handle, void* stream);
int cudnnBackendCreateDescriptor(int kind, void** descriptor);
int cudnnBackendDestroyDescriptor(void* descriptor);
int cudnnBackendSetAttribute(void* descriptor, int name, int type, std::int64_t count, const void* values);
int cudnnBackendGetAttribute(void* descriptor, int name, int type, std::int64_t room, std::int64_t* count,
                             void* values);
int cudnnBackendFinalize(void* descriptor);
int cudnnBackendExecute(void* handle, void* plan, void* pack);
}

namespace zerobind::cudnn {

// clang-format off
enum Kind {
  kPointwise = 0, kConvolution = 1, kEngine = 2, kConfiguration = 3, kHeuristics = 4, kPlan = 5, kForward = 10,
  kApply = 13, kGraph = 15, kPack = 16, kTensor = 17
};

enum Type {
  kHandle = 0, kDataType = 1, kBoolean = 2, kInt64 = 3, kFloatValue = 4, kAddress = 6, kModeOfConvolution = 7,
  kModeOfHeuristics = 8, kNanRule = 10, kNumericalNote = 11, kModeOfPointwise = 14, kDescriptor = 15,
  kBehaviourNote = 19
};

enum Name {
  kPointwiseMode = 0, kPointwiseComputeType, kPointwiseNan,
  kConvolutionComputeType = 100, kConvolutionMode, kConvolutionDilations, kConvolutionStrides, kConvolutionPadsAfter,
  kConvolutionPadsBefore, kConvolutionSpatialAxes,
  kHeuristicsMode = 200, kHeuristicsGraph, kHeuristicsResults,
  kConfigurationEngine = 300,
  kPlanHandle = 400, kPlanConfiguration, kPlanWorkspace,
  kForwardAlpha = 700, kForwardBeta, kForwardDetails, kForwardWeights, kForwardInput, kForwardOutput,
  kApplyDetails = 750, kApplyInput, kApplyOther, kApplyOutput,
  kGraphHandle = 800, kGraphOperations,
  kTensorAlignment = 900, kTensorType, kTensorShape, kTensorStrides, kTensorId = 906, kTensorIsVirtual,
  kPackIds = 1000, kPackAddresses, kPackWorkspace = 1003,
  kEngineNumericalNotes = 1303, kEngineBehaviourNotes = 1305
};

inline constexpr int kFloat = 0, kHalf = 2, kBfloat16 = 9;
inline constexpr int kAdd = 0, kRelu = 100, kCrossCorrelation = 1, kPropagateNan = 1;
inline constexpr int kFallbackHeuristics = 2, kFastHeuristics = 3;
inline constexpr int kUsesTensorCores = 0, kNarrowsInputs = 1, kNarrowsSums = 2, kIsNotDeterministic = 4;
inline constexpr int kIsCompiledAtRunTime = 0;
// clang-format on

// The copy that ORT uses.
class Library {
  static void* symbol(const char* name);

 public:
  ZB_IMPORT(cudnnCreate);
  ZB_IMPORT(cudnnDestroy);
  ZB_IMPORT(cudnnSetStream);
  ZB_IMPORT(cudnnBackendCreateDescriptor);
  ZB_IMPORT(cudnnBackendDestroyDescriptor);
  ZB_IMPORT(cudnnBackendSetAttribute);
  ZB_IMPORT(cudnnBackendGetAttribute);
  ZB_IMPORT(cudnnBackendFinalize);
  ZB_IMPORT(cudnnBackendExecute);
};

const Library& library();

#define ZB_CUDNN(function, ...) ::zerobind::check_status(::zerobind::cudnn::library().function(__VA_ARGS__), #function)

using Descriptor = std::shared_ptr<void>;

// They are only borrowed. With none, the attribute is left unset.
struct Values {
  const void* first = nullptr;
  std::size_t count = 0;
};
Values one(const auto& value) { return {static_cast<const void*>(&value), 1}; }
Values many(const auto& values) { return {static_cast<const void*>(values.data()), values.size()}; }

struct Attribute {
  Name name;
  Type type;
  Values values;
};

std::shared_ptr<void> create_handle();
Descriptor create(Kind kind);
// Null if cuDNN does not support it.
Descriptor make(Kind kind, std::initializer_list<Attribute> attributes);

// The part of `room` that was filled.
template <class Item, std::size_t kSize>
std::span<Item> read(void* descriptor, Name name, Type type, std::span<Item, kSize> room) {
  std::int64_t count = 0;
  ZB_CUDNN(cudnnBackendGetAttribute, descriptor, name, type, std::ssize(room), &count, static_cast<void*>(room.data()));
  return std::span<Item>(room).first(std::min(static_cast<std::size_t>(count), room.size()));
}

}  // namespace zerobind::cudnn
