// C source as tokens, so that no string, comment or part of a longer name can be taken for something else.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace futhark_rt::ir {

struct Token {
  enum class Kind { identifier, number, literal, punctuation, comment, directive };

  std::string_view text;  // points into the source
  Kind kind;
  int line = 0;

  bool is_identifier() const { return kind == Kind::identifier; }
  bool operator==(std::string_view other) const { return text == other; }
};

using Tokens = std::span<const Token>;

// Accepts any bytes. A directive is one token, and an unclosed literal ends with its line.
std::vector<Token> tokenize(std::string_view source);

// 1 for an opening bracket, -1 for a closing one, and otherwise 0.
int depth_change(const Token& token);

// The source's own text from the first token to the last.
std::string_view text_of(Tokens tokens);

// The text that a string literal stands for.
std::string value_of_string(const Token& literal);

}  // namespace futhark_rt::ir
