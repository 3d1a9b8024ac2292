#include "backends/gpu/rebuild/variants.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace futhark_rt::core {
namespace {

using passes::gpu::Signature;
using passes::gpu::Stencil;

// RECIPE:PASSED, and then :MEASURED, or for a stencil :SIZES:COUNTERS and a field for each link. A field is a
// list of numbers.
std::string word_for(const Signature& kernel) {
  std::string word = fmt::format("{}:{}", kernel.recipe->name, fmt::join(kernel.passed, ","));
  if (!kernel.stencil) return fmt::format("{}:{}", word, fmt::join(kernel.measured, ","));
  const Stencil& s = *kernel.stencil;
  word += fmt::format(":{},{},{},{}:{}", s.rows, s.columns, s.rim_rows, s.rim_columns,
                      fmt::join(s.counters, ","));
  for (const Stencil::Link& link : s.links)
    word += fmt::format(":{},{},{}", link.input, link.output, link.bytes);
  return word;
}

template <class Number>
std::vector<Number> numbers_in(std::string_view field) {
  std::vector<Number> numbers;
  for (const std::string_view word : split(field, ","))
    numbers.push_back(static_cast<Number>(parse_integer(word).value_or(0)));
  return numbers;
}

// Without a recipe if it names none.
Signature signature_in(std::string_view word) {
  constexpr size_t kFirstLink = 4;
  const std::vector<std::string_view> fields = split(word, ":");
  if (fields.empty()) return {};
  Signature kernel{passes::gpu::find_recipe(fields[0]),
                   numbers_in<size_t>(fields.size() > 1 ? fields[1] : "")};
  if (fields.size() == 3) kernel.measured = numbers_in<size_t>(fields[2]);
  if (fields.size() <= kFirstLink) return kernel;
  const std::vector<int64_t> sizes = numbers_in<int64_t>(fields[2]);
  Stencil stencil{sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3), {}, numbers_in<size_t>(fields[3])};
  for (size_t i = kFirstLink; i < fields.size(); ++i) {
    const std::vector<size_t> link = numbers_in<size_t>(fields[i]);
    stencil.links.push_back({link.at(0), link.at(1), static_cast<int64_t>(link.at(2))});
  }
  kernel.stencil = std::move(stencil);
  return kernel;
}

}  // namespace

// A line with a size and a word for each kernel, and then that many bytes. Without kernels, they are the
// refusal.
std::string Variants::encode() const {
  std::string bytes = refusal.empty() ? "" : std::to_string(refusal.size()) + "\n" + refusal;
  for (const Part& part : parts) {
    bytes += std::to_string(part.binary.size());
    for (const Signature& kernel : part.kernels) bytes.append(" ").append(word_for(kernel));
    bytes.append("\n").append(part.binary);
  }
  return bytes;
}

Variants Variants::decode(std::string_view bytes) {
  Variants variants;
  for (size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    const std::vector<std::string_view> words = split(bytes.substr(0, end), " ");
    Part part{
        {}, std::string(bytes.substr(end + 1, static_cast<size_t>(parse_integer(words.at(0)).value_or(0))))};
    bytes.remove_prefix(end + 1 + part.binary.size());
    for (const std::string_view word : words)
      if (Signature kernel = signature_in(word); kernel.recipe != nullptr)
        part.kernels.push_back(std::move(kernel));
    if (words.size() == 1) variants.refusal = part.binary;
    if (!part.kernels.empty()) variants.parts.push_back(std::move(part));
  }
  return variants;
}

// A line of members, and the binary.
std::string SharedCode::encode() const { return fmt::format("{}\n{}", fmt::join(members, " "), binary); }

SharedCode SharedCode::decode(std::string_view bytes) {
  const size_t end = bytes.find('\n');
  const std::vector<std::string_view> members = split(bytes.substr(0, end), " ");
  return {{members.begin(), members.end()}, std::string(bytes.substr(end + 1))};
}

}  // namespace futhark_rt::core
