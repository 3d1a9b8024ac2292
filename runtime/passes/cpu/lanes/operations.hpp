// Operations on the values of a block. Each gives the plain loop's bits in the active lanes, or gives up.
#pragma once

#include "passes/cpu/lanes/writer.hpp"

namespace futhark_rt::passes::cpu {

// The operation of `e` on these operands. With `guesses`, a comparison of linear values is assumed to come
// out the same in all lanes.
Value apply(Writer& w, const ir::Expr& e, std::vector<Value> operands, bool guesses);

// ---- conversions.cpp ----
Value convert(Writer& w, const Value& v, ir::Scalar to);
Value reinterpret(Writer& w, const Value& v, ir::Scalar to);
// A 64-bit integer in lanes of 4 bytes.
std::vector<ir::Expr> as_narrow(Writer& w, const Value& v);
// Brings lanes of 4 bytes back into the range of a smaller type.
Value wrapped(Writer& w, const Value& v);

// ---- maths.cpp: the C library's functions that the runtime has in vectors. ----
bool has_maths_kernel(const ir::Operation& operation);
std::optional<Value> by_maths_kernel(Writer& w, const ir::Operation& operation, const std::vector<Value>& in);
std::optional<double> real_literal(const ir::Expr& e);

// ---- linear.cpp: integers that are linear or uniform. It keeps them so by guessing that the block has no
// border in it, such as the edge of a stencil or the end of a row. Nothing if the result varies. ----
std::optional<Value> apply_to_linear(Writer& w, const ir::Operation& operation,
                                     const std::vector<Value>& operands, bool guesses);
Value wrapping_sum_or_product(Writer& w, ir::Op op, const Value& a, const Value& b);
// The value of the last lane. Gives up if the lanes wrap round in `type`.
ir::Expr last_lane(Writer& w, const Value& v, ir::Scalar type);

// ---- prefix.cpp. Each lane gets `op` of all the operands before it, back to the last that `keeps` nothing.
// `carry` is a register with what the earlier blocks leave in each lane, and becomes that for the next. ----
Value scan_lanes(Writer& w, ir::Op op, const std::optional<Value>& keeps, const Value& operand,
                 ir::Expr& carry);

// ---- memory.cpp. With `is_own`, each lane has a copy of the memory, interleaved with the others'. ----
struct Place {
  ir::Expr memory;  // an unsigned char *
  ir::Scalar type;
  Value index;
  bool is_own = false;
};
Value load_from(Writer& w, const Place& place);
// Of a place whose index is uniform.
ir::Expr address_of(const Place& place);
// Has the processor fetch all the lanes' elements at once, to be written. They need not exist.
void fetch_ahead(Writer& w, const Place& place);
// The value has the place's type. This never gives up.
void store_to(Writer& w, const Place& place, const Value& v);

}  // namespace futhark_rt::passes::cpu
