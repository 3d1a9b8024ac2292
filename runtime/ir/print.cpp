#include "ir/print.hpp"

#include <algorithm>

namespace futhark_rt::ir {
namespace {

constexpr int kPrefixLevel = 11;
constexpr int kPostfixLevel = 12;

int level_of(const Expr& e) {
  switch (e.kind) {
    case Expr::Kind::select: return 0;
    case Expr::Kind::binary: return precedence_of(e.text);
    case Expr::Kind::cast:
    case Expr::Kind::unary: return kPrefixLevel;
    case Expr::Kind::load: return e.operands.size() == 1 ? kPrefixLevel : kPostfixLevel;
    default: return kPostfixLevel;
  }
}

// Whether an `else` after this would join an `if` inside it.
bool ends_with_open_branch(const Stmt& s) {
  if (s.kind == Stmt::Kind::branch && s.body.size() == 1) return true;
  return (s.kind == Stmt::Kind::branch || s.is_loop()) && ends_with_open_branch(s.body.back());
}

class Printer {
 public:
  Printer(Lines lines, int line) : lines_(lines), line_(line) {}

  std::string take() { return std::move(text_); }

  void function(const Function& f) {
    put_lines(f.head);
    if (!f.parameters.empty()) advance_to(f.parameters[0]->line);
    put(" ", f.name, "(");
    for (const Var& parameter : f.parameters) {
      if (parameter != f.parameters[0]) put(",");
      advance_to(parameter->line);
      put(" ", parameter->spelling, " ", parameter->name);
    }
    put(")");
    statement(f.body);
  }

  void statement(const Stmt& s) {
    start_line(s.line, s.kind == Stmt::Kind::directive);
    switch (s.kind) {
      case Stmt::Kind::block: return block(s);
      case Stmt::Kind::branch: return branch(s);
      case Stmt::Kind::counted: return counted(s);
      case Stmt::Kind::repeated: put("while (", *s.value, ")"); return statement(s.body[0]);
      case Stmt::Kind::label: return put(s.text, ":");
      case Stmt::Kind::opaque: return put_lines(s.text);
      case Stmt::Kind::directive: put_lines(s.text); return new_line();
      case Stmt::Kind::declare:
        put(s.variable->spelling, " ", s.variable->name);
        if (s.target) put("[", *s.target, "]");
        if (s.value) put(" = ", *s.value);
        break;
      case Stmt::Kind::assign:
      case Stmt::Kind::store: put(*s.target, " ", s.text, " ", *s.value); break;
      case Stmt::Kind::evaluate: put(*s.value); break;
      case Stmt::Kind::jump: put("goto ", s.text); break;
      case Stmt::Kind::leave: s.value ? put("return ", *s.value) : put("return"); break;
      case Stmt::Kind::empty: break;
    }
    put(";");
  }

  void expression(const Expr& e, int least = 0) {
    const auto parentheses = std::max<size_t>(e.parentheses, level_of(e) < least ? 1 : 0);
    text_.append(parentheses, '(');
    bare(e);
    text_.append(parentheses, ')');
  }

 private:
  void put_one(std::string_view text) { text_ += text; }
  void put_one(const Expr& e) { expression(e); }
  template <typename... Parts>
  void put(const Parts&... parts) {
    (put_one(parts), ...);
  }
  void put_lines(std::string_view text) {
    text_ += text;
    line_ += static_cast<int>(std::count(text.begin(), text.end(), '\n'));
  }
  void new_line() { put_lines("\n"); }
  bool is_at_line_start() const { return !text_.empty() && text_.back() == '\n'; }

  void advance_to(int line) {
    while (lines_ == Lines::kept && line_ < line) new_line();
  }

  void start_line(int line, bool needs_own_line = false) {
    constexpr int kMostBlankLines = 500;
    if ((lines_ == Lines::fresh || (needs_own_line && line <= line_)) && !text_.empty() &&
        !is_at_line_start())
      new_line();
    if (lines_ == Lines::fresh) return put(std::string(2 * depth_, ' '));
    if (line != 0 && (line < line_ || line > line_ + kMostBlankLines)) {
      put("\n#line ", std::to_string(line), "\n");
      line_ = line;
    }
    advance_to(line);
    if (!text_.empty() && !is_at_line_start()) put(" ");
  }

  void block(const Stmt& s) {
    put("{");
    ++depth_;
    for (const Stmt& child : s.body) statement(child);
    --depth_;
    start_line(s.last_line);
    put("}");
  }

  void branch(const Stmt& s) {
    const bool needs_braces = s.body.size() == 2 && ends_with_open_branch(s.body[0]);
    put("if (", *s.value, needs_braces ? ") {" : ")");
    statement(s.body[0]);
    if (s.body.size() == 1) return;
    start_line(s.last_line);
    put(needs_braces ? "} else" : "else");
    statement(s.body[1]);
  }

  void counted(const Stmt& s) {
    const std::string& name = s.variable->name;
    put("for (", s.variable->spelling, " ", name, " = ", *s.value, "; ", name, " < ");
    expression(*s.target, precedence_of("<") + 1);
    put("; ", name, "++)");
    statement(s.body[0]);
  }

  void items(const Expr& e, std::string_view open, std::string_view close) {
    put(open);
    for (const Expr& operand : e.operands) put(&operand == e.operands.data() ? "" : ", ", operand);
    put(close);
  }

  void bare(const Expr& e) {
    const std::vector<Expr>& in = e.operands;
    switch (e.kind) {
      case Expr::Kind::constant:
      case Expr::Kind::string:
      case Expr::Kind::symbol: return put(e.text);
      case Expr::Kind::variable: return put(e.variable->name);
      case Expr::Kind::cast: put("(", e.text, ") "); return expression(in[0], kPrefixLevel);
      case Expr::Kind::unary:
        put(e.text, in[0].kind == Expr::Kind::unary ? " " : "");
        return expression(in[0], kPrefixLevel);
      case Expr::Kind::binary:
        expression(in[0], level_of(e));
        put(" ", e.text, " ");
        return expression(in[1], level_of(e) + 1);
      case Expr::Kind::select: expression(in[0], 1); return put(" ? ", in[1], " : ", in[2]);
      case Expr::Kind::intrinsic:
      case Expr::Kind::call: put(e.text); return items(e, "(", ")");
      case Expr::Kind::load:
        if (in.size() == 1) put("*");
        expression(in[0], level_of(e));
        if (in.size() == 2) put("[", in[1], "]");
        return;
      case Expr::Kind::member:
        expression(in[0], kPostfixLevel);
        return put(in[0].kind == Expr::Kind::constant ? " " : "", e.text);
      case Expr::Kind::list:
        if (!e.text.empty()) put("(", e.text, ") ");
        return items(e, "{", "}");
      case Expr::Kind::field: return put(".", e.text, " = ", in[0]);
    }
  }

  Lines lines_;
  int line_;
  size_t depth_ = 0;
  std::string text_;
};

}  // namespace

std::string print(const Expr& e) {
  Printer printer(Lines::fresh, 0);
  printer.expression(e);
  return printer.take();
}

std::string print(const Stmt& stmt, Lines lines) {
  Printer printer(lines, stmt.line);
  printer.statement(stmt);
  return printer.take();
}

std::string print(const Function& function, Lines lines) {
  Printer printer(lines, function.line);
  printer.function(function);
  return printer.take();
}

}  // namespace futhark_rt::ir
