// The typed tree of a generated function or kernel. It is structured, and not SSA, because it is printed back
// as C. Nodes are values: copy one to get a subtree of your own. A node that a pass made has line 0.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/operations.hpp"

namespace futhark_rt::ir {

struct Variable {
  std::string name;
  std::string spelling;  // of the type, as it stands before the name
  Type type;
  int line = 0;
};

// Each use holds its declaration's.
using Var = std::shared_ptr<const Variable>;

// By name rather than address, so that the same input always gives the same output.
struct VarOrder {
  bool operator()(const Var& a, const Var& b) const {
    return a != b && std::tie(a->name, a->line, a) < std::tie(b->name, b->line, b);
  }
};
using VarSet = std::set<Var, VarOrder>;
template <typename T>
using VarMap = std::map<Var, T, VarOrder>;

struct Expr {
  enum class Kind : uint8_t {
    constant,   // `text` is its spelling
    string,     // likewise
    variable,   //
    symbol,     // a name from outside the function, such as a macro
    cast,       // `text` is the type
    unary,      // `text` is the operator
    binary,     // likewise
    select,     // ?:
    intrinsic,  // a call that the table of operations knows; `text` is the name
    call,       // any other
    load,       // pointer[index], or *pointer
    member,     // `text` is as in ".mem" or "->ctx"
    list,       // {...}, after the type in `text` if it is a compound literal
    field,      // .name = value in a list; `text` is the name
  };

  Kind kind = Kind::constant;
  Type type{};
  Operation operation{};    // of a cast, unary, binary or intrinsic
  uint8_t parentheses = 0;  // that the source had; the printer adds those that are needed
  int line = 0;
  std::string text{};
  Var variable{};
  std::vector<Expr> operands{};

  Scalar scalar() const { return type.value(); }
  Op op() const { return operation.op; }
  bool is(const Var& other) const { return kind == Kind::variable && variable == other; }
  bool is_call_of(std::string_view name) const { return kind == Kind::call && text == name; }
};

struct Stmt {
  enum class Kind : uint8_t {
    block,    // `body` in braces
    declare,  // `variable`, with its `value` if any; `target` is an array's length
    assign,   // `target` `text` `value`, where the target is a variable or a member, and `text` is as in "+="
    store,    // likewise, where the target is a load
    evaluate,   // `value`, for its effect
    branch,     // if (`value`) body[0], and else body[1] if there is one
    counted,    // for (`variable` = `value`; `variable` < `target`; `variable`++) body[0]
    repeated,   // while (`value`) body[0]
    label,      // `text`:
    jump,       // goto `text`
    leave,      // return, with a `value` or without
    empty,      // ;
    directive,  // `text`: a #define, #undef or #pragma, or lines that only ISPC compiles
    opaque,     // `text`: anything else. It prints as it came, and nothing moves across it
  };

  // What a statement of one of those forms is for.
  enum class Role : uint8_t {
    none,
    check,     // a branch without an else, whose body reports a failure
    allocate,  // a branch that allocates a block, or grows scratch memory: see allocation_in()
    release,   // free(), or a branch on memblock_unref()
    share,     // a branch on memblock_set()
    copy,      // lmad_copy_Nb(): see copy_in()
    call,      // a call of one of the program's own functions, alone or as a branch on its failure
    atomic,    // its value is an atomic operation
    barrier,   // or a fence
  };

  Kind kind = Kind::empty;
  Role role = Role::none;
  int line = 0;
  int last_line = 0;     // of a block's closing brace, or of a branch's `else`
  std::string origin{};  // the place in the Futhark source, where the comment above it gives one
  std::string text{};
  Var variable{};
  std::optional<Expr> target{};
  std::optional<Expr> value{};
  std::vector<Stmt> body{};

  bool is_loop() const { return kind == Kind::counted || kind == Kind::repeated; }
  // The variable that this statement itself declares or assigns as a whole, or null.
  Var defined() const { return kind == Kind::assign ? target->variable : variable; }
};

struct Function {
  std::string head;  // all before the name, as in "FUTHARK_KERNEL_SIZED(a, 1, 1)\nvoid"
  std::string name;
  std::vector<Var> parameters;
  Stmt body;         // a block; opaque if the function is past the parser's limits, or has an #if
  int line = 0;      // of the head
  size_t begin = 0;  // the bytes of the source that it came from
  size_t end = 0;

  bool is_kernel() const { return head.find("FUTHARK_KERNEL") != std::string::npos; }
};

}  // namespace futhark_rt::ir
