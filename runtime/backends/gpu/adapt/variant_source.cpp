#include "backends/gpu/adapt/variant_source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/gpu/adapt/text.hpp"
#include "backends/gpu/queue/stamped_source.hpp"
#include "embedded/variants.cl.hpp"

namespace futhark_rt::core::adapt {
namespace {

// Every copy of the body has the same line numbers, above those of the rest of the source.
constexpr std::string_view kFirstLine = "#line 10000001\n";
constexpr std::string_view kFailureNote = "volatile __local int local_failure;";

class VariantWriter {
 public:
  explicit VariantWriter(const VariantRequest& request)
      : request_(request),
        traits_(request.traits),
        blocks_(request.guard.values[Guard::kBlocks]),
        threads_(request.guard.values[Guard::kThreads]),
        // OpenCL lets only a kernel declare shared memory.
        passes_failure_note_(!traits_.shared_parameter.empty() && !traits_.has_independent_threads &&
                             contains(traits_.body, kFailureNote)) {}

  // The kernel's body as a function, which is told its block. No edit adds or removes a line.
  std::string function(bool unrolls) const {
    std::string body = replaced(traits_.body, "get_tblock_id(0)", "futhark_rt_block");
    body = replaced(body, "get_local_size(0)", "futhark_rt_threads");
    if ((request_.guard.facts & Guard::kNoFailureYet) != 0)
      body = replaced(body, "*global_failure >= 0", "0");
    if (traits_.has_independent_threads) {
      body = replaced(replaced(body, "barrier(", "(void)("), kFailureNote, "int local_failure;");
    } else {
      body = replaced(body, kFailureNote, passes_failure_note_ ? "" : "__local int local_failure;");
    }
    if (unrolls) body = with_inner_loops_unrolled(body);
    if (passes_failure_note_) body = replaced(body, "local_failure", "(*local_failure)");
    return fmt::format(
        "VARIANT_BODY void {}({}, int futhark_rt_block, int futhark_rt_threads{})\n{{\n{}{}}}\n",
        function_name(unrolls), request_.kernel.parameters,
        passes_failure_note_ ? ", volatile __local int* local_failure" : "", kFirstLine, body);
  }

  std::string kernel(const Recipe& recipe) const {
    std::string text = fmt::format(
        "{}\nvoid {}({}int futhark_rt_blocks, uint64_t futhark_rt_column)\n{{\n{}\n{}"
        "const int block = get_tblock_id(0);\n"
        "const int blocks = {};\n"
        "const int threads = {};\n"
        "__builtin_assume(block >= 0 && block <= (blocks - 1) / {});\n"
        "__builtin_assume((uint32_t)get_local_id(0) < (uint32_t)threads);\n"
        "if (futhark_rt_column != 0 && block == 0) futhark_rt_stamp_at(futhark_rt_column, 1);\n",
        attributes(recipe), kernel_name(recipe), parameters(recipe), passes_failure_note_ ? kFailureNote : "",
        recipe.starts_early ? "futhark_rt_take_turn();\n" : "",
        blocks_ ? std::to_string(*blocks_) : "futhark_rt_blocks",
        threads_ ? std::to_string(*threads_) : "get_local_size(0)", recipe.merged_blocks);
    if (recipe.merged_blocks == 1) {
      text += call(recipe, "block");
    } else {
      // Away from the last block the compiler can often prove that every thread has an element.
      text += fmt::format(
          "if (block < (blocks - 1) / {0}) {{\n_Pragma(\"unroll\") for (int i = 0; i < {0}; ++i) {1}}} else "
          "{{\n"
          "_Pragma(\"unroll 1\") for (int i = block * {0}; i < blocks; ++i) {2}}}\n",
          recipe.merged_blocks, call(recipe, fmt::format("block * {} + i", recipe.merged_blocks)),
          call(recipe, "i"));
    }
    return text + "if (futhark_rt_column != 0) futhark_rt_stamp_at(futhark_rt_column, 0);\n}\n";
  }

 private:
  static std::string_view function_name(bool unrolls) {
    return unrolls ? "futhark_rt_unrolled_body" : "futhark_rt_body";
  }

  static std::string with_inner_loops_unrolled(std::string_view body) {
    const std::vector<size_t> loops = places_of(body, "for (");
    std::string result;
    size_t done = 0;
    for (size_t i = 0; i < loops.size(); ++i) {
      const size_t line = body.rfind('\n', loops[i]) + 1;
      const size_t end = body.find(fmt::format("\n{}}}", body.substr(line, loops[i] - line)), loops[i]);
      if (i + 1 < loops.size() && loops[i + 1] < end) continue;
      result.append(body, done, loops[i] - done).append("_Pragma(\"unroll 16\") ");
      done = loops[i];
    }
    return result.append(body, done);
  }

  std::string attributes(const Recipe& recipe) const {
    if (!threads_) return std::string(request_.kernel.attributes);
    if (recipe.occupancy == 0) return fmt::format("VARIANT_KERNEL({})", *threads_);
    constexpr int64_t kMaxResidentBlocks = 16;  // on any card
    const int64_t blocks = request_.threads_per_unit * recipe.occupancy / 8 / static_cast<int64_t>(*threads_);
    return fmt::format("VARIANT_KERNEL({}, {})", *threads_,
                       std::clamp<int64_t>(blocks, 1, kMaxResidentBlocks));
  }

  std::string parameters(const Recipe& recipe) const {
    std::string text = traits_.shared_parameter.empty() ? "" : traits_.shared_parameter + ", ";
    // Compilers take `restrict` to mean that other threads do not write either, even across a barrier.
    const bool keeps_writes_to_itself = traits_.has_independent_threads && !traits_.has_volatile_memory;
    int pointer = 0;
    for (const size_t index : passed_arguments(traits_, request_.guard)) {
      const Parameter& parameter = traits_.parameters[index];
      bool restricted = false;
      if (parameter.kind == Parameter::Kind::pointer) {
        const bool is_distinct = pointer < Guard::kMaxPointers && (request_.guard.facts >> pointer & 1) != 0;
        const bool is_array = !parameter.name.starts_with("global_failure");
        // A load that is known not to change may be moved ahead of the wait for the kernel before.
        restricted = is_distinct && !recipe.starts_early &&
                     (!parameter.is_written || (keeps_writes_to_itself && is_array));
        ++pointer;
      }
      text += fmt::format("{} {}{}, ", parameter.type, restricted ? "VARIANT_RESTRICT " : "", parameter.name);
    }
    return text;
  }

  static std::string argument(const Parameter& parameter, std::optional<uint64_t> bits,
                              const Recipe& recipe) {
    if (!bits) return parameter.name;
    if (parameter.kind == Parameter::Kind::integer) return fmt::format("({}){:#x}UL", parameter.type, *bits);
    if (recipe.fixes_only_integers) return parameter.name;
    return fmt::format("VARIANT_{}({:#x}UL)", parameter.bytes == sizeof(float) ? "FLOAT" : "DOUBLE", *bits);
  }

  std::string call(const Recipe& recipe, std::string_view block) const {
    std::string arguments;
    if (const std::string& shared = traits_.shared_parameter; !shared.empty())
      arguments = shared.substr(shared.find_last_of(" *") + 1) + ", ";
    size_t scalar = Guard::kFirstScalar;
    for (const Parameter& parameter : traits_.parameters) {
      const bool is_scalar = parameter.kind != Parameter::Kind::pointer;
      arguments += argument(parameter, is_scalar ? request_.guard.values.at(scalar++) : std::nullopt, recipe);
      arguments += ", ";
    }
    return fmt::format("{}({}{}, threads{});\n", function_name(recipe.unrolls), arguments, block,
                       passes_failure_note_ ? ", &local_failure" : "");
  }

  const VariantRequest& request_;
  const Traits& traits_;
  const std::optional<uint64_t> blocks_;
  const std::optional<uint64_t> threads_;
  const bool passes_failure_note_;
};

}  // namespace

std::string kernel_name(const Recipe& recipe) { return fmt::format("futhark_rt_{}", recipe.name); }

std::string variant_source(const VariantRequest& request) {
  const KernelText& plain = request.kernel;
  std::string text = fmt::format(
      "\n#define VARIANT_HAS_CLOCK {:d}\n#define STAMP_ROWS {}\n#define STAMP_COLUMNS {}\n{}"
      "{}\nvoid {}({})\n{{\n{}{}}}\n",
      request.has_ptx_clock, kStampRows, kStampColumns, embedded::variants_cl, plain.attributes, kPlainName,
      plain.parameters, kFirstLine, request.traits.body);
  const VariantWriter writer(request);
  for (const bool unrolls : {false, true})
    if (std::any_of(request.recipes.begin(), request.recipes.end(),
                    [&](const Recipe& recipe) { return recipe.unrolls == unrolls; }))
      text += writer.function(unrolls);
  for (const Recipe& recipe : request.recipes) text += writer.kernel(recipe);
  return text;
}

std::vector<size_t> passed_arguments(const Traits& traits, const Guard& guard) {
  std::vector<size_t> passed;
  std::vector<size_t> changing;
  size_t scalar = Guard::kFirstScalar;
  for (size_t i = 0; i < traits.parameters.size(); ++i) {
    const Parameter::Kind kind = traits.parameters[i].kind;
    if (kind != Parameter::Kind::pointer && !guard.values.at(scalar++)) {
      changing.push_back(i);
    } else if (kind != Parameter::Kind::integer) {
      passed.push_back(i);
    }
  }
  // Last, beside the stamps' column. A CUDA graph takes 0.4 µs longer to queue for each launch whose changed
  // arguments are not side by side.
  passed.insert(passed.end(), changing.begin(), changing.end());
  return passed;
}

bool fixes_reals(const Traits& traits, const Guard& guard) {
  size_t scalar = Guard::kFirstScalar;
  return std::any_of(traits.parameters.begin(), traits.parameters.end(), [&](const Parameter& parameter) {
    return parameter.kind != Parameter::Kind::pointer && guard.values.at(scalar++) &&
           parameter.kind == Parameter::Kind::real;
  });
}

}  // namespace futhark_rt::core::adapt
