// Whatever the bytes, a function that is read is a sound tree, and prints as the tokens that it came from.
#include <algorithm>
#include <cstdint>

#include "ir/parse.hpp"
#include "ir/print.hpp"
#include "ir/tokens.hpp"
#include "ir/usage.hpp"
#include "ir/verify.hpp"

namespace {

using namespace futhark_rt::ir;

std::vector<std::string_view> words_of(std::string_view source) {
  std::vector<std::string_view> words;
  for (const Token& token : tokenize(source))
    if (token.kind != Token::Kind::comment && !token.text.starts_with("#line")) words.push_back(token.text);
  return words;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data,
                                      size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  for (const Function& function : parse(source, [](auto, auto) { return true; })) {
    const std::string printed = print(function);
    const Usage usage(function.body);
    if (words_of(printed) != words_of(source.substr(function.begin, function.end - function.begin)) ||
        !fault_in(function).empty())
      __builtin_trap();
  }
  return 0;
}
