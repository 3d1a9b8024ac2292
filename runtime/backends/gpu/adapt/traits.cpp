#include "backends/gpu/adapt/traits.hpp"

#include <algorithm>
#include <array>

#include "backends/gpu/adapt/text.hpp"
#include "core/text.hpp"

namespace futhark_rt::core::adapt {
namespace {

using Kind = Parameter::Kind;
constexpr size_t kNowhere = std::string_view::npos;

std::optional<Parameter> parameter_of(std::string_view declaration) {
  struct Scalar {
    std::string_view type;
    Kind kind;
    size_t bytes;
  };
  constexpr std::array<Scalar, 12> kScalars{{{"unsigned char", Kind::integer, 1},
                                             {"int8_t", Kind::integer, 1},
                                             {"uint8_t", Kind::integer, 1},
                                             {"int16_t", Kind::integer, 2},
                                             {"uint16_t", Kind::integer, 2},
                                             {"int", Kind::integer, 4},
                                             {"int32_t", Kind::integer, 4},
                                             {"uint32_t", Kind::integer, 4},
                                             {"int64_t", Kind::integer, 8},
                                             {"uint64_t", Kind::integer, 8},
                                             {"float", Kind::real, 4},
                                             {"double", Kind::real, 8}}};
  const size_t name_at = declaration.find_last_of(" *") + 1;
  const std::string type(trimmed(declaration.substr(0, name_at)));
  const std::string name(declaration.substr(name_at));
  if (name.empty() || !std::all_of(name.begin(), name.end(), is_name_character)) return std::nullopt;
  if (type.starts_with("__global ") && type.find('*') == type.size() - 1)
    return Parameter{type, name, Kind::pointer, sizeof(void*)};
  for (const Scalar& scalar : kScalars)
    if (scalar.type == type) return Parameter{type, name, scalar.kind, scalar.bytes};
  return std::nullopt;
}

// Comments hold the user's file names, which must not be taken for code.
std::string without_comments(std::string_view body) {
  std::string code;
  for (const std::string_view line : split(body, "\n")) code.append(line.substr(0, line.find("//"))) += '\n';
  return code;
}

// A load is `*NAME >= 0` or `((__global TYPE *) NAME)[`, in an expression and without its address being
// taken.
bool is_load(std::string_view body, size_t begin, size_t end) {
  const size_t line = body.rfind('\n', begin) + 1;
  std::string_view before = body.substr(line, begin - line);
  const std::string_view after = body.substr(end, body.find('\n', end) - end);
  if (before.ends_with('*')) return after.starts_with(" >= 0");
  const size_t cast = before.rfind("((__global ");
  if (!before.ends_with(" *) ") || !after.starts_with(")[") || cast == kNowhere ||
      before.find(')', cast) != before.size() - 2)
    return false;
  before = before.substr(0, cast);
  const size_t last = before.find_last_not_of(" (");
  return last != kNowhere && before[last] != '&' && contains(before, " = ") && !contains(after, " = ");
}

bool is_only_loaded(std::string_view body, std::string_view name) {
  const std::vector<size_t> places = places_of(body, name);
  return std::all_of(places.begin(), places.end(), [&](size_t at) {
    return is_name_character(body[at + name.size()]) || is_load(body, at, at + name.size());
  });
}

bool knows_its_place_as_futhark_does(std::string_view body) {
  const auto count = [&](std::string_view text) { return places_of(body, text).size(); };
  constexpr std::array kOtherWays{"get_global_", "get_group_id", "get_num_", "blockIdx", "gridDim",
                                  "blockDim",    "threadIdx",    "asm",      "static",   "/*"};
  return count("get_tblock_id") == count("get_tblock_id(0)") &&
         count("get_local_size") == count("get_local_size(0)") &&
         std::none_of(kOtherWays.begin(), kOtherWays.end(), [&](std::string_view way) {
           const std::vector<size_t> places = places_of(body, way);
           // A variable of the user's has a number after its name.
           return std::any_of(places.begin(), places.end(), [&](size_t at) {
             size_t end = at;
             while (is_name_character(body[end])) ++end;
             return std::isdigit(static_cast<unsigned char>(body[end - 1])) == 0;
           });
         });
}

// A map that is larger than its grid goes through it in a loop, in which each thread has an element to
// itself. Futhark puts barriers before that loop and at the end of its body, for the sake of kernels of other
// kinds.
bool has_only_idle_barriers(std::string_view body) {
  enum class Place { before_loop, in_loop, after_element };
  Place place = Place::before_loop;
  bool indexes_by_thread = false;
  for (const std::string_view line : split(body, "\n")) {
    const bool touches_memory = contains(line, "__global");
    const bool is_barrier = contains(line, "barrier");
    if (line.starts_with("    for (")) {
      if (place != Place::before_loop || !contains(line, " < iterations_")) return false;
      place = Place::in_loop;
    } else if (place == Place::in_loop) {
      indexes_by_thread |= line.starts_with("        global_tid_") && contains(line, "(virt_tblock_id_") &&
                           contains(line, " + sext_i32_i64(");
      if (line.starts_with("        barrier(")) {
        place = Place::after_element;
      } else if (is_barrier) {
        return false;
      }
    } else if (touches_memory) {
      return false;
    }
  }
  return indexes_by_thread;
}

bool has_independent_threads(std::string_view body) {
  // OpenCL kernels all name their shared memory once.
  const std::string code = replaced(body, "shared_mem = (__local unsigned char *) shared_mem_aligned;", "");
  if (contains(code, "shared_mem") || contains(code, "mem_fence")) return false;
  return !contains(code, "barrier") || has_only_idle_barriers(code);
}

}  // namespace

std::optional<size_t> Traits::failure_flag() const {
  if (parameters.empty() || parameters[0].name != "global_failure" || parameters[0].type != "__global int *")
    return std::nullopt;
  return 0;
}

std::optional<Traits> traits_of(const KernelText& kernel) {
  Traits traits;
  traits.body = without_comments(kernel.body);
  if (!knows_its_place_as_futhark_does(traits.body)) return std::nullopt;
  for (std::string_view declaration : split(kernel.parameters, ",")) {
    declaration = trimmed(declaration);
    if (declaration.starts_with("__local ") && traits.parameters.empty() && traits.shared_parameter.empty()) {
      traits.shared_parameter = declaration;
      continue;
    }
    std::optional<Parameter> parameter = parameter_of(declaration);
    if (!parameter) return std::nullopt;
    parameter->is_written = parameter->kind == Kind::pointer && !is_only_loaded(traits.body, parameter->name);
    traits.parameters.push_back(*parameter);
  }
  traits.has_independent_threads = has_independent_threads(traits.body);
  traits.has_volatile_memory = contains(traits.body, "volatile __global");
  traits.has_loops = contains(traits.body, "     for (") ||
                     (contains(traits.body, "    for (") && !contains(traits.body, " < iterations_"));
  return traits;
}

}  // namespace futhark_rt::core::adapt
