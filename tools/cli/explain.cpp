// Says what the optimiser does with each loop or kernel of a program, without building it.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "cc/scratch.hpp"
#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "ir/tokens.hpp"
#include "os/process.hpp"
#include "os/read.hpp"
#include "passes/cpu/passes.hpp"
#include "passes/gpu/explain.hpp"
#include "report/names.hpp"

namespace futhark_rt::tools {
namespace {

std::string generated_c(const ExplainRequest& request) {
  constexpr size_t kMaxBytes = 256 << 20;
  os::open_to_read(request.program);
  cc::Scratch scratch;
  const std::filesystem::path output = scratch.add("program.c", "");
  const char* compiler = std::getenv("FUTHARK");
  const std::string source = request.program.starts_with('-') ? "./" + request.program : request.program;
  // As an executable, so that the lines are those of the file that a build leaves.
  const os::Command command{.words = {compiler != nullptr ? compiler : "futhark", request.backend, "-w", "-o",
                                      output.parent_path() / output.stem(), source},
                            .variables = {"CC=true"}};
  if (os::wait_for(os::start(command)) != 0)
    throw std::runtime_error(fmt::format("Futhark could not compile '{}'", request.program));
  return os::read_file(output, kMaxBytes);
}

std::vector<ir::Remark> remarks_on_loops(const std::string& source, const std::string& dump_after) {
  passes::cpu::Program program = passes::cpu::read_program(source, {});
  std::vector<std::string_view> names;
  passes::cpu::optimise(program, [&](std::string_view pass) {
    names.push_back(pass);
    if (pass == dump_after) std::cout << passes::cpu::dump(program);
  });
  if (dump_after.empty()) return std::move(program.remarks);
  if (std::find(names.begin(), names.end(), dump_after) == names.end())
    throw std::runtime_error(
        fmt::format("there is no pass '{}': they are {}", dump_after, fmt::join(names, ", ")));
  return {};
}

// The kernels' source is in the strings of one array.
std::vector<ir::Remark> remarks_on_kernels(const std::string& source) {
  const std::vector<ir::Token> tokens = ir::tokenize(source);
  std::string kernels;
  for (auto at = std::find(tokens.begin(), tokens.end(), "gpu_program"); at != tokens.end() && *at != ";";
       ++at)
    if (at->kind == ir::Token::Kind::literal) kernels += ir::value_of_string(*at);
  return passes::gpu::explain(kernels);
}

std::string place_of(const ir::Remark& remark, bool is_kernel) {
  const std::vector<Position> positions = positions_of(remark.origin);
  if (!positions.empty()) return positions.back().text();
  std::string_view name = remark.function;
  // As in builtinzhreplicate_i32zireplicate_5522.
  constexpr std::string_view kBuiltin = "builtinzh";
  if (name.starts_with(kBuiltin))
    return fmt::format("Futhark's {}", name.substr(kBuiltin.size(), name.find("zi") - kBuiltin.size()));
  if (is_kernel) return remark.function;
  for (const std::string_view prefix : {"futrts_entry_", "futrts_", "futhark_mc_"})
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  return fmt::format("{}, line {} of the C", name, remark.line);
}

}  // namespace

int explain(const ExplainRequest& request) {
  const bool is_for_gpu = request.backend == "cuda" || request.backend == "opencl";
  if (is_for_gpu && !request.dump_after.empty())
    throw std::runtime_error(
        "a kernel's passes need a run: use FUTHARK_RT_LOG=1 FUTHARK_RT_ADAPT_FORCE=VARIANT,dump_PASS");
  const std::string source = generated_c(request);
  std::vector<ir::Remark> remarks =
      is_for_gpu ? remarks_on_kernels(source) : remarks_on_loops(source, request.dump_after);
  std::stable_sort(remarks.begin(), remarks.end(),
                   [](const ir::Remark& a, const ir::Remark& b) { return a.line < b.line; });
  // The multicore backend writes many loops twice, for when they are nested in another and when not.
  std::set<std::string> said;
  for (const ir::Remark& remark : remarks) {
    const std::string line = printable(fmt::format("{}: {}", place_of(remark, is_for_gpu), remark.text));
    if (said.insert(std::string(2 * remark.depth, ' ') + line).second)
      fmt::print("{:{}}{}\n", "", 2 * remark.depth, line);
  }
  if (remarks.empty() && request.dump_after.empty())
    fmt::print("{} has no loops or kernels.\n", printable(request.program));
  return 0;
}

}  // namespace futhark_rt::tools
