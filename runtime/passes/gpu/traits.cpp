#include "passes/gpu/traits.hpp"

#include <algorithm>

#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::passes::gpu {
namespace {

using namespace ir;

std::string refusal_for(const Stmt& body) {
  if (any_stmt(body, [](const Stmt& s) { return s.kind == Stmt::Kind::opaque; }))
    return "it has code that is not understood";
  if (any_expr(body, [](const Expr& e) {
        if (e.kind == Expr::Kind::member) return true;  // as in threadIdx.x
        if (e.kind == Expr::Kind::call) return !e.text.starts_with("futrts_");
        if (!e.operation.tells_thread()) return false;
        return e.op() > Op::block_id || e.operands.size() != 1 || constant_of(e.operands[0]) != 0;
      }))
    return "it calls a function, or learns its place in the grid, in a way that is not Futhark's";
  if (any_expr(body, [](const Expr& e) {
        return e.op() != Op::bits &&
               (e.operation.operands == Scalar::f16 || e.operation.result == Scalar::f16);
      }))
    return "it computes with f16, whose rounding cannot be checked";
  return "";
}

// Usage leaves out what a check does when it fails.
Usage usage_with_failures(Stmt body) {
  each_stmt(body, [](Stmt& s) { s.role = Stmt::Role::none; });
  return Usage(body);
}

bool is_in_space(const Expr& e, Space space) { return e.type.space == space && e.type.pointers != 0; }

bool has_barrier(const Stmt& s) {
  return any_expr(s, [](const Expr& e) { return e.op() == Op::barrier; });
}

bool touches_arrays(const Stmt& s) {
  return any_expr(s, [](const Expr& e) {
    return e.variable && is_in_space(e, Space::global) && !e.variable->name.starts_with("global_failure");
  });
}

// for (i < div_up(blocks - this block, grid)), in which a block goes through its share of a larger grid.
bool goes_through_grid(const Stmt& s, const VarMap<const Expr*>& definitions) {
  const auto value_of = [&](const Expr& e) -> const Expr& {
    const auto found = definitions.find(e.variable);
    return found != definitions.end() ? *found->second : e;
  };
  if (s.kind != Stmt::Kind::counted || !s.target->variable) return false;
  const Expr& count = value_of(*s.target);
  if (count.op() != Op::div_up || count.operands.size() != 2 || count.operands[0].op() != Op::sub)
    return false;
  const Expr& block = count.operands[0].operands.back();
  return block.variable && value_of(block).op() == Op::block_id;
}

// Futhark puts barriers before such a loop and at the end of its body, for the sake of kernels of other
// kinds.
bool has_only_idle_barriers(const Stmt& body) {
  const VarMap<const Expr*> definitions = sole_definitions(body);
  int loops = 0;
  for (const Stmt& s : body.body) {
    if (!goes_through_grid(s, definitions)) {
      if (touches_arrays(s)) return false;
      continue;
    }
    bool is_past_barrier = false;
    for (const Stmt& step : s.body[0].body) {
      is_past_barrier |= has_barrier(step);
      if (is_past_barrier && touches_arrays(step)) return false;
    }
    ++loops;
  }
  return loops == 1;
}

// By one instruction, or in a loop that takes a lock or tries again.
bool updates_reals_atomically(const Stmt& body) {
  const auto is_real_value = [](const Expr& e) { return is_real(e.scalar()); };
  const auto is_update = [](const Expr& e) {
    const Var memory = e.op() == Op::atomic && !e.operands.empty() ? memory_of(e.operands[0]) : nullptr;
    return e.op() == Op::atomic && (!memory || memory->name != "global_failure");
  };
  return any_expr(body, [&](const Expr& e) { return is_update(e) && is_real_value(e); }) ||
         any_stmt(body, [&](const Stmt& s) {
           return s.kind == Stmt::Kind::repeated && any_expr(s, is_update) && any_expr(s, is_real_value);
         });
}

bool has_independent_threads(const Stmt& body) {
  // OpenCL kernels all give their shared memory a second name.
  const bool shares = any_expr(body, [](const Expr& e) {
    return e.op() == Op::fence || (e.variable ? e.variable->name : e.text) == "shared_mem";
  });
  return !shares && (!has_barrier(body) || has_only_idle_barriers(body));
}

}  // namespace

bool is_named(std::string_view name, std::string_view stem) {
  return name.starts_with(stem) && name.size() > stem.size() + 1 && name[stem.size()] == '_' &&
         name.find_first_not_of("0123456789", stem.size() + 1) == std::string_view::npos;
}

size_t Traits::number_of(const Var& parameter) const {
  const auto is_it = [&](const Parameter& own) { return own.name == parameter->name; };
  return static_cast<size_t>(std::find_if(parameters.begin(), parameters.end(), is_it) - parameters.begin());
}

Traits traits_of(const Function& kernel) {
  const Stmt& body = kernel.body;
  Traits traits;
  traits.refusal = refusal_for(body);
  if (!traits.refusal.empty()) return traits;

  const Usage usage = usage_with_failures(body);
  VarSet volatile_memory;
  each_expr(body, [&](const Expr& e) {
    traits.has_reals |= is_real(e.scalar());
    if (!e.type.is_volatile || !is_in_space(e, Space::global)) return;
    traits.has_volatile_memory = true;
    if (const Var memory = memory_of(e)) volatile_memory.insert(memory);
  });
  for (const Var& variable : kernel.parameters) {
    const Type& type = variable->type;
    const std::string& name = variable->name;
    if (variable == kernel.parameters[0] && type.space == Space::local) {
      traits.has_shared_parameter = true;
    } else if (type.pointers == 1 && type.space == Space::global) {
      if (name == "global_failure") traits.failure_flag = traits.parameters.size();
      const bool is_scan_scratch = volatile_memory.contains(variable) &&
                                   (is_named(name, "status_flags_mem") || is_named(name, "aggregates_mem") ||
                                    is_named(name, "incprefixes_mem"));
      traits.parameters.push_back({name, Parameter::Kind::pointer, sizeof(void*),
                                   usage.stored.contains(variable) || usage.read.contains(variable),
                                   is_scan_scratch});
    } else if (is_integer(type.value()) || type.value() > Scalar::f16) {
      traits.parameters.push_back({name,
                                   is_real(type.scalar) ? Parameter::Kind::real : Parameter::Kind::integer,
                                   static_cast<size_t>(bytes_of(type.scalar))});
    } else {
      traits.refusal = "it has a parameter of a type that is not Futhark's";
    }
  }

  const VarMap<const Expr*> definitions = sole_definitions(body);
  traits.has_loops =
      any_stmt(body, [&](const Stmt& s) { return s.is_loop() && !goes_through_grid(s, definitions); });
  traits.has_independent_threads = has_independent_threads(body);
  traits.updates_reals_atomically = updates_reals_atomically(body);
  traits.has_calls = usage.has_calls;
  traits.size = size_of(body);
  return traits;
}

}  // namespace futhark_rt::passes::gpu
