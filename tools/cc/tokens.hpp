// Patterns of tokens, by which the wrapper's required edits find their places.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tokens.hpp"

namespace futhark_rt::cc {

using ir::text_of;
using ir::Token;
using ir::tokenize;
using ir::Tokens;

// A pattern is tokens with a space between them, where "$" stands for any identifier.
bool starts_with(Tokens tokens, std::string_view pattern);
bool matches(Tokens tokens, std::string_view pattern);
// The first run of tokens that matches, or an empty span.
Tokens find(Tokens tokens, std::string_view pattern);
inline bool contains(Tokens tokens, std::string_view pattern) { return !find(tokens, pattern).empty(); }

// From the bracket that `tokens` start with to its partner, inclusive. Throws if there is none.
Tokens bracketed(Tokens tokens);
// Without the first and the last token.
inline Tokens inside(Tokens brackets) { return brackets.subspan(1, brackets.size() - 2); }
// Splits at each `separator` that is outside all brackets.
std::vector<Tokens> split(Tokens tokens, std::string_view separator);
// The arguments of the call that `tokens` start with.
inline std::vector<Tokens> arguments(Tokens tokens) {
  return split(inside(bracketed(tokens.subspan(1))), ",");
}
// The tokens of `all` from the start of `part` on.
inline Tokens from(Tokens all, Tokens part) { return {part.data(), all.data() + all.size()}; }

}  // namespace futhark_rt::cc
