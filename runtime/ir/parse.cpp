#include "ir/parse.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/tokens.hpp"

namespace futhark_rt::ir {
namespace {

struct NotUnderstood {};  // the statement becomes opaque
struct PastLimits {};     // the function does

// As "prog.fut:3:14-20".
bool is_position(std::string_view comment) {
  const size_t last = comment.find_last_not_of("0123456789:-");
  return last != std::string::npos && comment.size() > last + 3 && comment[last + 1] == ':';
}

bool is_keyword(std::string_view word) {
  static const std::set<std::string_view> kKeywords{"if",   "else",   "for",      "while",  "do",   "switch",
                                                    "case", "break",  "continue", "return", "goto", "default",
                                                    "asm",  "sizeof", "typedef",  "__asm__"};
  return kKeywords.contains(word);
}

class Parser {
 public:
  explicit Parser(Tokens tokens, std::vector<Expr> values = {}, std::vector<Stmt> statements = {})
      : values_(std::move(values)), statements_(std::move(statements)) {
    for (const Token& token : tokens) {
      if (token.kind != Token::Kind::comment) {
        tokens_.push_back(token);
      } else if (token.text.starts_with("// ") && is_position(token.text)) {
        origins_[tokens_.size()] = token.text.substr(3);
      }
    }
  }

  // From the opening bracket.
  std::vector<Var> parameters() {
    std::vector<Var> all;
    expect("(");
    while (!accept(")")) {
      if (!all.empty()) expect(",");
      bind(all.emplace_back(declarator(false)));
    }
    return all;
  }

  Stmt statement() {
    const size_t start = at_;
    const size_t scope = scope_.size();
    const int depth = depth_;
    Stmt stmt;
    try {
      descend();
      stmt = understood_statement();
      stmt.role = role_of(stmt);
    } catch (const NotUnderstood&) {
      leave_scope(scope);
      stmt = opaque_statement(start);
    }
    depth_ = depth;
    if (stmt.line == 0) stmt.line = tokens_[start].line;
    if (const auto origin = origins_.find(start); origin != origins_.end()) stmt.origin = origin->second;
    return stmt;
  }

  Expr expression() {
    const int depth = depth_;
    descend();
    Expr e = binary_from(1);
    if (accept("?")) {
      Expr if_true = expression();
      expect(":");
      e = select(std::move(e), std::move(if_true), expression());
    }
    depth_ = depth;
    return e;
  }

  bool is_done() const { return at_ == tokens_.size(); }

 private:
  const Token& peek(size_t ahead = 0) const {
    static const Token kEnd{"", Token::Kind::comment};
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : kEnd;
  }
  const Token& take() {
    if (is_done()) throw NotUnderstood();
    return tokens_[at_++];
  }
  bool accept(std::string_view text) {
    const bool found = peek() == text;
    at_ += found ? 1 : 0;
    return found;
  }
  void expect(std::string_view text) {
    if (!accept(text)) throw NotUnderstood();
  }
  std::string name() {
    if (!peek().is_identifier() || is_keyword(peek().text)) throw NotUnderstood();
    return std::string(take().text);
  }
  std::string text_since(size_t start) const {
    return std::string(text_of(Tokens(tokens_).subspan(start, at_ - start)));
  }
  void descend() {
    if (++depth_ > kMaxNesting) throw PastLimits();
  }

  void bind(const Var& variable) {
    visible_[variable->name].push_back(variable);
    scope_.push_back(variable);
  }
  void leave_scope(size_t size) {
    for (; scope_.size() > size; scope_.pop_back()) visible_[scope_.back()->name].pop_back();
  }

  template <typename Node>
  Node hole(const std::vector<Node>& given) {
    const Token& index = take();
    if (index.kind != Token::Kind::number || index.text.size() > 2) throw NotUnderstood();
    const size_t i = std::stoul(std::string(index.text));
    if (i >= given.size()) throw NotUnderstood();
    return given[i];
  }

  // A type and a name.
  Var declarator(bool may_be_array) {
    const size_t start = at_;
    while (peek() == "*" || (peek().is_identifier() && (peek(1).is_identifier() || peek(1) == "*"))) ++at_;
    if (at_ == start) throw NotUnderstood();
    Variable variable{"", text_since(start), {}, peek().line};
    variable.name = name();
    variable.type = type_named(variable.spelling);
    if (may_be_array && peek() == "[") ++variable.type.pointers;
    return std::make_shared<Variable>(std::move(variable));
  }

  Stmt declaration() {
    Stmt stmt = declare(declarator(true));
    if (accept("[")) {
      stmt.target = expression();
      expect("]");
    }
    bind(stmt.variable);
    if (accept("=")) stmt.value = initialiser();
    expect(";");
    return stmt;
  }

  Stmt inner_statement() {
    if (is_done()) throw PastLimits();
    const size_t scope = scope_.size();
    Stmt stmt = statement();
    leave_scope(scope);
    return stmt;
  }

  Stmt rest_of_block() {
    Stmt stmt = block({});
    const size_t scope = scope_.size();
    while (peek() != "}") {
      if (is_done()) throw PastLimits();
      stmt.body.push_back(statement());
    }
    stmt.last_line = take().line;
    leave_scope(scope);
    return stmt;
  }

  Expr condition() {
    expect("(");
    Expr e = expression();
    expect(")");
    return e;
  }

  Stmt rest_of_branch() {
    Expr test = condition();
    Stmt stmt = branch(std::move(test), inner_statement());
    if (peek() == "else") {
      stmt.last_line = take().line;
      stmt.body.push_back(inner_statement());
    }
    return stmt;
  }

  Stmt rest_of_for() {
    const size_t scope = scope_.size();
    expect("(");
    Stmt counter = declaration();
    const std::string& counter_name = counter.variable->name;
    if (!counter.value || counter.target) throw NotUnderstood();
    expect(counter_name);
    expect("<");
    Expr end = binary_from(precedence_of("<") + 1);
    for (const std::string_view word : {std::string_view(";"), std::string_view(counter_name), {"++"}, {")"}})
      expect(word);
    Stmt stmt = counted(counter.variable, std::move(*counter.value), std::move(end), inner_statement());
    leave_scope(scope);
    return stmt;
  }

  Stmt directive_statement() {
    const size_t start = at_;
    const std::string_view text = take().text;
    if (text.starts_with("#if defined(ISPC)")) {
      while (!is_done() && peek().kind != Token::Kind::directive) ++at_;
      if (!accept("#endif")) throw PastLimits();
    } else if (!text.starts_with("#define") && !text.starts_with("#undef") && !text.starts_with("#pragma")) {
      // The tokens are then not what the compiler sees.
      throw PastLimits();
    }
    return directive(text_since(start));
  }

  Stmt understood_statement() {
    if (peek().kind == Token::Kind::directive) return directive_statement();
    if (accept("@")) return hole(statements_);
    if (accept(";")) return {};
    if (accept("{")) return rest_of_block();
    if (accept("if")) return rest_of_branch();
    if (accept("for")) return rest_of_for();
    if (accept("while")) {
      Expr test = condition();
      return repeated(std::move(test), inner_statement());
    }
    if (peek().is_identifier() && peek(1) == ":") {
      Stmt label{.kind = Stmt::Kind::label, .text = name()};
      ++at_;
      return label;
    }
    Stmt stmt;
    if (accept("goto")) {
      stmt = {.kind = Stmt::Kind::jump, .text = name()};
    } else if (accept("return")) {
      stmt.kind = Stmt::Kind::leave;
      if (peek() != ";") stmt.value = expression();
    } else if (peek().is_identifier() && !is_keyword(peek().text) &&
               (is_type_word(peek().text) || peek(1).is_identifier())) {
      return declaration();
    } else {
      stmt = assignment_or_call();
    }
    expect(";");
    return stmt;
  }

  Stmt assignment_or_call() {
    Expr left = expression();
    if (peek() == ";") return evaluate(std::move(left));
    const std::string_view op = take().text;
    if (op != "=" && (!op.ends_with('=') || precedence_of(op.substr(0, op.size() - 1)) == 0))
      throw NotUnderstood();
    return assign(std::move(left), expression(), std::string(op));
  }

  // Up to a semicolon outside all brackets, or to the end of a block that is not an initialiser.
  Stmt opaque_statement(size_t start) {
    int depth = 0;
    for (at_ = start; !is_done() && (depth > 0 || peek() != "}");) {
      const Token& token = take();
      if (token.kind == Token::Kind::directive) throw PastLimits();
      depth += depth_change(token);
      const bool ends_block = token == "}" && peek() != ";" && peek() != ",";
      if (depth <= 0 && (token == ";" || ends_block) && peek() != "else") break;
    }
    // Each level of nesting could scan the same tokens again.
    skipped_ += at_ - start;
    if (at_ == start || skipped_ > 4 * tokens_.size()) throw PastLimits();
    return {.kind = Stmt::Kind::opaque, .text = text_since(start)};
  }

  Expr binary_from(int least) {
    const int depth = depth_;
    Expr left = prefixed();
    for (int precedence = 0; (precedence = precedence_of(peek().text)) >= least;) {
      descend();
      const std::string_view op = take().text;
      left = binary(op, std::move(left), binary_from(precedence + 1));
    }
    depth_ = depth;
    return left;
  }

  Expr initialiser() { return peek() == "{" ? braced("") : expression(); }

  Expr braced(std::string type) {
    descend();
    expect("{");
    std::vector<Expr> items;
    while (!accept("}")) {
      if (!items.empty()) expect(",");
      if (!accept(".")) {
        items.push_back(initialiser());
        continue;
      }
      Expr field{.kind = Expr::Kind::field, .text = name()};
      expect("=");
      field.operands.push_back(initialiser());
      items.push_back(std::move(field));
    }
    --depth_;
    return list(std::move(type), std::move(items));
  }

  Expr prefixed() {
    const int line = peek().line;
    const int depth = depth_;
    descend();
    Expr e;
    if (peek() == "-" || peek() == "!" || peek() == "~" || peek() == "&") {
      const std::string_view op = take().text;
      e = unary(op, prefixed());
    } else if (accept("*")) {
      e = load(prefixed(), std::nullopt);
    } else if (peek() == "(" && is_type_word(peek(1).text)) {
      const size_t start = ++at_;
      while (peek().is_identifier() || peek() == "*" || peek() == "[" || peek() == "]") ++at_;
      std::string type = text_since(start);
      expect(")");
      e = peek() == "{" ? braced(std::move(type)) : cast(type, prefixed());
    } else {
      e = postfixed(primary());
    }
    if (e.line == 0) e.line = line;
    depth_ = depth;
    return e;
  }

  Expr postfixed(Expr e) {
    for (;; descend()) {
      if (accept("[")) {
        e = load(std::move(e), expression());
        expect("]");
      } else if (peek() == "." || peek() == "->") {
        const std::string access(take().text);
        e = member(std::move(e), access + name());
      } else {
        return e;
      }
    }
  }

  Expr primary() {
    const Token& token = peek();
    if (accept("$")) return hole(values_);
    if (token.kind == Token::Kind::literal)
      return {.kind = Expr::Kind::string, .text = std::string(take().text)};
    if (token.kind == Token::Kind::number || token == "INFINITY" || token == "NAN" || token == "true" ||
        token == "false")
      return literal(take().text);
    if (accept("(")) {
      Expr e = expression();
      expect(")");
      ++e.parentheses;
      return e;
    }
    std::string word = name();
    if (!accept("(")) {
      const auto found = visible_.find(word);
      return found != visible_.end() && !found->second.empty() ? use(found->second.back())
                                                               : symbol(std::move(word));
    }
    std::vector<Expr> arguments;
    while (!accept(")")) {
      if (!arguments.empty()) expect(",");
      arguments.push_back(expression());
    }
    return call(std::move(word), std::move(arguments));
  }

  std::vector<Token> tokens_;
  std::unordered_map<size_t, std::string_view> origins_;  // by the token that follows
  std::vector<Expr> values_;
  std::vector<Stmt> statements_;
  std::unordered_map<std::string, std::vector<Var>> visible_;
  std::vector<Var> scope_;
  size_t at_ = 0;
  size_t skipped_ = 0;
  int depth_ = 0;
};

// One past the partner of the bracket at `open`, or the end.
size_t past_partner(Tokens tokens, size_t open) {
  int depth = 0;
  do depth += depth_change(tokens[open++]);
  while (depth > 0 && open < tokens.size());
  return open;
}

// From the parameters' bracket on. Returns false if not even they are understood.
bool read_definition(Function& function, Tokens tokens, Tokens body) {
  function.body = {.kind = Stmt::Kind::opaque, .line = body[0].line, .text = std::string(text_of(body))};
  const bool is_short = tokens.size() <= kMaxFunctionTokens;
  Parser parser(is_short ? tokens : tokens.first(tokens.size() - body.size()));
  try {
    function.parameters = parser.parameters();
    if (is_short) {
      Stmt parsed = parser.statement();
      if (parser.is_done()) function.body = std::move(parsed);
    }
  } catch (const NotUnderstood&) {
    return false;
  } catch (const PastLimits&) {
    return true;
  }
  return true;
}

template <typename Read>
auto quoted(std::string_view code, std::vector<Expr> values, std::vector<Stmt> statements, const Read& read) {
  // In `$0.name`, C would take the dot for part of a number.
  std::string spaced(code);
  for (size_t at = 0; (at = spaced.find('$', at)) != std::string::npos;)
    spaced.insert(at = std::min(spaced.find_first_not_of("0123456789", at + 1), spaced.size()), " ");
  std::vector<Token> tokens = tokenize(spaced);
  for (Token& token : tokens) token.line = 0;
  Parser parser(tokens, std::move(values), std::move(statements));
  try {
    auto node = read(parser);
    if (parser.is_done()) return node;
  } catch (const NotUnderstood&) {  // NOLINT(bugprone-empty-catch): reported below
  } catch (const PastLimits&) {     // NOLINT(bugprone-empty-catch)
  }
  throw std::logic_error("a pass wrote code that cannot be read: " + std::string(code));
}

bool has_unfilled_part(const Stmt& stmt) {
  return (stmt.kind == Stmt::Kind::opaque && stmt.line == 0) ||
         std::any_of(stmt.body.begin(), stmt.body.end(), has_unfilled_part);
}

}  // namespace

std::vector<Function> parse(std::string_view source,
                            const std::function<bool(std::string_view, std::string_view)>& wanted) {
  const std::vector<Token> all = tokenize(source);
  const Tokens tokens(all);
  const auto offset_of = [&](const Token& token) {
    return static_cast<size_t>(token.text.data() - source.data());
  };
  std::vector<Function> functions;
  size_t head = 0;
  for (size_t at = 0; at < tokens.size();) {
    const Token& token = tokens[at];
    if (token == "{" && (at == 0 || tokens[at - 1].kind != Token::Kind::literal)) {
      head = at = past_partner(tokens, at);
      continue;
    }
    ++at;
    if (token == ";" || token == "}" || token == "{" || token.kind == Token::Kind::comment ||
        token.kind == Token::Kind::directive)
      head = at;
    if (!token.is_identifier() || at == tokens.size() || tokens[at] != "(") continue;
    const size_t open = at;
    const size_t body = at = past_partner(tokens, at);
    if (body == tokens.size() || tokens[body] != "{") continue;
    at = past_partner(tokens, body);
    const std::string_view head_text = text_of(tokens.subspan(head, open - 1 - head));
    if (wanted(head_text, token.text)) {
      const Token& last = tokens[at - 1];
      Function function{std::string(head_text),  std::string(token.text),           {}, {}, tokens[head].line,
                        offset_of(tokens[head]), offset_of(last) + last.text.size()};
      if (read_definition(function, tokens.subspan(open, at - open), tokens.subspan(body, at - body)))
        functions.push_back(std::move(function));
    }
    head = at;
  }
  return functions;
}

Stmt quote(std::string_view code, std::vector<Expr> values, std::vector<Stmt> statements) {
  const std::string braced = "{" + std::string(code) + "\n}";
  Stmt all = quoted(braced, std::move(values), std::move(statements), [](Parser& parser) {
    Stmt stmt = parser.statement();
    if (has_unfilled_part(stmt)) throw NotUnderstood();
    return stmt;
  });
  return all.body.size() == 1 ? std::move(all.body[0]) : std::move(all);
}

Expr quote_expr(std::string_view code, std::vector<Expr> values) {
  return quoted(code, std::move(values), {}, [](Parser& parser) { return parser.expression(); });
}

}  // namespace futhark_rt::ir
