#include "ir/accesses.hpp"

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"

namespace futhark_rt::ir {
namespace {

// Bytes that this iteration is sure to have stored.
struct Stretch {
  Var memory;
  Polynomial begin;
  Polynomial end;
  bool operator==(const Stretch&) const = default;
};

class FootprintWalker {
 public:
  FootprintWalker(const Stmt& loop, Indices indices, const VarMap<Expr>& allocations)
      : indices_(std::move(indices)), counter_(loop.variable) {
    for (const auto& [memory, bytes] : allocations) note_size(memory, bytes);
    indices_.set(counter_, Polynomial(counter_));
    forget_assigned(loop);
    for (const Stmt& s : loop.body[0].body) {
      walk(s);
      ++statement_;
    }
  }

  Footprint found;

 private:
  bool changes(const Polynomial& p) const {
    return p.has(counter_) || indices_.has_unknown(p) ||
           std::any_of(counters_.begin(), counters_.end(), [&](const auto& c) { return p.has(c.symbol); });
  }

  void note_size(const Var& memory, const Expr& bytes) {
    const Polynomial size = indices_.of_size(bytes);
    if (!changes(size)) found.sizes[memory] = size;
  }

  void forget_assigned(const Stmt& s) {
    for (const Var& variable : Usage(s).assigned)
      if (is_integer(variable->type.value())) indices_.forget(variable);
  }

  void walk(const Stmt& s) {
    if (s.role == Stmt::Role::allocate) {
      const Allocation allocation = *allocation_in(s);
      std::erase_if(stored_, [&](const Stretch& stretch) { return stretch.memory == allocation.memory; });
      return note_size(allocation.memory, allocation.bytes);
    }
    if (s.kind == Stmt::Kind::repeated) forget_assigned(s);
    each_own_expr(s, [&](const Expr& e) {
      if (e.kind == Expr::Kind::load && (s.kind != Stmt::Kind::store || &e != &*s.target)) note(e, false);
    });
    if (s.kind == Stmt::Kind::store) return note(*s.target, true);
    if (s.is_loop()) return walk_loop(s);
    if (s.kind == Stmt::Kind::branch && s.role == Stmt::Role::none) return walk_branch(s);
    if (const Var variable = s.defined(); variable && is_integer(variable->type.value()))
      s.value ? indices_.set(variable, indices_.of(converted(variable->type.value(), *s.value)))
              : indices_.forget(variable);
    if (s.kind == Stmt::Kind::block)
      for (const Stmt& child : s.body) walk(child);
  }

  void walk_branch(const Stmt& s) {
    const std::vector<Stretch> before = stored_;
    walk(s.body[0]);
    forget_assigned(s.body[0]);
    const std::vector<Stretch> first = std::exchange(stored_, before);
    if (s.body.size() == 2) {
      walk(s.body[1]);
      forget_assigned(s.body[1]);
    }
    const std::vector<Stretch> second = std::exchange(stored_, before);
    for (const Stretch& stretch : second)
      if (std::find(first.begin(), first.end(), stretch) != first.end()) cover(stretch);
  }

  void walk_loop(const Stmt& s) {
    const Var symbol = new_variable("counter" + std::to_string(loops_++), Scalar::i64);
    if (s.kind == Stmt::Kind::counted) {
      const Polynomial begin = indices_.of(*s.value);
      counters_.push_back({symbol, indices_.of(*s.target) - begin});
      indices_.set(s.variable, begin + Polynomial(symbol));
    }
    forget_assigned(s);
    earlier_.push_back(std::exchange(stored_, {}));
    walk(s.body[0]);
    const std::vector<Stretch> each_time = std::exchange(stored_, std::move(earlier_.back()));
    earlier_.pop_back();
    forget_assigned(s);
    if (s.kind != Stmt::Kind::counted) return;
    const Polynomial extent = counters_.back().extent;
    counters_.pop_back();
    // Stretches that each start where the last ended make one.
    for (const Stretch& stretch : each_time) {
      const Polynomial length = stretch.end - stretch.begin;
      if (length.has(symbol) || stretch.begin.slope(symbol) != length) continue;
      cover(
          {stretch.memory, stretch.begin.substituted(symbol, 0), stretch.begin.substituted(symbol, extent)});
    }
  }

  // A stretch that continues another extends it.
  void cover(Stretch stretch) {
    constexpr size_t kMaxStretches = 256;
    if (indices_.has_unknown(stretch.begin) || indices_.has_unknown(stretch.end) ||
        std::find(stored_.begin(), stored_.end(), stretch) != stored_.end())
      return;
    const auto before = std::find_if(stored_.begin(), stored_.end(), [&](const Stretch& other) {
      return other.memory == stretch.memory && other.end == stretch.begin;
    });
    if (before != stored_.end()) {
      before->end = stretch.end;
    } else if (stored_.size() < kMaxStretches) {
      stored_.push_back(std::move(stretch));
    }
  }

  bool holds(const Stretch& stretch, const Access& load) const {
    if (stretch.memory != load.memory) return false;
    const auto size = found.sizes.find(load.memory);
    if (size != found.sizes.end() && stretch.begin == Polynomial() && stretch.end == size->second)
      return true;
    const auto is_never_negative = [&](const Polynomial& p) {
      const std::optional<Polynomial> least = extreme_of(p, counters_, false);
      return least && least->constant().value_or(-1) >= 0;
    };
    return load.index && is_never_negative(*load.index * load.bytes - stretch.begin) &&
           is_never_negative(stretch.end - (*load.index + 1) * load.bytes);
  }

  // A parallel loop is given its sizes one by one, so how they are related shows only at run time.
  std::vector<Polynomial> margins_of(const Stretch& stretch, const Access& load) const {
    const auto size = found.sizes.find(load.memory);
    if (stretch.memory != load.memory || size == found.sizes.end() ||
        (stretch.end - stretch.begin).constant())
      return {};
    const auto least = [&](const Polynomial& p) { return extreme_of(p, counters_, false); };
    const auto may_hold = [&](const std::optional<Polynomial>& p) {
      return p && !changes(*p) && p->constant().value_or(0) >= 0;
    };
    std::optional<Polynomial> below =
        load.index ? least(*load.index * load.bytes - stretch.begin) : std::nullopt;
    std::optional<Polynomial> above =
        load.index ? least(stretch.end - (*load.index + 1) * load.bytes) : std::nullopt;
    // An index that seems to leave the stretch may be under a condition. It does not leave the memory.
    if (!may_hold(below) || !may_hold(above))
      std::tie(below, above) = std::pair(Polynomial() - stretch.begin, stretch.end - size->second);
    return may_hold(below) && may_hold(above) ? std::vector{*below, *above} : std::vector<Polynomial>();
  }

  void note(const Expr& place, bool is_store) {
    Access access{memory_of(place), bytes_of(place.scalar()), is_store, indices_.of(place.operands[1]),
                  counters_,        !earlier_.empty(),        false,    {},
                  statement_};
    if (indices_.has_unknown(*access.index)) access.index.reset();
    const auto any_holds = [&](const std::vector<Stretch>& stretches) {
      return std::any_of(stretches.begin(), stretches.end(),
                         [&](const Stretch& s) { return holds(s, access); });
    };
    if (!is_store)
      access.is_covered = any_holds(stored_) || std::any_of(earlier_.begin(), earlier_.end(), any_holds);
    const auto find_margins = [&](const std::vector<Stretch>& stretches) {
      for (const Stretch& stretch : stretches)
        if (!is_store && !access.is_covered && access.margins.empty())
          access.margins = margins_of(stretch, access);
    };
    std::for_each(earlier_.begin(), earlier_.end(), find_margins);
    find_margins(stored_);
    if (is_store && access.index)
      cover({access.memory, *access.index * access.bytes, (*access.index + 1) * access.bytes});
    for (const Access::Counter& counter : counters_)
      if (access.index && access.index->has(counter.symbol) && indices_.has_unknown(counter.extent))
        access.index.reset();
    found.accesses.push_back(std::move(access));
  }

  Indices indices_;
  Var counter_;
  std::vector<Access::Counter> counters_;
  std::vector<Stretch> stored_;                // within the innermost loop's iteration
  std::vector<std::vector<Stretch>> earlier_;  // before each enclosing loop
  size_t statement_ = 0;
  size_t loops_ = 0;
};

}  // namespace

Footprint footprint_of(const Stmt& loop, Indices indices, const VarMap<Expr>& allocations) {
  return FootprintWalker(loop, std::move(indices), allocations).found;
}

std::optional<Polynomial> extreme_of(Polynomial p, const std::vector<Access::Counter>& counters,
                                     bool greatest) {
  for (auto counter = counters.rbegin(); counter != counters.rend(); ++counter) {
    const std::optional<Polynomial> slope = p.slope(counter->symbol);
    if (!slope || !slope->constant()) return std::nullopt;
    p = p.substituted(counter->symbol, (slope->coefficient() > 0) == greatest ? counter->extent - 1 : 0);
  }
  return p;
}

}  // namespace futhark_rt::ir
