// kPatches lists the functions that are edited. A user chooses only the ends of names, after a prefix such as
// futhark_entry_ or futrts_, so none of theirs can be taken for one of these.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

#include "cc/passes.hpp"

namespace futhark_rt::cc {
namespace {

constexpr std::string_view kLock = "lock_lock ( & ctx -> lock ) ;";
constexpr std::string_view kUnlock = "lock_unlock ( & ctx -> lock ) ;";

void remove(Program& program, const Function& f) { program.replace(f.tokens, ""); }

void empty_the_pools(Program& program, const Function& f) {
  program.insert_before(f.place(kUnlock), "futhark_rt_glue_clear_caches(ctx); ");
}

void bracket_entry_point(Program& program, const Function& f) {
  const std::string_view entry = f.name.substr(std::string_view("futhark_entry_").size());
  f.place("if ( ret == 0 )");  // what keeps a context that failed to start from running
  program.insert_after(f.place(kLock), fmt::format(" ret = futhark_rt_glue_enter(ctx, \"{}\"); "
                                                   "futhark_rt_expect_loops(ctx->rt, true);",
                                                   entry));
  program.insert_before(f.place(kUnlock), fmt::format("futhark_rt_expect_loops(ctx->rt, false); "
                                                      "ret = futhark_rt_glue_leave(ctx, \"{}\", ret); ",
                                                      entry));
}

void check_new_array(Program& program, const Function& f) {
  program.insert_after(f.place(kLock), " futhark_rt_glue_shelve_error(ctx);");
  const bool on_device = contains(f.body, "memblock_alloc_device");
  const std::string_view suffix = on_device ? "_device" : "";
  const std::vector<Tokens> given =
      arguments(from(f.body, f.place(fmt::format("memblock_alloc{} ( ctx , & arr -> mem ,", suffix))));

  // "dim0 * dim1 * 4", or in later releases "arr->shape[0] * 4", becomes a fold of checked products.
  std::string size = "1";
  for (const Tokens factor : split(given[2], "*")) {
    const bool is_extent = factor.size() == 6 && starts_with(factor, "arr -> shape [");
    if (factor.size() != 1 && !is_extent)
      throw std::runtime_error(fmt::format("{} has a size that is no product", f.name));
    size = fmt::format("futhark_rt_glue_array_bytes({}, {})", size, text_of(factor));
  }
  program.replace(given[2], size);
  program.insert_before(f.place(on_device ? "err = memcpy_host2gpu" : "if ( ( size_t )"), "if (err == 0) ");
  program.insert_before(
      f.place(kUnlock),
      fmt::format("if (err != 0) memblock_unref{}(ctx, &arr->mem, \"arr->mem\"); ", suffix));
}

void make_room_for_values(Program& program, const Function& f) {
  if (const Tokens copy = find(f.body, "memmove ("); !copy.empty())
    program.replace(copy, "futhark_rt_glue_hand_over(ctx, ");
}

void check_allocation(Program& program, const Function& f) {
  program.replace(split(from(f.body, f.place("futhark_panic (")), ";")[0], "size = INT64_MAX");
  // Another thread's error can make an allocation that succeeded count as failed.
  program.insert_before(f.place("return FUTHARK_OUT_OF_MEMORY ;"),
                        f.name.ends_with("_device") ? "gpu_free(ctx, block->mem, (size_t) size, desc); "
                                                    : "host_free(ctx, (size_t) size, desc, block->mem); ");
}

void prepare_executable(Program& program, const Function& f) {
  program.insert_after(f.body.first(1), " futhark_rt_glue_own_process();");
  program.replace(f.place("int value = atoi ( value_str ) ;"),
                  "int64_t value = futhark_rt_glue_param_value(value_str);");
}

struct Patch {
  std::string_view name;  // of the function, or how it starts if this ends in '_'
  void (*apply)(Program&, const Function&);
  // The function must be there if the file has this code.
  std::string_view required_with{};

  bool is_for(std::string_view function) const {
    if (!name.ends_with('_')) return function == name;
    if (name != "futhark_new_") return function.starts_with(name);
    // Only futhark_new_TYPE_RANKd allocates an array.
    return function.starts_with(name) && function.ends_with('d') &&
           !function.starts_with("futhark_new_raw_") && !function.starts_with("futhark_new_opaque_");
  }
};

constexpr std::string_view kAlways = "struct memblock {";

constexpr std::array kPatches{
    // The glue's own adds our keys.
    Patch{"futhark_context_report", remove, kAlways},
    // The library knows the devices' defaults, and this would need the OpenCL loader at link time.
    Patch{"post_opencl_setup", remove, "struct opencl_device_option"},
    // On the CPU backends it calls no allocator hook.
    Patch{"futhark_context_clear_caches", empty_the_pools, kAlways},
    // A span for each call, and a fresh start after an error.
    Patch{"futhark_entry_", bracket_entry_point, "if ( ret == 0 )"},
    // It would go on to write through a failed allocation.
    Patch{"futhark_new_", check_new_array, "arr -> shape [ 0 ] = dim0 ;"},
    // By now stock has freed the scratch memory that the pool keeps. On a GPU backend there is no memmove().
    Patch{"futhark_values_", make_room_for_values, "memmove ( ( unsigned char * ) data"},
    // They would exit on a size that has overflowed.
    Patch{"memblock_alloc", check_allocation, kAlways},
    Patch{"memblock_alloc_device", check_allocation, "struct memblock_device {"},
    // It would cut --param values to 32 bits. Only an executable has it, and so the process to itself.
    Patch{"parse_options", prepare_executable, "parse_options ("},
};

}  // namespace

void patch_functions(Program& program) {
  std::set<std::string_view> applied;
  for (const Function& function : program.functions()) {
    for (const Patch& patch : kPatches) {
      if (!patch.is_for(function.name)) continue;
      // Removing it would take the glue with it.
      if (text_of(function.tokens).find("\n#include <futhark_rt/") != std::string::npos)
        throw std::runtime_error(fmt::format("{} does not end before the next section", function.name));
      patch.apply(program, function);
      applied.insert(patch.name);
    }
  }
  for (const Patch& patch : kPatches)
    if (!applied.contains(patch.name) &&
        (patch.required_with == kAlways || contains(program.code(), patch.required_with)))
      throw std::runtime_error(fmt::format("{} is missing", patch.name));
}

}  // namespace futhark_rt::cc
