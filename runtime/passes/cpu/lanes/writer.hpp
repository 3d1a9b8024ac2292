// Collects the statements of a variant, and knows how values lie in registers. glue/vectors.h has the names.
#pragma once

#include <functional>
#include <utility>

#include "passes/cpu/lanes/value.hpp"

namespace futhark_rt::passes::cpu {

struct Width {
  bool is_wide = false;  // AVX-512, and not AVX2 or NEON
  int registers = 1;     // that a 32-bit value takes

  // At most: NEON has half.
  int lanes() const { return registers * (is_wide ? 16 : 8); }
};

class Writer {
 public:
  explicit Writer(Width width) : width_(width) {}

  // ---- Statements ----
  void add(ir::Stmt stmt);
  // The statements that `write` adds, as a block.
  ir::Stmt collect(const std::function<void()>& write);
  // A new variable with that value.
  ir::Expr keep(std::string_view type, ir::Expr value);
  ir::Var variable(std::string_view type);
  std::string label();
  // What it writes runs so many times for each time that the code around it does.
  void weighted(double times, const std::function<void()>& write);
  void charge(double cycles) { cycles_ += cycles * frequency_; }
  // For work that is done once for all lanes.
  void charge_once(double cycles) {
    charge(cycles);
    shared_cycles_ += is_for_one_lane_ ? 0 : cycles * frequency_;
  }
  double cycles() const { return cycles_; }
  double shared_cycles() const { return shared_cycles_; }

  // ---- Registers ----
  // A name of vectors.h, as in name("splat_i32").
  std::string name(std::string_view base) const;
  ir::Expr helper(std::string_view base, std::vector<ir::Expr> arguments) const;
  // The lanes of a block, and the number of the first lane of a part.
  ir::Expr lanes() const;
  ir::Expr first_lane(size_t part, int lane_bytes) const;
  size_t part_count(int lane_bytes) const { return static_cast<size_t>(width_.registers * lane_bytes / 4); }
  // At most.
  int register_lanes(int lane_bytes) const {
    return width_.lanes() / static_cast<int>(part_count(lane_bytes));
  }
  // As in "f32": the kind of register that holds a value.
  static std::string kind(ir::Scalar type, int lane_bytes);
  static std::string kind(const Value& v) { return kind(v.type, v.lane_bytes); }
  // The same bits as a register of another kind.
  ir::Expr as(std::string_view kind, ir::Expr part) const;

  // ---- Values ----
  Value scalar(ir::Scalar type, ir::Expr value);
  // `part(i)` gives each register.
  Value vector(ir::Scalar type, int lane_bytes, const std::function<ir::Expr(size_t)>& part);
  // In registers. A mask gets lanes of `mask_bytes`, or keeps its own if that is 0.
  Value spread(const Value& v, int mask_bytes = 0);
  Value blend(const Value& mask, const Value& if_set, const Value& if_clear);
  Value both(const Value& a, const Value& b);
  Value inverse(const Value& mask);
  // Integer lanes of 4 bytes to 8 and back.
  ir::Expr half(const std::vector<ir::Expr>& parts, size_t i) const;
  std::vector<ir::Expr> narrowed(const std::vector<ir::Expr>& parts);
  // The value in the lane that the variable `lane` will name. What that needs is written now.
  Value in_lane(const Value& v, const ir::Var& lane);
  // Writes `body` for each active lane in turn, and gives it the operands' values there.
  void each_lane(const std::vector<Value>& operands,
                 const std::function<void(const ir::Var&, std::vector<ir::Expr>)>& body);
  // Likewise, and gathers what `compute` gives.
  Value by_lanes(ir::Scalar type, const std::vector<Value>& operands,
                 const std::function<ir::Expr(std::vector<ir::Expr>)>& compute);
  // A loop whose body is for one lane, whatever the mask.
  void for_all_lanes(const ir::Var& lane, ir::Expr first, const std::function<void()>& body);
  // What such a loop has left in an array.
  Value from_array(ir::Scalar type, int lane_bytes, const ir::Var& array);
  // A bit for each active lane.
  ir::Expr mask_bits() const;
  // An array of all the lanes of `copies` values, and its parts as places.
  ir::Var lane_array(ir::Scalar type, int lane_bytes, int copies = 1);
  ir::Expr part_of(const ir::Var& array, std::string_view kind, size_t part) const;

  // ---- Ahead of the blocks ----
  // If all the operands have a start, `compute` is given those and writes its code ahead of the blocks. There
  // lanes() counts all the iterations that are left, so a guess is checked once, and shortens the run.
  std::optional<Value> ahead(const std::vector<Value>& operands,
                             const std::function<std::optional<Value>(const std::vector<Value>&)>& compute);
  // The value in the current block, given that in the first.
  static Value from_start(Value v);
  bool is_ahead() const { return is_ahead_; }
  std::vector<ir::Stmt> take_ahead() { return std::exchange(ahead_, {}); }
  // Whether the current statement runs in every block, if that is known ahead.
  std::optional<ir::Expr> is_reached;

  // ---- Masks, and giving up ----
  std::optional<Value> mask;  // of the active lanes, unless all are. A load runs only if some lane is
  int mask_bytes = 4;         // what masks that are kept have
  bool lanes_wait = false;    // in a loop that some leave before others
  ir::Expr any(const Value& v) const;
  // `regular` is as for futhark_rt_glue_realign().
  void give_up_if(ir::Expr condition, const std::optional<ir::Expr>& regular = std::nullopt);
  // For a guess that holds for the first `regular` lanes only.
  void stop_at(ir::Expr condition, const ir::Expr& regular);
  // The same for a uniform value, ahead of the blocks if it can be.
  void give_up_when(const Value& fails, const std::optional<ir::Expr>& regular = std::nullopt);
  void give_up_if_any(const Value& condition);
  // Before the bits of a real become visible.
  void give_up_on_nan(const Value& v);
  // How to leave the block. It is given the number of regular lanes.
  std::function<ir::Stmt(ir::Expr)> leave;
  int exits = 0;
  bool has_overwritten = false;  // from then on, giving up throws Refusal
  bool computes_aside = false;   // as in futhark_rt_loop
  bool avoids_guesses = false;   // that rows are long, and that a search meets no ties
  bool has_guessed = false;

  // While it is set, a sine may also give the cosine of its angle, and the other way round.
  bool pairs_angle = false;
  std::optional<Value> other_of_pair;

 private:
  Width width_;
  std::vector<ir::Stmt> statements_;
  std::vector<ir::Stmt> ahead_;
  bool is_ahead_ = false;
  bool is_for_one_lane_ = false;
  int names_ = 0;
  double frequency_ = 1;
  double cycles_ = 0;
  double shared_cycles_ = 0;
};

// Of a value that varies, or would if it were spread.
int lane_bytes_of(ir::Scalar type);
Value uniform(ir::Scalar type, ir::Expr value);
// The stride, if it is a constant.
std::optional<int64_t> step_of(const Value& v);

}  // namespace futhark_rt::passes::cpu
