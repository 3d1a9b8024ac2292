#include "passes/cpu/lanes/separation.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/parse.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// In iteration i, an access is at i * stride + offset, plus from 0 to each of `reaches`.
struct Window {
  Polynomial stride;
  Polynomial offset;
  std::vector<Polynomial> reaches{};
  std::vector<Polynomial> steps{};  // of the inner counters
  bool is_store = false;

  bool is_like(const Window& other) const {
    return stride == other.stride && offset == other.offset && reaches == other.reaches;
  }
  Expr end(const std::string& side) const {
    Expr sum = offset.expr();
    for (const Polynomial& reach : reaches) sum = binary("+", std::move(sum), call(side, {reach.expr()}));
    return sum;
  }
  std::optional<std::pair<Polynomial, Polynomial>> ends() const {
    std::pair both(offset, offset);
    for (const Polynomial& reach : reaches) {
      if (!reach.constant()) return std::nullopt;
      Polynomial& end = reach.coefficient() < 0 ? both.first : both.second;
      end = end + reach;
    }
    return both;
  }
};

std::optional<Window> window_of(const Access& access, const Var& counter) {
  const auto is_fixed = [&](const std::optional<Polynomial>& p) {
    return p && !p->has(counter) &&
           std::none_of(access.counters.begin(), access.counters.end(),
                        [&](const auto& c) { return p->has(c.symbol); });
  };
  if (!access.index || !is_fixed(access.index->slope(counter))) return std::nullopt;
  Window window{*access.index->slope(counter), access.index->substituted(counter, 0)};
  window.is_store = access.is_store;
  for (const Access::Counter& inner : access.counters) {
    if (!access.index->has(inner.symbol)) continue;
    const std::optional<Polynomial> step = access.index->slope(inner.symbol);
    const std::optional<Polynomial> extent = extreme_of(inner.extent, access.counters, true);
    if (!is_fixed(step) || !is_fixed(extent)) return std::nullopt;
    window.offset = window.offset.substituted(inner.symbol, 0);
    window.steps.push_back(*step);
    window.reaches.push_back(*step * (*extent - 1));
  }
  return window;
}

enum class Verdict { apart, meet, depends };

Verdict verdict_for(const Window& a, const Window& b) {
  constexpr int64_t kWidest = 64;
  if (a.stride != b.stride) return Verdict::depends;
  if (a.stride.constant() == 0 && a.is_like(b)) return Verdict::meet;
  const auto first = a.ends();
  const auto second = b.ends();
  if (!a.stride.constant() || !first || !second || !(a.offset - b.offset).constant()) return Verdict::depends;
  const auto from_a = [&](const Polynomial& end) { return (end - a.offset).coefficient(); };
  const int64_t low = std::min(from_a(first->first), from_a(second->first));
  const int64_t high = std::max(from_a(first->second), from_a(second->second));
  const int64_t step = std::abs(a.stride.coefficient());
  if (high - low < step) return Verdict::apart;
  return a.steps.empty() && b.steps.empty() && step != 0 && high - low < kWidest ? Verdict::meet
                                                                                 : Verdict::depends;
}

// As in a transposed array: iterations are close together, and all else is in steps of a whole row.
std::optional<Expr> interleaving(const Window& a, const Window& b) {
  if (a.stride != b.stride || a.stride.constant().value_or(0) == 0) return std::nullopt;
  std::vector<Polynomial> moves = a.steps;
  moves.insert(moves.end(), b.steps.begin(), b.steps.end());
  for (const Polynomial& term : (a.offset - b.offset).terms()) moves.push_back(term);
  for (const Polynomial& move : moves) {
    const Polynomial row = move.coefficient() < 0 ? move * -1 : move;
    if (std::all_of(moves.begin(), moves.end(),
                    [&](const Polynomial& other) { return other.divided_by(row).has_value(); }))
      return quote_expr("$0 >= width * $1", {row.expr(), integer(std::abs(a.stride.coefficient()))});
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<Expr>> separation_of(const std::vector<const Access*>& accesses,
                                               const Var& counter) {
  constexpr size_t kMostConditions = 48;
  std::vector<Window> windows;
  for (const Access* access : accesses) {
    const std::optional<Window> window = window_of(*access, counter);
    if (!window || access->bytes != accesses[0]->bytes) return std::nullopt;
    const auto same = std::find_if(windows.begin(), windows.end(), [&](const Window& w) {
      return w.is_like(*window) && w.steps == window->steps;
    });
    same != windows.end() ? void(same->is_store |= window->is_store) : windows.push_back(*window);
  }
  std::vector<Expr> conditions;
  for (auto a = windows.begin(); a != windows.end(); ++a) {
    for (auto b = a; b != windows.end(); ++b) {
      const Verdict verdict = a->is_store || b->is_store ? verdict_for(*a, *b) : Verdict::apart;
      if (verdict == Verdict::apart) continue;
      if (verdict == Verdict::meet || conditions.size() == kMostConditions) return std::nullopt;
      const std::string below = "futhark_rt_glue_below";
      const std::string above = "futhark_rt_glue_above";
      Expr apart = quote_expr(
          "futhark_rt_glue_apart(run, width, $0, $1, $2, $3, $4, $5)",
          {a->end(below), a->end(above), a->stride.expr(), b->end(below), b->end(above), b->stride.expr()});
      const std::optional<Expr> other_way = interleaving(*a, *b);
      conditions.push_back(other_way ? binary("||", *other_way, std::move(apart)) : std::move(apart));
    }
  }
  return conditions;
}

}  // namespace futhark_rt::passes::cpu
