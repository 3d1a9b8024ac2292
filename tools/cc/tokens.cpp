#include "cc/tokens.hpp"

#include <algorithm>
#include <stdexcept>

namespace futhark_rt::cc {
namespace {

// The number of tokens that match, or 0.
size_t match_length(Tokens tokens, std::string_view pattern) {
  size_t count = 0;
  for (; !pattern.empty(); ++count) {
    if (count == tokens.size()) return 0;
    const Token& token = tokens[count];
    if (pattern[0] == '$' ? !token.is_identifier() : !pattern.starts_with(token.text)) return 0;
    pattern.remove_prefix(pattern[0] == '$' ? 1 : token.text.size());
    if (pattern.empty()) continue;
    if (pattern[0] != ' ') return 0;
    pattern.remove_prefix(1);
  }
  return count;
}

}  // namespace

bool starts_with(Tokens tokens, std::string_view pattern) { return match_length(tokens, pattern) != 0; }

bool matches(Tokens tokens, std::string_view pattern) {
  return !tokens.empty() && match_length(tokens, pattern) == tokens.size();
}

Tokens find(Tokens tokens, std::string_view pattern) {
  for (; !tokens.empty(); tokens = tokens.subspan(1))
    if (const size_t length = match_length(tokens, pattern)) return tokens.first(length);
  return {};
}

Tokens bracketed(Tokens tokens) {
  int depth = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    depth += depth_change(tokens[i]);
    if (depth == 0 && i > 0) return tokens.first(i + 1);
    if (depth <= 0) break;
  }
  throw std::runtime_error("a bracket never ends; is the file cut short?");
}

std::vector<Tokens> split(Tokens tokens, std::string_view separator) {
  std::vector<Tokens> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    depth += depth_change(tokens[i]);
    if (depth != 0 || tokens[i] != separator) continue;
    parts.push_back(tokens.subspan(start, i - start));
    start = i + 1;
  }
  parts.push_back(tokens.subspan(start));
  return parts;
}

}  // namespace futhark_rt::cc
