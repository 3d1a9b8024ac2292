#include "ir/tokens.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace futhark_rt::ir {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

// Up to the first `stop` or newline that no backslash escapes.
size_t escaped_length(std::string_view rest, char stop) {
  size_t at = 1;
  while (at < rest.size() && rest[at] != stop && rest[at] != '\n') at += rest[at] == '\\' ? 2U : 1U;
  return std::min(at, rest.size());
}

size_t number_length(std::string_view rest) {
  size_t at = 1;
  const auto is_exponent_sign = [&] {
    return (rest[at] == '+' || rest[at] == '-') &&
           std::string_view("eEpP").find(rest[at - 1]) != std::string::npos;
  };
  while (at < rest.size() &&
         (is_digit(rest[at]) || is_letter(rest[at]) || rest[at] == '.' || is_exponent_sign()))
    ++at;
  return at;
}

Token first_token(std::string_view rest) {
  using Kind = Token::Kind;
  const char c = rest[0];
  if (is_letter(c)) {
    size_t length = 1;
    while (length < rest.size() && (is_letter(rest[length]) || is_digit(rest[length]))) ++length;
    return {rest.substr(0, length), Kind::identifier};
  }
  if (is_digit(c)) return {rest.substr(0, number_length(rest)), Kind::number};
  if (c == '"' || c == '\'') return {rest.substr(0, escaped_length(rest, c) + 1), Kind::literal};
  if (c == '#') return {rest.substr(0, escaped_length(rest, '\n')), Kind::directive};
  if (rest.starts_with("//")) return {rest.substr(0, escaped_length(rest, '\n')), Kind::comment};
  if (rest.starts_with("/*"))
    return {rest.substr(0, std::min(rest.find("*/", 2), rest.size()) + 2), Kind::comment};
  constexpr std::array<std::string_view, 21> kLong{"<<=", ">>=", "->", "++", "--", "<<", ">>",
                                                   "<=",  ">=",  "==", "!=", "&&", "||", "+=",
                                                   "-=",  "*=",  "/=", "%=", "&=", "|=", "^="};
  if (rest.size() > 1 && std::string_view("<>+-=&|").find(rest[1]) != std::string::npos)
    for (const std::string_view word : kLong)
      if (rest.starts_with(word)) return {rest.substr(0, word.size()), Kind::punctuation};
  return {rest.substr(0, 1), Kind::punctuation};
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  int line = 1;
  size_t counted = 0;
  for (size_t at = 0; (at = source.find_first_not_of(" \t\r\n\f\v", at)) != std::string::npos;
       at += tokens.back().text.size()) {
    line += static_cast<int>(std::count(source.data() + counted, source.data() + at, '\n'));
    counted = at;
    tokens.push_back(first_token(source.substr(at)));
    tokens.back().line = line;
  }
  return tokens;
}

int depth_change(const Token& token) {
  if (token.kind != Token::Kind::punctuation) return 0;
  const char c = token.text[0];
  return static_cast<int>(c == '(' || c == '[' || c == '{') -
         static_cast<int>(c == ')' || c == ']' || c == '}');
}

std::string_view text_of(Tokens tokens) {
  if (tokens.empty()) return {};
  return {tokens.front().text.data(), tokens.back().text.data() + tokens.back().text.size()};
}

std::string value_of_string(const Token& literal) {
  constexpr std::string_view kEscapes = "abtnvfr";  // of the codes from 7 on
  std::string text;
  for (std::string_view rest = literal.text.substr(1, literal.text.size() - 2); !rest.empty();
       rest.remove_prefix(1)) {
    if (rest[0] != '\\' || rest.size() == 1) {
      text += rest[0];
      continue;
    }
    rest.remove_prefix(1);
    int code = 0;
    const auto digits =
        std::from_chars(rest.data(), rest.data() + std::min<size_t>(rest.size(), 3), code, 8).ptr -
        rest.data();
    const size_t escape = kEscapes.find(rest[0]);
    text += digits > 0                         ? static_cast<char>(code)
            : escape != std::string_view::npos ? static_cast<char>(7 + escape)
                                               : rest[0];
    if (digits > 1) rest.remove_prefix(static_cast<size_t>(digits) - 1);
  }
  return text;
}

}  // namespace futhark_rt::ir
