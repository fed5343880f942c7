#include "fuse/region_operator.hpp"

#include <list>
#include <map>

#include "device/program.hpp"
#include "fuse/generated.hpp"

namespace zerobind::fuse {
namespace {

// Queues a plan's steps.
class Run {
 public:
  Run(ort::OperatorCall& call, const RegionPlan& plan, std::vector<std::byte*> inputs, Convolutions& convolutions)
      : call_(call), schedule_(plan.schedule), convolutions_(convolutions), inputs_(std::move(inputs)) {
    for (const Dims& shape : plan.output_shapes) outputs_.push_back(call.output(outputs_.size(), shape).data);
    if (schedule_.scratch_bytes() > 0) scratch_ = call.scratch(schedule_.scratch_bytes());
  }

  void queue() {
    upload_constants();
    for (const Step& step : schedule_.steps()) std::visit([&](const auto& work) { queue(work); }, step);
  }

 private:
  std::byte* find(const Address& address) const {
    if (!address.buffer) return nullptr;
    const Buffer& buffer = *address.buffer;
    if (buffer.kind == Buffer::Kind::input) return inputs_[buffer.port] + address.offset;
    return (buffer.kind == Buffer::Kind::output ? outputs_[buffer.port] : scratch_ + buffer.scratch_offset) +
           address.offset;
  }

  void upload_constants() const {
    std::vector<std::byte> constants = schedule_.constants();
    for (const Step& step : schedule_.steps()) {
      const auto* products = std::get_if<GemmStep>(&step);
      const std::size_t count = products != nullptr ? products->operands.size() : 0;
      for (std::size_t i = 0; count > 1 && i < 3 * count; ++i) {
        write_word(constants, products->table_offset + i * sizeof(void*),
                   address_of(find(products->operands[i % count][i / count])));
      }
    }
    call_.upload({scratch_, constants.data(), constants.size()});
  }

  void queue(const KernelStep& step) const {
    std::vector<std::byte> arguments(step.form.task_bytes * step.form.capacity);
    std::ranges::copy(step.arguments, arguments.begin());
    for (const auto& [offset, address] : step.addresses) write_word(arguments, offset, address_of(find(address)));
    start_kernel(call_.device(), call_.stream(), step, std::move(arguments));
  }

  void queue(const GemmStep& step) const {
    const auto& [left, right, result] = step.operands[0];
    if (step.operands.size() == 1) return step.gemm.run(call_.cublas_handle(), find(left), find(right), find(result));
    step.gemm.run_several(call_.cublas_handle(), reinterpret_cast<void* const*>(scratch_ + step.table_offset),
                          std::ssize(step.operands));
  }

  void queue(const ConvolutionStep& step) const {
    std::array<void*, Convolution::kOperands> operands{};
    std::ranges::transform(step.operands, operands.begin(), [&](const Address& address) { return find(address); });
    convolutions_.run(*step.plan, operands, call_.stream());
  }

  ort::OperatorCall& call_;
  const Schedule& schedule_;
  Convolutions& convolutions_;
  std::vector<std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
  std::byte* scratch_ = nullptr;
};

// ORT runs a session for one thread at a time, so nothing here is locked.
class RegionOperator {
 public:
  RegionOperator(Region region, bool allows_tf32, std::shared_ptr<Convolutions> convolutions)
      : region_(std::move(region)), allows_tf32_(allows_tf32), convolutions_(std::move(convolutions)) {}

  void run(ort::OperatorCall& call) {
    std::vector<Dims> shapes;
    std::vector<std::byte*> inputs;
    for (std::size_t port = 0; port < region_.inputs.size(); ++port) {
      const View input = call.input(port);
      shapes.push_back(input.shape);
      inputs.push_back(input.data);
    }
    Run(call, plan_for(call.device(), std::move(shapes)), std::move(inputs), *convolutions_).queue();
  }

 private:
  using Known = std::pair<std::vector<Dims>, RegionPlan>;

  const RegionPlan& plan_for(Device& device, std::vector<Dims> shapes) {
    constexpr std::size_t kMostPlans = 32;
    if (const auto found = std::ranges::find(recent_, shapes, &Known::first); found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
      return found->second;
    }
    const auto plan_convolution = [&](const Convolution& convolution) { return convolutions_->plan(convolution); };
    RegionPlan plan = plan_region(region_, shapes, {allows_tf32_, has_tf32_instructions(device), plan_convolution});
    find_kernels(device, plan.schedule);
    if (recent_.size() == kMostPlans) recent_.pop_back();
    return recent_.emplace_front(std::move(shapes), std::move(plan)).second;
  }

  // Those that are new are loaded together, so that they compile at once.
  void find_kernels(Device& device, Schedule& schedule) {
    std::vector<KernelStep*> missing;
    std::vector<std::string> sources;
    for (Step& step : schedule.steps()) {
      auto* kernel = std::get_if<KernelStep>(&step);
      if (kernel == nullptr) continue;
      if (const auto found = functions_.find(kernel->form); found != functions_.end()) {
        kernel->function = found->second;
      } else {
        missing.push_back(kernel);
        sources.push_back(write_source(kernel->form));
      }
    }
    if (missing.empty()) return;
    const std::vector<void*> loaded = load_kernels(device, sources);
    for (std::size_t i = 0; i < missing.size(); ++i) missing[i]->function = functions_[missing[i]->form] = loaded[i];
  }

  Region region_;
  bool allows_tf32_;
  std::shared_ptr<Convolutions> convolutions_;
  std::list<Known> recent_;
  std::map<KernelForm, void*> functions_;
};

}  // namespace

ort::Operator make_operator(Region region, bool allows_tf32, std::shared_ptr<Convolutions> convolutions) {
  ort::Operator definition;
  for (const Region::Input& input : region.inputs) definition.inputs.push_back({input.type});
  for (const Region::Port& output : region.outputs) definition.outputs.push_back({output.type});
  definition.run = [shared = std::make_shared<RegionOperator>(std::move(region), allows_tf32, std::move(convolutions))](
                       ort::OperatorCall& call) { shared->run(call); };
  return definition;
}

}  // namespace zerobind::fuse
