#include "element.hpp"

#include <array>
#include <bit>

#include "interpreter.hpp"

namespace futhark_rt::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype dtype_of(Code code, int64_t bits) {
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1};
}

constexpr std::array<KnownElement, 15> kKnown{{
    {"float32", "f32", "f", dtype_of(Code::Float, 32), FUTHARK_RT_F32},
    {"float64", "f64", "d", dtype_of(Code::Float, 64), FUTHARK_RT_F64},
    {"float16", "f16", "e", dtype_of(Code::Float, 16), FUTHARK_RT_F16},
    {"bfloat16", "", "", dtype_of(Code::Bfloat, 16), FUTHARK_RT_BF16},
    {"bool", "bool", "?", dtype_of(Code::Bool, 8), FUTHARK_RT_BOOL},
    {"int8", "i8", "b", dtype_of(Code::Int, 8), FUTHARK_RT_I8},
    {"int16", "i16", "h", dtype_of(Code::Int, 16), FUTHARK_RT_I16},
    {"int32", "i32", "i", dtype_of(Code::Int, 32), FUTHARK_RT_I32},
    {"int64", "i64", "l", dtype_of(Code::Int, 64), FUTHARK_RT_I64},
    {"uint8", "u8", "B", dtype_of(Code::UInt, 8), FUTHARK_RT_U8},
    {"uint16", "u16", "H", dtype_of(Code::UInt, 16), FUTHARK_RT_U16},
    {"uint32", "u32", "I", dtype_of(Code::UInt, 32), FUTHARK_RT_U32},
    {"uint64", "u64", "L", dtype_of(Code::UInt, 64), FUTHARK_RT_U64},
    {"complex64", "", "Zf", dtype_of(Code::Complex, 64), {}},
    {"complex128", "", "Zd", dtype_of(Code::Complex, 128), {}},
}};
static_assert(sizeof(long) == 8 && std::endian::native == std::endian::little);

// Between the colons of a struct's format are the names of its fields.
bool holds_objects(std::string_view format) {
  bool in_name = false;
  for (const char c : format) {
    if (c == ':') in_name = !in_name;
    if (c == 'O' && !in_name) return true;
  }
  return false;
}

}  // namespace

Element Element::named(std::string_view numpy_or_futhark_name) {
  const std::string_view name = numpy_or_futhark_name;
  for (const KnownElement& known : kKnown)
    if (!name.empty() && (name == known.name || name == known.futhark_name))
      return {&known, known.dlpack.bits / 8};
  throw Failure(PyExc_TypeError, "'" + std::string(name) + "' is not a supported element type");
}

Element Element::of_dlpack(nb::dlpack::dtype dtype) {
  for (const KnownElement& known : kKnown)
    if (dtype == known.dlpack) return {&known, dtype.bits / 8};
  const int bits = dtype.bits * dtype.lanes;
  std::string description =
      "DLPack type " + std::to_string(dtype.code) + " of " + std::to_string(bits) + " bits";
  if (bits == 0 || bits % 8 != 0)
    throw Failure(PyExc_TypeError, description + " is not a whole number of bytes");
  return {nullptr, bits / 8, std::move(description)};
}

Element Element::of_buffer(const char* format, int64_t bytes) {
  std::string_view text = format != nullptr ? format : "B";
  if (text.size() == 2 && text.find_first_of(">!") == 0) {
    const Element plain = of_buffer(format + 1, bytes);
    if (plain.type() != 0)
      return bytes == 1 ? plain : Element{nullptr, bytes, "big-endian " + plain.name(), plain.known};
  }
  if (text.find_first_of("@=<") == 0) text.remove_prefix(1);
  const auto is_one_of = [&](std::string_view letters) {
    return text.size() == 1 && letters.find(text[0]) != std::string_view::npos;
  };
  // An integer's letter names a C type, whose size depends on the prefix.
  if (is_one_of("bhilqn")) return of_dlpack(dtype_of(Code::Int, 8 * bytes));
  if (is_one_of("BHILQN")) return of_dlpack(dtype_of(Code::UInt, 8 * bytes));
  for (const KnownElement& known : kKnown)
    if (text == known.format && 8 * bytes == known.dlpack.bits) return {&known, bytes};
  if (holds_objects(text)) throw Failure(PyExc_TypeError, "its elements are Python objects");
  return {nullptr, bytes, "format '" + std::string(text) + "'"};
}

}  // namespace futhark_rt::python
