#include "fuse/plan/kernel_form.hpp"

namespace zerobind::fuse {
namespace {

#define ZB_NAME(name, result) #name,
constexpr std::array kNames{ZB_FUNCTIONS_OF_ANY_NUMBER(ZB_NAME) ZB_FUNCTIONS_OF_REALS(ZB_NAME)};

const char* computed_name(ElementType type) { return is_real(type) ? "float" : "Offset"; }

class ExpressionWriter {
 public:
  explicit ExpressionWriter(const Expression& expression) : expression_(expression), is_done_(terms().size()) {}

  std::string write(const std::string& name) {
    std::size_t maxima = 0;
    for (const Term& term : terms()) {
      if (!term.is_reduction()) continue;
      if (term.function == Function::maximum) maxima |= std::size_t{1} << pass_;
      add_pass(static_cast<std::size_t>(term.operands[0]));
    }
    add_pass(terms().size() - 1);
    const auto count = [&](Source::Kind kind) { return std::ranges::count(expression_.sources, kind, &Source::kind); };
    const ElementType type = terms().back().type;
    return spell(
        "struct ", name, " : Operands<", 1 + count(Source::array), ", ", std::max(count(Source::number), 1L),
        "> {\nusing Stored = ", stored_name(type), ";\nusing Result = ", computed_name(type),
        ";\nstatic constexpr bool kStores = ", expression_.stores ? "true" : "false",
        ";\nstatic constexpr Size kReductions = ", pass_ - 1, ", kMaxima = ", maxima,
        ";\ntemplate <unsigned kCount>\nstruct Terms {\n", members_,
        "};\ntemplate <unsigned kPass, unsigned kCount>\nvoid fetch(Place at, Terms<kCount>& t) const {\n", fetches_,
        "}\ntemplate <unsigned kPass, class Number, unsigned kCount>\n"
        "void compute(Place at, const float* reduced, const float* given, Terms<kCount>& t, Number (&out)[kCount]) "
        "const {\n"
        "#pragma unroll\nfor (unsigned i = 0; i < kCount; ++i) {\n",
        computations_, "}\n}\n};\n");
  }

 private:
  std::span<const Term> terms() const { return expression_.terms; }
  const Source& source_of(const Term& term) const { return expression_.sources[static_cast<std::size_t>(term.array)]; }

  void add_pass(std::size_t result) {
    for (std::string* part : {&fetches_, &computations_}) *part += spell("if constexpr (kPass == ", pass_, ") {\n");
    add_term(result);
    fetches_ += "}\n";
    computations_ += spell("out[i] = t._", result, "[i];\n}\n");
    ++pass_;
  }

  // After its operands, in the first pass that needs it.
  void add_term(std::size_t index) {
    if (is_done_[index]) return;
    is_done_[index] = true;
    const Term& term = terms()[index];
    std::string operands;
    for (const int operand : term.operands) {
      if (operand < 0 || term.is_reduction()) break;
      add_term(static_cast<std::size_t>(operand));
      operands += spell(operands.empty() ? "t._" : ", t._", operand, "[i]");
    }
    members_ += spell(computed_name(term.type), " _", index, "[kCount];\n");
    if (term.function == Function::load && source_of(term).kind == Source::array) {
      fetches_ +=
          spell("load<", stored_name(source_of(term).type), ">(at, ", source_of(term).index, ", t._", index, ");\n");
    } else {
      computations_ += spell("t._", index, "[i] = ", formula(index, operands), ";\n");
    }
  }

  std::string formula(std::size_t index, const std::string& operands) const {
    const Term& term = terms()[index];
    if (term.is_reduction())
      return spell("reduced[", std::ranges::count_if(terms().first(index), &Term::is_reduction), "]");
    if (term.array >= 0) {
      const Source& source = source_of(term);
      if (source.kind == Source::given) return "given[i]";
      if (source.kind == Source::number) return spell("number<", computed_name(term.type), ">(", source.index, ")");
      return spell(term.function == Function::pick ? "pick<" : "put<", stored_name(term.type), ">(at, ", source.index,
                   ", i, ", operands, ")");
    }
    std::string call = spell("(", operands, ")");
    if (term.function != Function::cast) {
      const Term& typical = terms()[static_cast<std::size_t>(term.operands[term.function == Function::choose ? 1 : 0])];
      call = spell("functions::", kNames.at(static_cast<std::size_t>(term.function)), "<", computed_name(typical.type),
                   ">", call);
    }
    const bool rounds = term.function == Function::cast || !is_real(term.type);
    return rounds ? spell("widen(narrow<", stored_name(term.type), ">(", call, "))") : call;
  }

  const Expression& expression_;
  std::vector<bool> is_done_;
  std::size_t pass_ = 0;
  std::string members_;
  std::string fetches_;
  std::string computations_;
};

}  // namespace

const char* stored_name(ElementType type) {
  using enum ElementType;
  constexpr std::array<std::pair<ElementType, const char*>, 7> kStored{{{float32, "float"},
                                                                        {float16, "Half"},
                                                                        {bfloat16, "BFloat16"},
                                                                        {int64, "Offset"},
                                                                        {int32, "int"},
                                                                        {uint8, "unsigned char"},
                                                                        {boolean, "bool"}}};
  return std::ranges::find(kStored, type, &std::pair<ElementType, const char*>::first)->second;
}

std::string write_source(const KernelForm& form) {
  std::string source =
      spell("#include \"fuse/kernels/", form.header, "\"\nusing namespace zerobind;\nusing namespace fuse;\n");
  for (std::size_t i = 0; i < form.expressions.size(); ++i)
    source += ExpressionWriter(form.expressions[i]).write(expression_name(i));
  return spell(
      source, "using Task = ", form.task, ";\nstatic_assert(sizeof(Task) == ", form.task_bytes,
      ");\nextern \"C\" __global__ __launch_bounds__(kThreads, 2) void zerobind_kernel(const __grid_constant__ "
      "Tasks<Task, ",
      form.capacity, "> tasks) { tasks.run(); }\n");
}

}  // namespace zerobind::fuse
