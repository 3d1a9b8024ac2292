// Turns the statements of a plain loop into those of a block of lanes, with branches and loops under masks.
#pragma once

#include "ir/usage.hpp"
#include "passes/cpu/lanes/operations.hpp"
#include "passes/cpu/lanes/plan.hpp"

namespace futhark_rt::passes::cpu {

// How each variable that is assigned more than once is held. A translation widens these as it finds that it
// must, and has to be done again if it did.
struct Storage {
  struct Slot {
    Value like;  // only its shape, its constant stride if it has one, and its flags count
    bool is_set = false;
  };

  ir::VarMap<Slot> slots;
  // The loops that lanes leave at different times, and what stands for each outer variable inside one.
  std::map<const ir::Stmt*, ir::VarMap<ir::Var>> masked_loops;
  bool has_grown = false;
};

class Translator {
 public:
  Translator(Writer& writer, const Plan& plan, Storage& storage);

  // For a variable from outside the statements.
  void bind(const ir::Var& variable, Value value) { values_[variable] = std::move(value); }
  // The same, for one that they assign.
  void declare(const ir::Var& variable, const std::optional<Value>& value);
  Value value_of(const ir::Var& variable);
  // Each lane is to have its own copy of this memory, at that address.
  void bind_own(const ir::Var& memory, ir::Expr address);

  // Leaves out the last stores in place, which finish_head() writes.
  void translate_head(const ir::Stmt& head);
  void finish_head();
  // From here on, the head's variables stand for their values in the lane that `lane` will name.
  void enter_tail(const ir::Var& lane);
  void translate(const ir::Stmt& s);
  Value evaluate(const ir::Expr& e);

  // A register for each of the plan's scans, all of whose lanes hold its variable. The head moves them on.
  std::vector<ir::Expr> carries;

  // What the head leaves in the variables of the plan's relay.
  std::vector<ir::Expr> relayed;

  // Whether to guess that comparisons of indices come out the same throughout a block, where no check needs
  // it.
  bool guesses_borders = true;
  // Whether the tail notes what it overwrites in `undo`, and counts that in `noted`.
  bool can_undo = false;

 private:
  struct Held {
    ir::Var slot;
    Value value;
    int mask_depth;
    int loop_depth;
    bool is_assigned;
    std::optional<Value>
        latest{};  // what it was last set to, which holds while `stretch` is the translator's
    int stretch = 0;
  };

  void hold(const ir::Var& variable, const ir::Var& slot);
  void define(const ir::Stmt& s);
  void assign(const ir::Var& variable, const Value& value);
  Value snapshot(const Value& v);
  Place place_of(const ir::Expr& load);
  void store(const ir::Stmt& s);
  void run_relay(const ir::Expr& first_call);
  Value update_atomically(const ir::Expr& e);
  void fetch_for_atomics(const ir::Usage& tail);
  void branch(const ir::Stmt& s);
  void masked(const Value& condition, const ir::Stmt& body);
  void loop(const ir::Stmt& s);
  const ir::Stmt* partner_of(const ir::Stmt& s, const ir::Stmt& block) const;
  void masked_loop(const ir::Stmt& s, const std::function<Value()>& goes_on, std::optional<ir::Stmt> step);

  Writer& w_;
  const Plan& plan_;
  Storage& storage_;
  ir::VarSet sole_;     // set just once
  ir::VarSet checked_;  // the conditions that checks are made of
  ir::VarSet own_;
  ir::VarSet fetched_;     // the memory whose elements the tail will find in the cache
  ir::VarMap<int> reads_;  // how many, of the variables that the plan declares
  ir::VarMap<Value> values_;
  ir::VarMap<Held> held_;
  std::set<const ir::Stmt*> last_stores_;  // that wait for the end of the head
  std::vector<std::pair<Place, Value>> waiting_;
  std::set<const ir::Stmt*> done_early_;
  std::map<const ir::Stmt*, bool> steady_sides_;
  std::vector<Value> handed_;  // to each lane, by the relay
  ir::Var lane_;               // in the tail
  int stretch_ = 0;            // counts the runs of statements without a branch or a loop
  int mask_depth_ = 0;
  int loop_depth_ = 0;
  bool is_for_check_ = false;
};

}  // namespace futhark_rt::passes::cpu
