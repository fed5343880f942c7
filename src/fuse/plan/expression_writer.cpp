#include "fuse/plan/expression_writer.hpp"

namespace zerobind::fuse {
namespace {

#define ZB_NAME(name, result) #name,
constexpr std::array kNames{ZB_FUNCTIONS_OF_ANY_NUMBER(ZB_NAME) ZB_FUNCTIONS_OF_REALS(ZB_NAME)};

const char* computed_name(ElementType type) { return is_real(type) ? "float" : "Offset"; }

class ExpressionWriter {
 public:
  ExpressionWriter(const Value& value, std::span<const Source> sources)
      : value_(value), sources_(sources), is_done_(value.terms.size()) {}

  void write_members(std::string& out, bool stores) {
    std::size_t maxima = 0;
    for (const Term& term : value_.terms) {
      if (!term.is_reduction()) continue;
      if (term.function == Function::maximum) maxima |= std::size_t{1} << pass_;
      add_pass(static_cast<std::size_t>(term.operands[0]));
    }
    add_pass(value_.terms.size() - 1);
    append_text(
        out, "using Stored = ", stored_name(value_.type()), ";\nusing Result = ", computed_name(value_.type()),
        ";\nstatic constexpr bool kStores = ", stores ? "true" : "false",
        ";\nstatic constexpr Size kReductions = ", pass_ - 1, ", kMaxima = ", maxima,
        ";\ntemplate <unsigned kCount>\nstruct Terms {\n", terms_,
        "};\ntemplate <unsigned kPass, unsigned kCount>\nvoid fetch(Place at, Terms<kCount>& t) const {\n", fetches_,
        "}\ntemplate <unsigned kPass, class Number, unsigned kCount>\n"
        "void compute(Place at, const float* reduced, const float* given, Terms<kCount>& t, Number (&out)[kCount]) "
        "const {\n"
        "#pragma unroll\nfor (unsigned i = 0; i < kCount; ++i) {\n",
        computations_, "}\n}\n");
  }

 private:
  void add_pass(std::size_t result) {
    for (std::string* part : {&fetches_, &computations_}) append_text(*part, "if constexpr (kPass == ", pass_, ") {\n");
    add_term(result);
    append_text(fetches_, "}\n");
    append_text(computations_, "out[i] = t._", result, "[i];\n}\n");
    ++pass_;
  }

  // After its operands, in the first pass that needs it.
  void add_term(std::size_t index) {
    if (is_done_[index]) return;
    is_done_[index] = true;
    const Term& term = value_.terms[index];
    std::string operands;
    for (const int operand : term.operands) {
      if (operand < 0 || term.is_reduction()) break;
      add_term(static_cast<std::size_t>(operand));
      append_text(operands, operands.empty() ? "t._" : ", t._", operand, "[i]");
    }
    append_text(terms_, computed_name(term.type), " _", index, "[kCount];\n");
    const auto array = static_cast<std::size_t>(term.array);
    if (term.function == Function::load && sources_[array].kind == Source::array) {
      return append_text(fetches_, "load<", stored_name(value_.arrays[array].type), ">(at, ", sources_[array].index,
                         ", t._", index, ");\n");
    }
    append_text(computations_, "t._", index, "[i] = ");
    write_formula(index, operands);
    append_text(computations_, ";\n");
  }

  void write_formula(std::size_t index, const std::string& operands) {
    const Term& term = value_.terms[index];
    std::string& out = computations_;
    if (term.is_reduction())
      return append_text(out, "reduced[",
                         std::ranges::count_if(std::span(value_.terms).first(index), &Term::is_reduction), "]");
    if (term.array >= 0) {
      const auto [kind, at] = sources_[static_cast<std::size_t>(term.array)];
      if (kind == Source::given) return append_text(out, "given[i]");
      if (kind == Source::number) return append_text(out, "number<", computed_name(term.type), ">(", at, ")");
      return append_text(out, term.function == Function::pick ? "pick<" : "put<", stored_name(term.type), ">(at, ", at,
                         ", i, ", operands, ")");
    }
    const bool rounds = term.function == Function::cast || !is_real(term.type);
    if (rounds) append_text(out, "widen(narrow<", stored_name(term.type), ">(");
    if (term.function != Function::cast) {
      const Term& typical =
          value_.terms[static_cast<std::size_t>(term.operands[term.function == Function::choose ? 1 : 0])];
      append_text(out, "functions::", kNames.at(static_cast<std::size_t>(term.function)), "<",
                  computed_name(typical.type), ">");
    }
    append_text(out, "(", operands, rounds ? ")))" : ")");
  }

  const Value& value_;
  std::span<const Source> sources_;
  std::vector<bool> is_done_;
  std::size_t pass_ = 0;
  std::string terms_;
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

void write_expression(std::string& out, const Value& value, std::span<const Source> sources, bool stores) {
  ExpressionWriter(value, sources).write_members(out, stores);
}

}  // namespace zerobind::fuse
