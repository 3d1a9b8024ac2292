#include "passes/gpu/explain.hpp"

#include <algorithm>

#include "ir/forms.hpp"
#include "passes/gpu/edits.hpp"
#include "passes/gpu/pipeline.hpp"
#include "passes/gpu/program.hpp"

namespace futhark_rt::passes::gpu {
namespace {

constexpr int64_t kUsualThreads = 256;
constexpr int64_t kUsualScanElements = 7;

ir::Remark remark_on(const ir::Function& kernel) {
  ir::Remark remark{ir::origin_of(kernel.body), kernel.name, kernel.line, "variants", false, ""};
  const Traits traits = traits_of(kernel);
  if (!traits.refusal.empty()) {
    remark.text = "plain, because " + traits.refusal;
    return remark;
  }
  const Known known{std::nullopt, kUsualThreads,
                    std::vector<Known::Argument>(traits.parameters.size(), {std::nullopt, true})};
  Target target;
  for (const ir::Stmt& s : kernel.body.body)
    if (const std::optional<Macro> macro = macro_in(s))
      target.macros[macro->value] = is_named(macro->name, "chunk_sizze") ? kUsualScanElements : kUsualThreads;
  const auto outcome_of = [&](std::string_view recipe, std::string_view pass) {
    const Rebuilt rebuilt = rebuild(kernel, {traits, known, target, {}, *find_recipe(recipe)});
    return *std::find_if(rebuilt.remarks.begin(), rebuilt.remarks.end(),
                         [&](const ir::Remark& made) { return made.pass == pass; });
  };

  remark.is_applied = true;
  remark.text = "rebuilt with its sizes as constants";
  if (outcome_of("unrolled", "unroll_loops").is_applied) remark.text += ", with its loops unrolled";
  if (outcome_of("ahead", "load_ahead").is_applied) remark.text += ", with their loads started early";
  const bool is_scan = std::any_of(traits.parameters.begin(), traits.parameters.end(),
                                   [](const Parameter& parameter) { return parameter.is_scan_scratch; });
  const auto add = [&](const ir::Remark& outcome, const std::string& what) {
    remark.text +=
        outcome.is_applied ? ", and with " + what : "; not with " + what + ", because " + outcome.text;
  };
  if (traits.has_independent_threads) {
    add(outcome_of("merge2", "merge_blocks"), "several elements for each thread");
  } else if (is_scan) {
    add(outcome_of("scan2", "grow_scan"), "larger tiles");
  } else {
    add(outcome_of("join2", "join_threads"), "fewer threads that each do more");
  }
  return remark;
}

}  // namespace

std::vector<ir::Remark> explain(std::string_view kernel_source) {
  std::vector<ir::Remark> remarks;
  for (const ir::Function& kernel : kernels_in(kernel_source)) remarks.push_back(remark_on(kernel));
  return remarks;
}

}  // namespace futhark_rt::passes::gpu
