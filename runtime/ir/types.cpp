#include "ir/types.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ir/tokens.hpp"

namespace futhark_rt::ir {
namespace {

struct ScalarFacts {
  std::string_view c_name;
  std::string_view short_name;
  int bytes;
};

constexpr std::array<ScalarFacts, 13> kScalars{{{"void", "none", 0},
                                                {"bool", "bool", 1},
                                                {"int8_t", "i8", 1},
                                                {"int16_t", "i16", 2},
                                                {"int32_t", "i32", 4},
                                                {"int64_t", "i64", 8},
                                                {"uint8_t", "u8", 1},
                                                {"uint16_t", "u16", 2},
                                                {"uint32_t", "u32", 4},
                                                {"uint64_t", "u64", 8},
                                                {"f16", "f16", 2},
                                                {"float", "f32", 4},
                                                {"double", "f64", 8}}};

Scalar scalar_named(std::string_view word) {
  for (size_t i = 0; i < kScalars.size(); ++i)
    if (kScalars[i].c_name == word) return static_cast<Scalar>(i);
  if (word == "char") return Scalar::i8;
  if (word == "short") return Scalar::i16;
  if (word == "long") return Scalar::i64;
  return word == "size_t" ? Scalar::u64 : Scalar::none;
}

}  // namespace

int bytes_of(Scalar scalar) { return kScalars.at(static_cast<size_t>(scalar)).bytes; }
std::string_view c_name(Scalar scalar) { return kScalars.at(static_cast<size_t>(scalar)).c_name; }
std::string_view short_name(Scalar scalar) { return kScalars.at(static_cast<size_t>(scalar)).short_name; }

Scalar integer_type(int bytes, bool is_signed) {
  const int step = bytes == 8 ? 3 : bytes / 2;
  return static_cast<Scalar>(static_cast<int>(is_signed ? Scalar::i8 : Scalar::u8) + step);
}

Scalar promoted(Scalar scalar) {
  return scalar != Scalar::none && !is_real(scalar) && bytes_of(scalar) < 4 ? Scalar::i32 : scalar;
}

Scalar common_type(Scalar a, Scalar b) {
  if (a == Scalar::none || b == Scalar::none) return Scalar::none;
  if (is_real(a) || is_real(b)) return std::max(a, b);
  a = promoted(a);
  b = promoted(b);
  if (bytes_of(a) != bytes_of(b)) return bytes_of(a) > bytes_of(b) ? a : b;
  return std::max(a, b);
}

bool is_type_word(std::string_view word) {
  static const std::set<std::string_view> kWords{
      "void",   "int",      "unsigned", "signed",    "struct",     "const",          "volatile",
      "static", "__global", "__local",  "__private", "__constant", "event_report_fn"};
  // Futhark ends each of a program's own names with a number.
  return word.ends_with("_t") || scalar_named(word) != Scalar::none || kWords.contains(word);
}

Type type_named(std::string_view spelling) {
  Type type;
  bool is_int = false;
  bool has_unsigned = false;
  for (const Token& token : tokenize(spelling)) {
    if (token == "*" || token == "[") ++type.pointers;
    if (token == "__global") type.space = Space::global;
    if (token == "__local") type.space = Space::local;
    type.is_volatile |= token == "volatile";
    type.is_block |= token == "memblock";
    has_unsigned |= token == "unsigned";
    is_int |= token == "int" || token == "unsigned";
    if (type.scalar == Scalar::none) type.scalar = scalar_named(token.text);
  }
  if (type.scalar == Scalar::none && is_int) type.scalar = Scalar::i32;
  if (has_unsigned && is_signed(type.scalar)) type.scalar = integer_type(bytes_of(type.scalar), false);
  return type;
}

}  // namespace futhark_rt::ir
