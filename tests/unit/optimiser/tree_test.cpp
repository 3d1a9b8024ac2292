#include "ir/build.hpp"
#include "ir/forms.hpp"
#include "ir/parse.hpp"
#include "ir/polynomial.hpp"
#include "ir/print.hpp"
#include "ir/tokens.hpp"
#include "ir/usage.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "support/support.hpp"

namespace tree_test {
using namespace futhark_rt::ir;

constexpr std::string_view kSample =
    R"(FUTHARK_FUN_ATTR int futrts_f(struct futhark_context *ctx, struct memblock a_1, int64_t n_2)
{
    int64_t size_3 = 0;
    unsigned char *mem_4 = NULL;
    struct memblock b_5 = {.desc ="b_5", .size =0};
    float sum_6 = -1.5F;
    float last_7;
    if (size_3 < (int64_t) 4 * n_2) {
        err = lexical_realloc(ctx, &mem_4, &size_3, (int64_t) 4 * n_2);
    }
    // my dir/p.fut:3:1-20
    for (int64_t i_8 = 0; i_8 < n_2 - (n_2 - 1); i_8++) {
        bool inside_9 = slt64(i_8, n_2) && !(i_8 == (int64_t) -1);
        if (!inside_9) {
            set_error(ctx, msgprintf("%lld }", (long long) i_8));
            goto cleanup;
        }
        last_7 = ((float *) a_1.mem)[i_8];
        sum_6 += fmax32(last_7, INFINITY);
        ((float *) mem_4)[i_8] = sum_6;
    }
    #if defined(ISPC)
    sum_6 += programIndex;
    #endif
    if (sum_6 < 0)
        sum_6 = 0;
    else
        lmad_copy_4b(ctx, 1, (uint32_t *) b_5.mem, 0, (int64_t []) {1}, (uint32_t *) mem_4, 0, (int64_t []) {1}, (int64_t []) {n_2});
  cleanup:
    { }
    return 0;
})";

Function parsed(std::string_view source) {
  std::vector<Function> functions = parse(source, [](auto, auto) { return true; });
  REQUIRE(functions.size() == 1);
  return functions[0];
}

std::vector<std::pair<std::string, int>> tokens_and_lines(std::string_view source) {
  std::vector<std::pair<std::string, int>> all;
  for (const Token& token : tokenize(source))
    if (token.kind != Token::Kind::comment) all.emplace_back(token.text, token.line);
  return all;
}

std::string names(const VarSet& set) {
  std::string text;
  for (const Var& variable : set) text += variable->name + " ";
  return text;
}

TEST_CASE("an unchanged tree prints the same tokens on the same lines", "[ir]") {
  const Function function = parsed(kSample);
  CHECK(!any_stmt(function.body, [](const Stmt& s) { return s.kind == Stmt::Kind::opaque; }));
  CHECK(fault_in(function).empty());
  CHECK(tokens_and_lines(print(function)) == tokens_and_lines(kSample));
}

TEST_CASE("statements know their roles, origins and uses", "[ir]") {
  const Function function = parsed(kSample);
  const Stmt& loop = function.body.body[6];
  CHECK(allocation_in(function.body.body[5])->capacity->name == "size_3");
  CHECK(function.body.body[8].body[1].role == Stmt::Role::copy);
  CHECK(loop.origin == "my dir/p.fut:3:1-20");
  const Usage usage(loop);
  CHECK((usage.may_fail && !usage.has_calls && !usage.has_jumps));
  CHECK(names(usage.loaded) + names(usage.stored) == "a_1 mem_4 ");
  CHECK(names(usage.assigned) == "last_7 sum_6 ");
  CHECK(names(exposed_reads(loop)) == "a_1 ctx mem_4 n_2 sum_6 ");
  CHECK(names(live_after(function.body, loop)) == "sum_6 ");
}

TEST_CASE("a string literal gives back its text", "[ir]") {
  CHECK(value_of_string(tokenize(R"("a\n\t\"\\n\303\2461\0")")[0]) == std::string("a\n\t\"\\næ1\0", 10));
}

TEST_CASE("expressions have C's types", "[ir]") {
  const auto type_of = [](std::string_view code) { return quote_expr(code).scalar(); };
  CHECK(type_of("(int8_t) 1 + (uint8_t) 2") == Scalar::i32);
  CHECK(type_of("add32(1, 2) * (int64_t) 3") == Scalar::i64);
  CHECK(type_of("add64(1, 2) - 1") == Scalar::u64);
  CHECK(type_of("2.0F * 3") == Scalar::f32);
  CHECK(type_of("1.0e-2 * 3.0F") == Scalar::f64);
  CHECK(type_of("-2147483648") == Scalar::i64);
  CHECK(quote_expr("fmin64(a, b)").operation.open_case() == OpenCase::tie);
  CHECK(quote_expr("smod32(a, b)").operation.can_trap());
  CHECK(constant_of(quote_expr("zext_i8_i64((int8_t) -1)")) == 255);
}

TEST_CASE("new nodes get the parentheses and braces that they need", "[ir]") {
  const Expr sum = quote_expr("a + b");
  CHECK(print(quote_expr("$0 * -$0 - $0", {sum})) == "(a + b) * -(a + b) - (a + b)");
  CHECK(print(quote("if (a) @0 else c();", {}, {quote("if (b) d();")})) ==
        "if (a) { if (b) d(); } else c();");
}

TEST_CASE("what is not understood stays as it came", "[ir]") {
  const std::string_view source = "void f(int n) {\n switch (n) {\n case 1: break; }\n n++;\n n = 1;\n}";
  const Function function = parsed(source);
  CHECK(function.body.body[0].kind == Stmt::Kind::opaque);
  CHECK(function.body.body[2].kind == Stmt::Kind::assign);
  CHECK(tokens_and_lines(print(function)) == tokens_and_lines(source));
  CHECK(parsed("void f() {\n#if X\ng();\n#endif\n}").body.kind == Stmt::Kind::opaque);
}

TEST_CASE("nesting past the limit leaves a function opaque", "[ir]") {
  const size_t deep = 100'000;
  std::string chain;
  for (size_t i = 0; i < deep; ++i) chain += "+ 1";
  for (const std::string& body :
       {std::string(deep, '{') + std::string(deep, '}'),
        std::string(deep, '(') + "1" + std::string(deep, ')') + ";", "1" + chain + ";"})
    CHECK(parsed("void f() {" + body + "}").body.kind == Stmt::Kind::opaque);
}

TEST_CASE("the verifier finds a variable outside its scope", "[ir]") {
  Function function = parsed("void f() { { int a = 1; } g(); }");
  function.body.body.push_back(evaluate(use(function.body.body[0].body[0].variable)));
  CHECK(fault_in(function) == "line 0: 'a' is not in scope");
}

TEST_CASE("polynomials give slopes and exact quotients", "[ir]") {
  const Var i = new_variable("i", Scalar::i64);
  const Polynomial n(new_variable("n", Scalar::i64));
  const Polynomial index = (Polynomial(i) + 1) * n * 4;
  CHECK(index.slope(i) == n * 4);
  CHECK(index.divided_by(n * 2) == Polynomial(i) * 2 + 2);
  CHECK(!(index + 1).divided_by(n));
  CHECK(!(index * Polynomial(i)).slope(i));
}

}  // namespace tree_test
