#include "passes/gpu/program.hpp"

#include <algorithm>

#include "ir/parse.hpp"

namespace futhark_rt::passes::gpu {
namespace {

bool is_kernel_head(std::string_view head) { return head.starts_with("FUTHARK_KERNEL"); }

}  // namespace

std::vector<ir::Function> kernels_in(std::string_view source) {
  return ir::parse(source, [](std::string_view head, std::string_view) { return is_kernel_head(head); });
}

std::vector<ir::Function> functions_in(std::string_view source) {
  return ir::parse(source, [](std::string_view head, std::string_view name) {
    return head.starts_with("FUTHARK_FUN_ATTR void") && name.starts_with("futrts_");
  });
}

std::map<std::string, size_t, std::less<>> kernel_starts(std::string_view source) {
  std::map<std::string, size_t, std::less<>> starts;
  ir::parse(source, [&](std::string_view head, std::string_view name) {
    if (is_kernel_head(head)) starts.emplace(name, static_cast<size_t>(head.data() - source.data()));
    return false;
  });
  return starts;
}

std::string without_kernels(std::string_view source, const std::vector<ir::Function>& kernels) {
  std::string rest;
  size_t done = 0;
  for (const ir::Function& kernel : kernels) {
    const std::string_view text = source.substr(kernel.begin, kernel.end - kernel.begin);
    rest.append(source, done, kernel.begin - done);
    rest.append(static_cast<size_t>(std::count(text.begin(), text.end(), '\n')), '\n');
    done = kernel.end;
  }
  return rest.append(source, done);
}

}  // namespace futhark_rt::passes::gpu
