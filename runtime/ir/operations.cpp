#include "ir/operations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

namespace futhark_rt::ir {
namespace {

using Intrinsics = std::map<std::string, Operation, std::less<>>;
using Named = std::initializer_list<std::pair<std::string_view, Op>>;

constexpr std::array kReals{Scalar::f16, Scalar::f32, Scalar::f64};
constexpr std::array kWidths{8, 16, 32, 64};

void add_integer_functions(Intrinsics& table, int bits) {
  const Scalar s = integer_type(bits / 8, true);
  const Scalar u = integer_type(bits / 8, false);
  const auto add = [&](Named names, Scalar operands, Scalar result) {
    for (const auto& [name, op] : names) {
      const Operation operation{op, operands, result};
      table[fmt::format("{}{}", name, bits)] = operation;
      if (operation.is_division()) table[fmt::format("{}_safe{}", name, bits)] = {op, operands, result, true};
    }
  };
  // clang-format off
  add({{"add", Op::add}, {"sub", Op::sub}, {"mul", Op::mul}, {"udiv", Op::quot}, {"umod", Op::rem},
       {"udiv_up", Op::div_up}, {"umin", Op::min}, {"umax", Op::max}, {"shl", Op::shl}, {"lshr", Op::shr},
       {"and", Op::bit_and}, {"or", Op::bit_or}, {"xor", Op::bit_xor}, {"pow", Op::power},
       {"futrts_umul_hi", Op::exact}, {"futrts_umad_hi", Op::exact}}, u, u);
  add({{"sdiv", Op::div}, {"smod", Op::mod}, {"sdiv_up", Op::div_up}, {"squot", Op::quot}, {"srem", Op::rem},
       {"smin", Op::min}, {"smax", Op::max}, {"ashr", Op::shr}, {"abs", Op::abs},
       {"futrts_smul_hi", Op::exact}}, s, s);
  // clang-format on
  add({{"futrts_smad_hi", Op::exact}}, s, u);
  add({{"ult", Op::lt}, {"ule", Op::le}}, u, Scalar::boolean);
  add({{"slt", Op::lt}, {"sle", Op::le}}, s, Scalar::boolean);
  add({{"futrts_popc", Op::count_ones}, {"futrts_clzz", Op::exact}, {"futrts_ctzz", Op::exact}}, s,
      Scalar::i32);

  table[fmt::format("itob_i{}_bool", bits)] = {Op::convert, s, Scalar::boolean};
  table[fmt::format("btoi_bool_i{}", bits)] = {Op::convert, Scalar::boolean, s};
  for (const int to : kWidths) {
    table[fmt::format("sext_i{}_i{}", bits, to)] = {Op::convert, s, integer_type(to / 8, true)};
    table[fmt::format("zext_i{}_i{}", bits, to)] = {Op::convert, u, integer_type(to / 8, true)};
  }
  for (const Scalar real : kReals) {
    table[fmt::format("sitofp_i{}_{}", bits, short_name(real))] = {Op::convert, s, real};
    table[fmt::format("uitofp_i{}_{}", bits, short_name(real))] = {Op::convert, u, real};
    table[fmt::format("fptosi_{}_i{}", short_name(real), bits)] = {Op::truncate, real, s};
    table[fmt::format("fptoui_{}_i{}", short_name(real), bits)] = {Op::truncate, real, u};
  }
}

void add_real_functions(Intrinsics& table, Scalar real) {
  const int bits = 8 * bytes_of(real);
  const auto add = [&](std::string_view prefix, Named names, Scalar result) {
    for (const auto& [name, op] : names)
      table[fmt::format("{}{}{}", prefix, name, bits)] = {op, real, result};
  };
  // clang-format off
  add("f", {{"abs", Op::abs}, {"min", Op::min}, {"max", Op::max}, {"pow", Op::pow}, {"mod", Op::exact},
            {"signum", Op::exact}}, real);
  add("futrts_", {{"sqrt", Op::sqrt}, {"rsqrt", Op::rsqrt}, {"floor", Op::floor}, {"ceil", Op::ceil},
                  {"round", Op::round}, {"copysign", Op::copysign}, {"fma", Op::fma}, {"mad", Op::mad},
                  {"lerp", Op::lerp}, {"exp", Op::exp}, {"log", Op::log}, {"sin", Op::sin}, {"cos", Op::cos},
                  {"tanh", Op::tanh}, {"atan", Op::atan}, {"atan2_", Op::atan2}, {"hypot", Op::hypot},
                  {"nextafter", Op::exact}, {"ldexp", Op::exact}, {"trunc", Op::exact}}, real);
  for (const std::string_view name : {"log2_", "log10_", "log1p_", "cbrt", "cospi", "sinpi", "tan", "tanpi",
         "acos", "acospi", "asin", "asinpi", "atanpi", "cosh", "sinh", "acosh", "asinh", "atanh",
         "atan2pi_", "gamma", "lgamma", "erf", "erfc"})
    add("futrts_", {{name, Op::library}}, real);
  // clang-format on
  add("futrts_", {{"isnan", Op::is_nan}, {"isinf", Op::is_inf}}, Scalar::boolean);

  const Scalar integer = integer_type(bits / 8, true);
  table[fmt::format("fptobits_f{0}_i{0}", bits)] =
      table[fmt::format("futrts_to_bits{}", bits)] = {Op::bits, real, integer};
  table[fmt::format("bitstofp_i{0}_f{0}", bits)] =
      table[fmt::format("futrts_from_bits{}", bits)] = {Op::bits, integer, real};
  table[fmt::format("ftob_f{}_bool", bits)] = {Op::convert, real, Scalar::boolean};
  table[fmt::format("btof_bool_f{}", bits)] = {Op::convert, Scalar::boolean, real};
  for (const Scalar to : kReals)
    table[fmt::format("fpconv_f{}_{}", bits, short_name(to))] = {Op::convert, real, to};
}

Intrinsics all_intrinsics() {
  Intrinsics table;
  for (const int bits : kWidths) add_integer_functions(table, bits);
  for (const Scalar real : kReals) add_real_functions(table, real);
  // clang-format off
  for (const auto& [name, op] : Named{{"get_local_id", Op::local_id}, {"get_local_size", Op::local_size},
         {"get_tblock_id", Op::block_id}, {"get_num_tblocks", Op::block_count},
         {"get_global_id", Op::global_id}, {"get_global_size", Op::global_size}})
    table[std::string(name)] = {op, Scalar::i32, Scalar::i32};
  // clang-format on
  // The wrapper's, for sizes. Where it differs from `*`, the allocation fails.
  table["futhark_rt_glue_product"] = {Op::mul, Scalar::i64, Scalar::i64};
  table["barrier"] = table["barrier_local"] = {Op::barrier};
  table["mem_fence_local"] = table["mem_fence_global"] = {Op::fence};
  return table;
}

struct BinaryOperator {
  std::string_view spelling;
  Op op;
  int precedence;
};

// clang-format off
constexpr std::array<BinaryOperator, 18> kBinaryOperators{{
    {"*", Op::mul, 10}, {"/", Op::quot, 10}, {"%", Op::rem, 10}, {"+", Op::add, 9}, {"-", Op::sub, 9},
    {"<<", Op::shl, 8}, {">>", Op::shr, 8}, {"<", Op::lt, 7}, {"<=", Op::le, 7}, {">", Op::gt, 7},
    {">=", Op::ge, 7}, {"==", Op::eq, 6}, {"!=", Op::ne, 6}, {"&", Op::bit_and, 5}, {"^", Op::bit_xor, 4},
    {"|", Op::bit_or, 3}, {"&&", Op::logical_and, 2}, {"||", Op::logical_or, 1}}};
// clang-format on

BinaryOperator find_binary(std::string_view spelling) {
  for (const BinaryOperator& candidate : kBinaryOperators)
    if (candidate.spelling == spelling) return candidate;
  return {spelling, Op::none, 0};
}

}  // namespace

OpenCase Operation::open_case() const {
  if (op == Op::shl || op == Op::shr) return OpenCase::wide_shift;
  if (op == Op::truncate || (op == Op::convert && is_real(operands) && is_integer(result)))
    return OpenCase::out_of_range;
  if ((op == Op::min || op == Op::max) && is_real(operands)) return OpenCase::tie;
  return is_library_call() ? OpenCase::known_argument : OpenCase::none;
}

std::optional<Operation> intrinsic_named(std::string_view name) {
  static const Intrinsics kTable = all_intrinsics();
  if (const auto found = kTable.find(name); found != kTable.end()) return found->second;
  // Their types are those of the pointer that they are given.
  if (name.starts_with("atomic_") || name.starts_with("__atomic_")) return Operation{Op::atomic};
  return std::nullopt;
}

Operation unary_operator(std::string_view spelling, Scalar operand) {
  if (spelling == "!") return {Op::logical_not, Scalar::boolean, Scalar::boolean};
  if (spelling == "&") return {Op::address};
  return {spelling == "-" ? Op::negate : Op::complement, promoted(operand), promoted(operand)};
}

// A test is an int in C. It counts as a bool here, which promotes to the same.
Operation binary_operator(std::string_view spelling, Scalar left, Scalar right) {
  const Op op = find_binary(spelling).op;
  if (op == Op::logical_and || op == Op::logical_or) return {op, Scalar::boolean, Scalar::boolean};
  const Scalar type = op == Op::shl || op == Op::shr ? promoted(left) : common_type(left, right);
  return {op, type, Operation{op}.is_comparison() ? Scalar::boolean : type};
}

int precedence_of(std::string_view spelling) { return find_binary(spelling).precedence; }

}  // namespace futhark_rt::ir
