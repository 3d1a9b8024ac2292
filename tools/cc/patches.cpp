// The few places where a duty of the runtime sits in generated code. kPatches lists all but the size
// products.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <stdexcept>

#include "cc/lines.hpp"

namespace futhark_rt::cc {
namespace {

// From a definition's first line to its closing brace.
struct Function {
  std::string name;
  std::span<std::string> lines;

  std::string& line(std::string_view start) const {
    const auto found = std::find_if(lines.begin(), lines.end(),
                                    [&](const std::string& l) { return unindented(l).starts_with(start); });
    if (found == lines.end())
      throw std::runtime_error(fmt::format("{} has no line that starts with '{}'", name, start));
    return *found;
  }
};

constexpr std::string_view kLock = "lock_lock(&ctx->lock);";
constexpr std::string_view kUnlock = "lock_unlock(&ctx->lock);";

void remove(const Function& f) { std::fill(f.lines.begin(), f.lines.end(), ""); }

void empty_the_pools(const Function& f) { f.line(kUnlock).insert(0, "futhark_rt_glue_clear_caches(ctx);"); }

void bracket_entry_point(const Function& f) {
  const std::string entry = f.name.substr(std::string_view("futhark_entry_").size());
  f.line("if (ret == 0)");  // what keeps a context that failed to start from running
  f.line(kLock) += fmt::format(" ret = futhark_rt_glue_enter(ctx, \"{}\");", entry);
  f.line(kUnlock).insert(0, fmt::format("ret = futhark_rt_glue_leave(ctx, \"{}\", ret);", entry));
}

void check_new_array(const Function& f) {
  const bool allocates = std::any_of(f.lines.begin(), f.lines.end(),
                                     [](const std::string& l) { return contains(l, "if (memblock_alloc"); });
  if (!allocates) return;  // raw arrays, records and sums
  f.line(kLock) += " futhark_rt_glue_shelve_error(ctx);";

  // "dim0 * dim1 * 4" becomes a fold of checked products.
  std::string& allocation = f.line("if (memblock_alloc");
  constexpr std::string_view kBefore = "&arr->mem, ";
  const size_t end = allocation.find(", \"arr->mem\"");
  size_t begin = allocation.find(kBefore);
  if (begin == std::string::npos || end == std::string::npos || end < begin + kBefore.size()) return;
  begin += kBefore.size();
  std::string size = "1";
  for (size_t at = begin, stop = 0; at < end; at = stop + 3) {
    stop = std::min(allocation.find(" * ", at), end);
    size = fmt::format("futhark_rt_glue_array_bytes({}, {})", size, allocation.substr(at, stop - at));
  }
  allocation.replace(begin, end - begin, size);

  const bool on_device = contains(allocation, "memblock_alloc_device");
  f.line(on_device ? "err = memcpy_host2gpu" : "if ((size_t)").insert(0, "if (err == 0)");
  f.line(kUnlock).insert(0, fmt::format("if (err != 0) memblock_unref{}(ctx, &arr->mem, \"arr->mem\");",
                                        on_device ? "_device" : ""));
}

void check_allocation(const Function& f) {
  f.line("futhark_panic(") = "size = INT64_MAX;";
  // Another thread's error can make an allocation that succeeded count as failed.
  f.line("return FUTHARK_OUT_OF_MEMORY;")
      .insert(0, f.name.ends_with("_device") ? "gpu_free(ctx, block->mem, (size_t) size, desc);"
                                             : "host_free(ctx, (size_t) size, desc, block->mem);");
}

void prepare_executable(const Function& f) {
  f.line("{") += " futhark_rt_glue_own_process();";
  for (std::string& line : f.lines)
    if (unindented(line) == "int value = atoi(value_str);")
      line = "int64_t value = futhark_rt_glue_param_value(value_str);";
}

struct Patch {
  std::string_view prefix;  // of the function's name
  void (*apply)(const Function&);
  bool always_present = false;
};

constexpr std::array kPatches{
    // The glue's own adds our keys.
    Patch{"futhark_context_report", remove, true},
    // The library knows the devices' defaults, and this would need the OpenCL loader at link time.
    Patch{"post_opencl_setup", remove},
    // On the CPU backends it calls no allocator hook.
    Patch{"futhark_context_clear_caches", empty_the_pools, true},
    // A span for each call, and a fresh start after an error.
    Patch{"futhark_entry_", bracket_entry_point},
    // It would go on to write through a failed allocation.
    Patch{"futhark_new_", check_new_array},
    // It would exit on a size that has overflowed.
    Patch{"memblock_alloc", check_allocation, true},
    // It would cut --param values to 32 bits. Only an executable has it, and so the process to itself.
    Patch{"parse_options", prepare_executable},
};

constexpr std::string_view kIdentifierCharacters =
    "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

std::string name_defined_by(std::string_view line) {
  const std::string_view head = line.substr(0, line.find('('));
  return std::string(head.substr(head.find_last_not_of(kIdentifierCharacters) + 1));
}

bool is_operand(std::string_view text) {
  if (text.starts_with("(int64_t) ")) text.remove_prefix(10);
  return !text.empty() && text.find_first_not_of(kIdentifierCharacters) == std::string_view::npos;
}

// The size of an allocation is a bytes_N, multiplied up through binop_*_N. Wrapping round would turn a size
// that is too large into one that is too small.
void saturate_size_products(Lines& lines) {
  std::set<std::string, std::less<>> feeds_a_size;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    std::string_view text = unindented(*line);
    if (text.starts_with("int64_t ")) text.remove_prefix(8);
    if (!text.starts_with("bytes_") && !text.starts_with("binop_")) continue;
    const size_t equals = text.find(" = ");
    if (equals == std::string_view::npos || !text.ends_with(';')) continue;
    if (!text.starts_with("bytes_") && !feeds_a_size.contains(text.substr(0, equals))) continue;

    const std::string_view value = text.substr(equals + 3, text.size() - equals - 4);
    for (size_t at = 0; (at = value.find("binop_", at)) != std::string_view::npos; ++at)
      feeds_a_size.emplace(value.substr(at, value.find_first_not_of(kIdentifierCharacters, at) - at));
    const size_t times = value.find(" * ");
    if (times == std::string_view::npos || !is_operand(value.substr(0, times)) ||
        !is_operand(value.substr(times + 3)))
      continue;
    *line =
        fmt::format("{}futhark_rt_glue_product({}, {});", line->substr(0, line->size() - value.size() - 1),
                    value.substr(0, times), value.substr(times + 3));
  }
}

}  // namespace

void patch_generated_code(Lines& lines) {
  std::set<std::string_view> applied;
  for (auto line = lines.begin(); line != lines.end() && line + 1 != lines.end(); ++line) {
    if (line[1] != "{" || !line->ends_with(')')) continue;
    const auto closing = std::find(line, lines.end(), "}");
    if (closing == lines.end()) throw std::runtime_error("a function never ends; is the file cut short?");
    const Function function{name_defined_by(*line), {line, closing + 1}};
    for (const Patch& patch : kPatches) {
      if (!function.name.starts_with(patch.prefix)) continue;
      if (std::any_of(line, closing, [](const std::string& l) { return l.starts_with(kGlueInclude); }))
        throw std::runtime_error(fmt::format("{} does not end before the next section", function.name));
      patch.apply(function);
      applied.insert(patch.prefix);
    }
    line = closing;
  }
  for (const Patch& patch : kPatches)
    if (patch.always_present && !applied.contains(patch.prefix))
      throw std::runtime_error(fmt::format("{} is missing", patch.prefix));
  saturate_size_products(lines);
}

}  // namespace futhark_rt::cc
