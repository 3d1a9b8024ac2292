// The types of generated code, as its C compiler sees them.
#pragma once

#include <cstdint>
#include <string_view>

namespace futhark_rt::ir {

// `none` is any other type, or one that only a macro knows. On CPUs an f16 variable is a float.
enum class Scalar : uint8_t { none, boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64 };

constexpr bool is_signed(Scalar s) { return s >= Scalar::i8 && s <= Scalar::i64; }
constexpr bool is_unsigned(Scalar s) { return s >= Scalar::u8 && s <= Scalar::u64; }
constexpr bool is_integer(Scalar s) { return is_signed(s) || is_unsigned(s); }
constexpr bool is_real(Scalar s) { return s >= Scalar::f16; }

// In memory.
int bytes_of(Scalar scalar);
Scalar integer_type(int bytes, bool is_signed);
// As in "int32_t".
std::string_view c_name(Scalar scalar);
// As in "i32".
std::string_view short_name(Scalar scalar);

// C's integer promotions, and its usual arithmetic conversions.
Scalar promoted(Scalar scalar);
Scalar common_type(Scalar a, Scalar b);

enum class Space : uint8_t { unqualified, global, local };

struct Type {
  Scalar scalar = Scalar::none;  // or what a pointer leads to
  uint8_t pointers = 0;          // an array counts as one
  bool is_volatile = false;
  bool is_block = false;  // Futhark's `struct memblock`
  Space space = Space::unqualified;

  // `none` for a pointer.
  Scalar value() const { return pointers == 0 ? scalar : Scalar::none; }
  bool is_memory() const { return pointers == (is_block ? 0 : 1); }
  bool operator==(const Type&) const = default;
};

// Whether a type's name may start with this word.
bool is_type_word(std::string_view word);
// Of a spelling such as "volatile __local unsigned char *".
Type type_named(std::string_view spelling);

}  // namespace futhark_rt::ir
