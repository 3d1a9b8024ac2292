#include "passes/cpu/lanes/buffers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/usage.hpp"
#include "ir/walk.hpp"
#include "passes/cpu/lanes/outside.hpp"
#include "passes/cpu/lanes/refusal.hpp"

namespace futhark_rt::passes::cpu {
namespace {

using namespace ir;

// Places are numbered, and a set of them is the bits of a word.
constexpr int64_t kNoPlace = 63;

Refusal hands_on() { return {"it hands arrays on from one step to the next"}; }

// The block that the statement allocates, sets or releases, and after it the one that it is set to.
Var block_in(const Stmt& s, size_t which) {
  const std::vector<Expr>& given = call_in(s).operands;
  if (given.size() <= which + 1 || given[which + 1].op() != Op::address) throw hands_on();
  Var block = given[which + 1].operands[0].variable;
  if (!block || !block->type.is_block) throw hands_on();
  return block;
}

bool is_counted_allocation(const Stmt& s) {
  return s.role == Stmt::Role::allocate && !allocation_in(s)->capacity;
}

class BufferPlacer {
 public:
  explicit BufferPlacer(const Stmt& body) {
    std::vector<std::pair<Var, Var>> shares;
    each_stmt(body, [&](const Stmt& s) {
      if (s.variable && s.variable->type.is_block) handle_for(s.variable);
      if (s.role == Stmt::Role::release) handle_for(block_in(s, 0));
      if (s.role == Stmt::Role::share) handle_for(shares.emplace_back(block_in(s, 0), block_in(s, 1)).first);
      if (!is_counted_allocation(s)) return;
      const Var memory = new_variable(fmt::format("places_{}", fresh.size()), "unsigned char *");
      handle_for(block_in(s, 0)).sources.insert(memory);
      fresh.insert(memory);
      in_order_.push_back(memory);
    });
    for (bool grows = true; grows;) {
      grows = false;
      for (const auto& [target, given] : shares)
        for (const Var& source :
             handles_.contains(given) ? VarSet(handles_.at(given).sources) : VarSet{given})
          grows |= handles_.at(target).sources.insert(source).second;
    }
    for (const auto& [block, handle] : handles_)
      for (const Var& source : handle.sources)
        ranges_[source].count = fresh.contains(source) ? ranges_[source].count + 1 : 1;
    int64_t next = 0;
    for (auto& [source, range] : ranges_) range.first = std::exchange(next, next + range.count);
    if (next > kNoPlace) throw Refusal{"it allocates too many arrays"};
  }

  bool has_work() const { return !handles_.empty(); }

  void run(Stmt& body, const MemoryOutside& outside) {
    for (const auto& [block, handle] : handles_)
      if (outside.touched.contains(block)) throw hands_on();
    rewrite(body);
    if (any_expr(body, [&](const Expr& e) { return e.variable && handles_.contains(e.variable); }))
      throw hands_on();
    // The search for a free place reads all the others, so it is put in afterwards.
    const VarSet exposed = exposed_reads(body);
    rewrite_exprs(body, [&](Expr& e) {
      if (e.kind == Expr::Kind::symbol && searches_.contains(e.text)) e = searches_.at(e.text);
    });
    for (const auto& [block, handle] : handles_) {
      if (exposed.contains(handle.start) || exposed.contains(handle.place)) throw hands_on();
      body.body.insert(body.body.begin(),
                       {declare(handle.place, number(kNoPlace)), declare(handle.start, number(0))});
    }
  }

  VarSet fresh;

 private:
  struct Handle {
    Var place;
    Var start;         // in words of 8 bytes
    VarSet sources{};  // the memory of allocations, and blocks from outside
  };
  struct Range {
    int64_t first = 0;
    int64_t count = 0;
  };

  static Expr number(int64_t value) { return integer(value, Scalar::i64); }

  Var temporary(Scalar type) { return new_variable(fmt::format("placed_{}", names_++), type); }

  Handle& handle_for(const Var& block) {
    return handles_
        .try_emplace(block, Handle{new_variable(block->name + "_place", Scalar::i64),
                                   new_variable(block->name + "_start", Scalar::i64)})
        .first->second;
  }

  static void set(const Handle& handle, Expr place, Expr start, std::vector<Stmt>& out) {
    out.push_back(assign(use(handle.place), std::move(place)));
    out.push_back(assign(use(handle.start), std::move(start)));
  }

  void rewrite(Stmt& parent) {
    std::vector<Stmt> out;
    for (Stmt& s : parent.body) {
      if (is_counted_allocation(s)) {
        allocate(s, out);
      } else if (s.role == Stmt::Role::share) {
        const Handle& target = handles_.at(block_in(s, 0));
        const auto given = handles_.find(block_in(s, 1));
        given != handles_.end() ? set(target, use(given->second.place), use(given->second.start), out)
                                : set(target, number(ranges_.at(block_in(s, 1)).first), number(0), out);
      } else if (s.role == Stmt::Role::release) {
        // That it sets no start keeps it from counting as a definition.
        out.push_back(assign(use(handles_.at(block_in(s, 0)).place), number(kNoPlace)));
      } else if (!s.variable || !s.variable->type.is_block) {
        if (s.role != Stmt::Role::allocate) rewrite(s);
        redirect(std::move(s), out);
      }
    }
    parent.body = std::move(out);
  }

  void allocate(const Stmt& s, std::vector<Stmt>& out) {
    const Handle& handle = handles_.at(block_in(s, 0));
    const Var& memory = in_order_[searches_.size()];
    const Range range = ranges_.at(memory);
    const Expr bytes = converted(Scalar::i64, allocation_in(s)->bytes);
    // The plain loop may run out of memory.
    out.push_back(branch(quote_expr("$0 < 0 || $0 > 0x1000000", {bytes}), block({})));
    out.back().role = Stmt::Role::check;
    out.push_back(s);
    out.back().body = {block({})};
    out.back().value->operands[1] = unary("&", use(memory));
    out.back().value->operands[2] = quote_expr("($0 + 8) * $1", {bytes, number(range.count)});

    Expr taken = number(0);
    for (const auto& [block, other] : handles_)
      if (&other != &handle && other.sources.contains(memory))
        taken = quote_expr("$0 | shl64(1, $1)", {taken, use(other.place)});
    searches_[memory->name] = range.count == 1
                                  ? number(0)
                                  : converted(Scalar::i64, quote_expr("futrts_ctzz64(~lshr64($0, $1))",
                                                                      {taken, number(range.first)}));
    const Var free = new_variable(memory->name + "_free", Scalar::i64);
    out.push_back(declare(free, symbol(memory->name, Scalar::i64)));
    set(handle, binary("+", use(free), number(range.first)),
        range.count == 1 ? number(0) : quote_expr("$0 * (($1 + 7) >> 3)", {use(free), bytes}), out);
  }

  const Handle* handle_of(const Expr& e) const {
    const Var memory = e.kind == Expr::Kind::load ? memory_of(e) : nullptr;
    return memory && handles_.contains(memory) ? &handles_.at(memory) : nullptr;
  }

  // The element, if the handle holds that source.
  Expr in_source(const Expr& element, const Handle& handle, const Var& source) const {
    if (element.operands[0].kind != Expr::Kind::cast) throw hands_on();
    const Expr& index = element.operands[1];
    const Expr words = number(8 / bytes_of(element.scalar()));
    return load(
        cast(element.operands[0].text, fresh.contains(source) ? use(source) : member(use(source), ".mem")),
        fresh.contains(source) ? quote_expr("$0 * $1 + $2", {use(handle.start), words, index}) : index);
  }

  // `access` gives the statement for one source.
  template <typename Access>
  Stmt for_each_source(const Expr& element, const Handle& handle, const Access& access) const {
    std::optional<Stmt> all;
    for (auto source = handle.sources.rbegin(); source != handle.sources.rend(); ++source) {
      Stmt one = access(in_source(element, handle, *source));
      const Range range = ranges_.at(*source);
      all = all ? branch(binary("<", use(handle.place), number(range.first + range.count)),
                         block({std::move(one)}), block({std::move(*all)}))
                : std::move(one);
    }
    if (!all) throw hands_on();
    return *all;
  }

  void redirect(Stmt s, std::vector<Stmt>& out) {
    // So that a use ahead of a definition shows.
    const auto note_use = [&](const Handle& handle) {
      out.push_back(declare(temporary(Scalar::i64), use(handle.start)));
    };
    if (const Handle* handle = s.value && !s.is_loop() ? handle_of(*s.value) : nullptr) {
      const Var loaded = temporary(s.value->scalar());
      note_use(*handle);
      out.push_back(declare(loaded));
      out.push_back(for_each_source(*s.value, *handle,
                                    [&](Expr from) { return assign(use(loaded), std::move(from)); }));
      s.value = use(loaded);
    }
    if (const Handle* handle = s.kind == Stmt::Kind::store ? handle_of(*s.target) : nullptr) {
      note_use(*handle);
      s = for_each_source(*s.target, *handle, [&](Expr to) { return assign(std::move(to), *s.value); });
    }
    out.push_back(std::move(s));
  }

  VarMap<Handle> handles_;
  VarMap<Range> ranges_;       // of each source's places
  std::vector<Var> in_order_;  // the memory of each allocation
  std::map<std::string, Expr> searches_;
  int names_ = 0;
};

}  // namespace

VarSet place_buffers(Stmt& body, const Function& function, const Stmt& loop) {
  BufferPlacer placer(body);
  if (placer.has_work()) placer.run(body, memory_outside(function, loop));
  return placer.fresh;
}

}  // namespace futhark_rt::passes::cpu
