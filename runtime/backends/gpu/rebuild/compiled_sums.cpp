#include "backends/gpu/rebuild/compiled_sums.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "backends/gpu/rebuild/machine_code.hpp"
#include "core/text.hpp"

namespace futhark_rt::core {
namespace {

using passes::gpu::CompiledSum;
using Words = std::vector<std::string_view>;

struct Instruction {
  int ptx_line;
  int source_line;   // in the kernel itself, also for code that was inlined
  std::string path;  // the lines in the functions that were
  int place;         // counts the lines that were given before it
  std::string_view opcode;
  Words operands;  // the result first

  std::string_view name() const { return opcode.substr(0, opcode.find('.')); }
  bool is_real() const { return opcode.ends_with(".f32") || opcode.ends_with(".f64"); }
  // Without a rounding mode.
  bool is_open() const { return is_real() && opcode.find(".r") == std::string_view::npos; }
  // The assembler takes x + x for 2 * x.
  bool multiplies() const {
    return is_real() &&
           (name() == "mul" || (name() == "add" && operands.size() == 3 && operands[1] == operands[2]));
  }
  bool passes_value_on() const { return name() == "mov" || name() == "neg" || name() == "abs"; }
};

class InstructionReader {
 public:
  void read(std::string_view text, int ptx_line) {
    if (text.ends_with("// quotient")) return;
    Words words = split(text.substr(0, text.find("//")), " \t,;{}");
    std::erase_if(words, [](std::string_view word) { return word.empty() || word.starts_with('@'); });
    if (words.size() >= 4 && words[0] == ".loc") return locate(words);
    if (words.size() < 3 || words[0].starts_with('.') || words[0].starts_with("st.")) return;
    instructions.push_back(
        {ptx_line, site_.line, site_.path, places_, words[0], {words.begin() + 1, words.end()}});
  }

  std::vector<Instruction> instructions;

 private:
  using Place = std::array<std::string_view, 3>;
  struct Site {
    int line = 0;
    std::string path{};
  };

  // .loc FILE LINE COLUMN, and for inlined code: function_name LABEL, inlined_at FILE LINE COLUMN
  void locate(const Words& words) {
    const size_t size = words.size();
    const bool is_inlined = size > 7 && words[size - 4] == "inlined_at";
    const Place place{words[1], words[2], words[3]};
    const Place outer = is_inlined ? Place{words[size - 3], words[size - 2], words[size - 1]} : place;
    const auto found = is_inlined ? sites_.find(outer) : sites_.end();
    site_ =
        found != sites_.end() ? found->second : Site{static_cast<int>(parse_integer(outer[1]).value_or(0))};
    if (is_inlined) site_.path.append(place[1]) += '/';
    sites_[place] = site_;
    ++places_;
  }

  Site site_;
  int places_ = 0;
  std::map<Place, Site> sites_;
};

class SumReader {
 public:
  SumReader(const std::vector<Instruction>& instructions, std::map<int, MachineOperations> machine)
      : machine_(std::move(machine)),
        is_read_(std::any_of(machine_.begin(), machine_.end(),
                             [](const auto& line) { return line.second.fuses || line.second.adds; })) {
    for (const Instruction& instruction : instructions) {
      const auto [place, is_first] = definitions_.emplace(instruction.operands[0], &instruction);
      if (!is_first) place->second = nullptr;
    }
    for (size_t known = SIZE_MAX; known != open_products_.size();) {
      known = open_products_.size();
      for (const Instruction& in : instructions) {
        const bool passes_one = (in.passes_value_on() || in.name() == "selp") &&
                                std::any_of(in.operands.begin() + 1, in.operands.end(),
                                            [&](auto r) { return may_be_product(r); });
        if (passes_one || (in.multiplies() && in.is_open())) open_products_.insert(in.operands[0]);
      }
    }
  }

  std::optional<CompiledSum> sum_in(const Instruction& in) {
    using Kind = CompiledSum::Kind;
    if ((in.name() == "fma" || in.name() == "mad") && in.operands.size() == 4) {
      CompiledSum sum = fused(in, in.operands[3], 0);
      for (const std::string_view factor : {in.operands[1], in.operands[2]})
        if (const Instruction* origin = origin_of(factor);
            origin != nullptr && (origin->multiplies() || origin->name() == "div"))
          sum.factors.insert(origin->source_line);
      return sum;
    }
    if ((in.name() != "add" && in.name() != "sub") || !in.is_open() || in.operands.size() != 3)
      return std::nullopt;

    const std::string_view left = in.operands[1];
    const std::string_view right = in.operands[2];
    const MachineOperations made = machine_[in.ptx_line];
    if (!may_be_product(left) && !may_be_product(right))
      return CompiledSum{.kind = made.fuses && left != right ? Kind::unknown : Kind::alone,
                         .marks = marks_of(in)};
    if (!made.adds && !made.fuses && is_read_)
      return CompiledSum{.kind = Kind::removed, .marks = marks_of(in)};
    if (made.adds == made.fuses) return CompiledSum{Kind::unknown};
    if (made.adds) return CompiledSum{.kind = Kind::after_product, .marks = marks_of(in)};
    // Of two products, the one that was rounded is in the register that is added. Failing that, it is the
    // only one with an instruction of its own.
    const auto is_fused = [&](std::string_view term, std::string_view other) {
      const Instruction* product = product_in(term);
      const Instruction* rival = product_in(other);
      if (product == nullptr || !product->is_open()) return false;
      if (rival == nullptr || !rival->is_open()) return true;
      const bool is_added = is_made_at(*product, made.addend);
      if (is_added != is_made_at(*rival, made.addend)) return !is_added;
      return has_instruction(*rival) && !has_instruction(*product) && scaled_by(*product) == nullptr;
    };
    if (is_fused(left, right) == is_fused(right, left)) return CompiledSum{Kind::unknown};
    return is_fused(left, right) ? fused(in, right, product_in(left)->source_line)
                                 : fused(in, left, product_in(right)->source_line);
  }

 private:
  bool may_be_product(std::string_view operand) const { return open_products_.contains(operand); }

  // The one instruction that makes this value, but for its sign. Null if there are several, or none.
  const Instruction* origin_of(std::string_view operand) const {
    const Instruction* origin = nullptr;
    for (size_t steps = 0; steps <= definitions_.size(); ++steps) {
      const auto found = definitions_.find(operand);
      if (found == definitions_.end()) break;
      origin = found->second;
      if (origin == nullptr || !origin->passes_value_on()) break;
      operand = origin->operands[1];
    }
    return origin;
  }

  const Instruction* product_in(std::string_view operand) const {
    const Instruction* origin = origin_of(operand);
    return origin != nullptr && origin->multiplies() ? origin : nullptr;
  }

  bool has_instruction(const Instruction& in) {
    const MachineOperations made = machine_[in.ptx_line];
    return made.multiplies || made.adds || made.fuses;
  }

  // The assembler may have one instruction for a product and the halving or doubling of it.
  const Instruction* scaled_by(const Instruction& product) const {
    const std::string_view factor = product.operands.back();
    const bool is_power_of_two =
        factor.starts_with("0f") && (factor.ends_with("000000") || factor.ends_with("800000"));
    return is_power_of_two || product.name() == "add" ? product_in(product.operands[1]) : nullptr;
  }

  bool is_made_at(const Instruction& product, int ptx_line) {
    const Instruction* maker = has_instruction(product) ? &product : scaled_by(product);
    return maker != nullptr && maker->ptx_line == ptx_line;
  }

  CompiledSum fused(const Instruction& in, std::string_view addend, int product_line) const {
    CompiledSum sum{CompiledSum::Kind::fused, CompiledSum::kNoProduct, product_line, false, marks_of(in)};
    const Instruction* rounded = product_in(addend);
    if (rounded != nullptr && rounded->source_line > 0) {
      sum.addend = rounded->source_line;
      if (!rounded->path.empty()) sum.marks += " + " + rounded->path;
    } else if (may_be_product(addend)) {
      sum.addend = CompiledSum::kPerhapsProduct;
    }
    return sum;
  }

  // Its place in the functions, and its literal operands.
  std::string marks_of(const Instruction& in) const {
    std::set<std::string_view> constants;
    for (size_t i = 1; i < in.operands.size(); ++i) {
      const Instruction* origin = origin_of(in.operands[i]);
      const std::string_view value =
          origin != nullptr && origin->name() == "mov" ? origin->operands[1] : in.operands[i];
      if (value.starts_with('0')) constants.insert(value);
    }
    return fmt::format("{}{}", in.path, fmt::join(constants, " "));
  }

  std::map<int, MachineOperations> machine_;
  const bool is_read_;  // not if the instructions are of a kind that we do not know
  std::unordered_map<std::string_view, const Instruction*> definitions_;
  std::unordered_set<std::string_view> open_products_;
};

}  // namespace

std::optional<passes::gpu::CompiledSums> compiled_sums(const AnnotatedCode& code, std::string_view kernel) {
  const std::string_view ptx = code.ptx;
  const size_t begin = ptx.find(fmt::format(".entry {}(", kernel));
  if (begin == std::string_view::npos) return std::nullopt;
  const int first = static_cast<int>(std::count(ptx.begin(), ptx.begin() + begin, '\n')) + 1;
  int line = first;
  int depth = 0;
  InstructionReader reader;
  for (const std::string_view text : split(ptx.substr(begin), "\n")) {
    reader.read(text, line++);
    const auto closed = std::count(text.begin(), text.end(), '}');
    depth += static_cast<int>(std::count(text.begin(), text.end(), '{') - closed);
    if (closed != 0 && depth <= 0) break;
  }

  SumReader sums(reader.instructions, machine_operations(code.machine_code, kernel, first, line - 1));
  passes::gpu::CompiledSums by_line;
  int last_place = -1;
  for (const Instruction& instruction : reader.instructions) {
    // The assembler may fuse these too, into instructions that we do not read.
    if (instruction.opcode.starts_with("mul.f16"))
      by_line[instruction.source_line].insert({CompiledSum::Kind::unknown});
    if (!instruction.is_real() || instruction.passes_value_on()) continue;
    std::set<CompiledSum>& on_line = by_line[instruction.source_line];
    std::optional<CompiledSum> sum = sums.sum_in(instruction);
    if (!sum) continue;
    sum->may_be_stray =
        std::exchange(last_place, instruction.place) == instruction.place && instruction.path.empty();
    on_line.insert(std::move(*sum));
  }
  return by_line;
}

bool has_own_function_with_reals(std::string_view ptx) {
  for (size_t at = 0; (at = ptx.find(".func ", at)) != std::string_view::npos; ++at) {
    const std::string_view text = ptx.substr(at, ptx.find("\n}\n", at) - at);
    const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
    if (text.find("futrts_") < text.find('\n') && (has(".f16") || has(".f32") || has(".f64"))) return true;
  }
  return false;
}

bool leaves_fusion_open(std::string_view ptx) {
  return ptx.find("add.f") != std::string_view::npos || ptx.find("sub.f") != std::string_view::npos;
}

}  // namespace futhark_rt::core
