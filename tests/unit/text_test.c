// text_test.c: the graph's text form: what it accepts, what it refuses, and that it round-trips.
#include "support/golden.h"

#include "graph/builder.h"
#include "reference/reference.h"

#include <stdlib.h>
#include <string.h>

// Every construct, as the printer writes it.
static const char everything[] =
    "ferrule ir 1\n"
    "\n"
    "source 3 \"Softmax\" \"m.onnx: node 3 '\\\"\\\\\\x0a\\xc3\\xa9'\" \"block.0\"\n"
    "source 7 \"Add\" \"m.onnx: node 7\"\n"
    "\n"
    "symbol k in [-9, 64]\n"
    "\n"
    "function main(%x: f32[n,4], %0 \"input.1\": i64[2], %go: bool[]) {\n"
    "  %1: f32[] = constant -inf  @3\n"
    "  %2: f32[4] = constant [0.1, -0, 1e-45, nan]  @3 @7\n"
    "  %3: f32[1] = constant hex \"0100807f\"  @7\n"
    "  %4: f32[4,n] = view %x [i1, i0]  @7\n"
    "  %5: f32[n,n] = matmul %x, %4  @7\n"
    "  %6: f32[n,1] = reduce %5 combine=max axes=[1]  @3\n"
    "  %7: f32[n,n] = scan %5 combine=add axis=0  @3\n"
    "  %8: f32[2] = gather %2, %0 [?]  @3\n"
    "  %9: f32[4] = scatter %2, %8, %0 [?] combine=replace  @3\n"
    "  %10: f32[7] = pad %9, %1 before=[1]  @3\n"
    "  %11: f32[11] = concat %10, %9 axis=0  @3\n"
    "  %12: f32[1,5,2] = view %11 [2*i1 + i2]  @3\n"
    "  %13: f32[2,1,2] = view %2 [i2 + 2*i0]  @3\n"
    "  %14: f32[1,3,2] = conv %12, %13 groups=2 stride=[2] dilation=[1] before=[1]  @3\n"
    "  %15: bool[n,n] = lt %5, %7  @3\n"
    "  %16: f32[n,4] = attention %x, %x, %x, %5, %7, %15, %5 rows=empty_is_zero  @3\n"
    "  %17: i64[] = iota div(n + 1, 2) - 3  @3\n"
    "  read_size %17 as k  @3\n"
    "  guard nonneg(k) \"{} is below {}\", k, 0  @3\n"
    "  %18 = if %go {\n"
    "    %19: i64[k] = iota i0  @3\n"
    "    return %19\n"
    "  } else {\n"
    "    return %0\n"
    "  }  @3\n"
    "  %20: i64[u] = result %18 index=0  @3\n"
    "  %21 = while %go, %20 as (%22: bool[], %23: i64[m]) {\n"
    "    %24: bool[] = iota -nonneg(m - 9) + 1  @7\n"
    "    %25: i64[m + 2] = concat %23, %0 axis=0  @7\n"
    "    return %24, %25\n"
    "  }  @7\n"
    "  %26: i64[m] = result %21 index=1  @7\n"
    "  return %16 \"scores\", %26\n"
    "}\n"
    "\n"
    "function \"second one\"() {\n"
    "  return\n"
    "}\n";

static fr_status parse(fr_arena *arena, const char *text, size_t length, fr_program **program,
                       fr_report *report) {
  *program = fr_program_create(arena, fr_reference_fold);
  fr_bytes bytes = {(const unsigned char *)text, length};
  return fr_parse_program(*program, bytes, "test", report);
}

static const char *reprinted(fr_arena *arena, const char *text, size_t length) {
  fr_program *program;
  fr_report *report = fr_test_report(arena);
  if (parse(arena, text, length, &program, report) != FR_OK) fail_msg("%s", fr_report_text(report));
  return fr_program_text(program, true);
}

static const fr_golden accepted[] = {
    {"types follow from operands",
     "function f(%x: f32[n,3]) { %y = add %x, %x; %z: i8 = cast %y; %w = lt %z, %z; return %w }",
     "function f(%x: f32[n,3]) { %0: f32[n,3] = add %x, %x; %1: i8[n,3] = cast %0;"
     "%2: bool[n,3] = lt %1, %1; return %2 }"},
    {"comments, and line breaks in brackets",
     "# note\nfunction f() { # note\n %a: i8[2] = constant [-128, # note\n 127]\n return %a\n}",
     "function f() { %0: i8[2] = constant [-128, 127]; return %0 }"},
    {"extreme integers",
     "function f() { %a: u64[] = constant 18446744073709551615;"
     "%b: i64[] = iota -9223372036854775808; return }",
     "function f() { %0: u64[] = constant 18446744073709551615;"
     "%1: i64[] = iota -9223372036854775808; return }"},
    {"floats take the fewest digits",
     "function f() { %a: f16[3] = constant [0.0999755859375, 100, 65504]; return }",
     "function f() { %0: f16[3] = constant [0.1, 100, 65504]; return }"},
    {"an index that may be out of range gets a guard",
     "function f(%x: f32[n]) { %y: f32[] = view %x [2]; return %y }",
     "function f(%x: f32[n]) { guard nonneg(n - 3) \"index {} is out of range for an axis of size "
     "{}\", 2, n; %0: f32[] = view %x [within(2, n)]; return %0 }"},
    {"a size that may be negative gets one guard",
     "function f(%x: f32[n]) { %a: i64[n-1] = iota i0; %b = neg %a; return }",
     "function f(%x: f32[n]) { guard nonneg(n - 1) \"a size would be {}\", n - 1;"
     "%0: i64[n - 1] = iota i0; %1: i64[n - 1] = neg %0; return }"},
    {"a reshape needs no guard",
     "function f(%x: f32[a,b]) { %y: f32[a*b] = view %x [div(i0, b), mod(i0, b)]; return }",
     "function f(%x: f32[a,b]) { %0: f32[a*b] = view %x [div(i0, b), mod(i0, b)]; return }"},
};

#define IN_FUNCTION(lines)                                                                         \
  "function f(%x: f32[2,3], %i: i64[2], %c: bool[], %n: i64[]) {\n" lines "\nreturn }"

static const fr_golden refused[] = {
    {"no function", "", "expected 'source', 'symbol' or 'function', found the end of the text"},
    {"unknown op", IN_FUNCTION("%y = frob %x"), "test:2:6: error: expected an op or 'return'"},
    {"undefined value", IN_FUNCTION("%y = neg %z"), "test:2:10: error: '%z' is not defined here"},
    {"defined twice", IN_FUNCTION("%x = neg %x"), "test:2:1: error: '%x' is already defined"},
    {"operand count", IN_FUNCTION("%y = add %x"), "add: it takes 2 operands, not 1"},
    {"operand type", IN_FUNCTION("%y = add %x, %i"), "operand 1 is i64[2], but must be f32[2,3]"},
    {"float op on integers", IN_FUNCTION("%y = exp %i"), "exp: it does not take i64"},
    {"wrong type", IN_FUNCTION("%y: f32[3,2] = neg %x"), "its operands give f32[2,3]"},
    {"missing type", IN_FUNCTION("%y = cast %x"), "so it must be written"},
    {"bitcast width", IN_FUNCTION("%y: i64 = bitcast %x"), "f32 cannot be read as i64"},
    {"elided", IN_FUNCTION("%y: f32[99] = constant elided"), "this constant is elided"},
    {"too few elements", IN_FUNCTION("%y: i8[3] = constant [1]"), "3 elements, but the data has 1"},
    {"element range", IN_FUNCTION("%y: i8[] = constant 128"), "an integer from -128 to 127"},
    {"odd hex", IN_FUNCTION("%y: u8[2] = constant hex \"abc\""), "byte 1 is not two hex digits"},
    {"bool byte", IN_FUNCTION("%y: bool[] = constant hex \"02\""), "byte 0 is no bool"},
    {"view out of range", IN_FUNCTION("%y: f32[4] = view %x [0, i0]"),
     "index 3 is out of range for an axis of size 3"},
    {"false within", IN_FUNCTION("%y: f32[] = view %x [0, within(5, 3)]"), "index 5 is out of"},
    {"map length", IN_FUNCTION("%y: f32[] = view %x [0]"), "expected a list of 2, found one of 1"},
    {"missing axis", IN_FUNCTION("%y: i64[2] = iota i1"), "index 'i1' needs a type with that axis"},
    {"gaps", IN_FUNCTION("%y: f32[2] = gather %x, %i [?, ?]"), "2 gaps for 1 index tensors"},
    {"negative padding", IN_FUNCTION("%y: i64[2] = pad %i, %n before=[1]"), "padding would be -1"},
    {"axis range", IN_FUNCTION("%y = scan %x combine=add axis=2"), "axis 2 is out of range"},
    {"replace in a reduce", IN_FUNCTION("%y = reduce %x combine=replace axes=[0]"),
     "cannot combine"},
    {"matmul depth", IN_FUNCTION("%y = matmul %x, %x"), "is f32[2,3], but must be f32[3,3]"},
    {"undefined symbol", IN_FUNCTION("%y: i64[k] = iota 0"), "2:1: error: iota: symbol k is not"},
    {"symbol defined twice", IN_FUNCTION("read_size %n as k; read_size %n as k"),
     "already defined"},
    {"value out of scope", IN_FUNCTION("if %c { %y = neg %x; return } else { return %y }"),
     "'%y' is not defined here"},
    {"symbol out of scope",
     IN_FUNCTION("if %c { read_size %n as k; return } else { return }; %y: i64[] = iota k"),
     "symbol k is not defined here"},
    {"branch types", IN_FUNCTION("if %c { return %x } else { return %i }"), "both f32[2,3] and"},
    {"branch sizes",
     IN_FUNCTION("%j = concat %i, %i axis=0; %y = if %c { return %i } else { return %j };"
                 "%z: i64[2] = result %y index=0"),
     "needs a new symbol"},
    {"loop size",
     IN_FUNCTION("while %c, %i as (%d: bool[], %j: i64[2]) {"
                 "%k = concat %j, %j axis=0; return %d, %k }"),
     "size 2 may change, so it must be a new symbol"},
    {"control flow as a value", IN_FUNCTION("%y = if %c { return } else { return }; %z = neg %y"),
     "operand 0 has no value"},
    {"unknown source", IN_FUNCTION("%y = neg %x @4"), "source 4 is not declared"},
    {"input range", "symbol n in [1, 9]; function f(%x: f32[n]) { return }",
     "must allow every size"},
    {"input size", "function f(%x: f32[2*n]) { return }", "must be a number or a symbol"},
    {"rank", "function f(%x: f32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]) { return }",
     "at most 16 axes"},
    {"too large", "function f(%x: f32[99999999,99999999]) { return }", "more than 2^48 elements"},
    {"same name", "function f() { return }\nfunction f() { return }", "2:10: error: another"},
    {"open string", "function \"f() { return }", "the string does not end"},
    {"zero in a string", "function \"\\x00\"() { return }", "no zero byte"},
    {"exploding formula",
     IN_FUNCTION("%y: i64[] = iota (a+b+c+d)*(e+f+g+h)*(j+k+l+m)*(n+o+p+q)*(r+s+t+u)"),
     "the formula is too large"},
};

static void check_refused(const void *row, fr_arena *arena) {
  const fr_golden *golden = row;
  fr_bytes text = fr_test_text(arena, golden->input);
  fr_program *program;
  fr_report *report = fr_test_report(arena);
  assert_int_equal(parse(arena, (const char *)text.data, text.size, &program, report), FR_INVALID);
  assert_int_equal(fr_report_count(report), 1);
  fr_assert_reported(report, golden->expected);
}

static void round_trips(fr_arena *arena) {
  assert_string_equal(reprinted(arena, everything, strlen(everything)), everything);
}

static void takes_windows_text(fr_arena *arena) {
  fr_text text = {.arena = arena};
  fr_print(&text, "\xef\xbb\xbf# A comment comes first.\r\n");
  for (const char *c = everything; *c; c++) fr_print(&text, *c == '\n' ? "\r%c" : "%c", *c);
  assert_true(fr_is_ir_text((fr_bytes){(const unsigned char *)text.bytes, text.length}));
  assert_string_equal(reprinted(arena, text.bytes, text.length), everything);
}

static void knows_other_text(fr_arena *arena) {
  const char *others[] = {"", "ferrule", "module {", "\"open", "\x08\x07\x12"};
  for (size_t i = 0; i < FR_COUNT(others); i++)
    assert_false(fr_is_ir_text((fr_bytes){(const unsigned char *)others[i], strlen(others[i])}));
  fr_program *program;
  fr_report *report = fr_test_report(arena);
  assert_int_equal(parse(arena, "ferrule ir 2\n", 13, &program, report), FR_UNSUPPORTED);
  fr_assert_reported(report, "version 2");
}

static uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state ^ *state >> 32;
}

// Both listed and hex constants, of random bits.
static void keeps_every_bit(fr_arena *arena) {
  uint64_t seed = 1, bits[100];
  for (int round = 0; round < 200; round++) {
    for (size_t i = 0; i < FR_COUNT(bits); i++) bits[i] = next_random(&seed);
    fr_dtype dtype = FR_I8 + round % (FR_LAST_DTYPE - FR_BOOL);
    int64_t count = round % 7 ? 20 : 100;
    fr_program *program = fr_program_create(arena, NULL), *copy;
    fr_builder b;
    fr_builder_start(&b, program);
    fr_shape shape = fr_static_shape(&b, 1, &count);
    fr_constant(&b, dtype, &shape, bits);
    FR_PUSH(arena, &program->functions, (fr_function){.name = "f", .body = b.region});

    const char *text = fr_program_text(program, true);
    assert_int_equal(parse(arena, text, strlen(text), &copy, NULL), FR_OK);
    assert_memory_equal(copy->functions.items[0].body->nodes.items[0]->is.data, bits,
                        (size_t)count * fr_dtype_size(dtype));
    assert_int_equal(strstr(fr_program_text(program, false), "elided") != NULL, count == 100);
  }
}

// Each text is in memory of its exact size, so that the sanitizer sees a read past its end.
static void parse_damaged(const char *text, size_t length) {
  fr_arena arena = {0};
  char *exact = malloc(length ? length : 1);
  assert_non_null(exact);
  memcpy(exact, text, length);
  fr_program *program;
  fr_report *report = fr_test_report(&arena);
  fr_status status = parse(&arena, exact, length, &program, report);
  assert_int_equal(fr_report_count(report), status != FR_OK);
  assert_true(status == FR_OK || status == FR_INVALID || status == FR_UNSUPPORTED);
  if (status == FR_OK) {
    const char *printed = fr_program_text(program, true);
    reprinted(&arena, printed, strlen(printed));
  }
  free(exact);
  fr_arena_free(&arena);
}

static void survives_damage(fr_arena *arena) {
  size_t length = strlen(everything);
  for (size_t cut = 0; cut < length; cut++) parse_damaged(everything, cut);
  uint64_t seed = 2;
  for (int round = 0; round < 4000; round++) {
    char *text = fr_copy_string(arena, everything, length);
    size_t at = next_random(&seed) % length, from = next_random(&seed) % length;
    text[at] = (char)(round % 4 == 0   ? (int)from
                      : round % 4 == 1 ? (int)('0' + from % 10)
                                       : text[from]);
    parse_damaged(text, length);
  }
}

static void refuses_deep_nesting(fr_arena *arena) {
  const char *openers[] = {"%y: i64[] = iota (", "if %c {"}, *repeated[] = {"(", "if %c {"};
  for (size_t i = 0; i < FR_COUNT(openers); i++) {
    fr_text text = {.arena = arena};
    fr_print(&text, "function f(%%c: bool[]) { %s", openers[i]);
    for (int depth = 0; depth < 100000; depth++) fr_print(&text, "%s", repeated[i]);
    check_refused(&(fr_golden){"", text.bytes, "nested more than 256 deep"}, arena);
  }
}

static void places_nodes_on_their_lines(fr_arena *arena) {
  fr_program *program =
      fr_test_parse(arena, "function f(%x: f32[]) {\n\n  %y = neg %x\nreturn %y}");
  const fr_source_op *source = program->functions.items[0].body->results.items[0]->origin.ops[0];
  assert_string_equal(source->place, "test:3:3");
  assert_string_equal(source->op, "neg");
}

static void draws_names_as_plain_text(fr_arena *arena) {
  const char *dot = fr_program_dot(fr_test_parse(
      arena,
      "source 1 \"a\\\"];\\x0a&lt;\" \"\"; function f(%x: f32[]) { %y = neg %x @1; return %y }"));
  assert_non_null(strstr(dot, "n1 [label=\"%0 = neg\\nf32[]\\na\\\"];?&amp;lt;\\n\"];\nn0 -> n1;"));
}

// Faults that no text can express, and that only a pass could make.
static void verifier_names_the_node(fr_arena *arena) {
  const char *text =
      "function f(%x: f32[2]) { %a = neg %x; %b: f32[2] = view %a [1 - i0]; return %b }";
  const char *expected[] = {"%1 = view: index i0 + 1 is not shown to be in range",
                            "i0, which runs to 3, is not one of its indices",
                            "%0 = neg: it has an attribute that it does not use",
                            "view: operand 0 is not defined before it",
                            "function \"f\": result 0 is no value in scope"};
  for (size_t fault = 0; fault < FR_COUNT(expected); fault++) {
    fr_program *program = fr_test_parse(arena, text);
    fr_values *nodes = &program->functions.items[0].body->nodes;
    fr_node *neg = (fr_node *)nodes->items[1], *view = (fr_node *)nodes->items[2];
    fr_expr maps[] = {fr_plus(fr_axis(0, neg->shape.dim[0]), 1),
                      fr_axis(0, fr_int(program->pool, 3))};
    if (fault < 2) view->is.map = &maps[fault];
    if (fault == 2) neg->is.axis = 1;
    if (fault == 3) nodes->items[1] = view;
    if (fault == 4) nodes->count--;
    fr_report *report = fr_test_report(arena);
    assert_int_equal(fr_verify(program, report), FR_INTERNAL);
    fr_assert_reported(report, expected[fault]);
  }
}

static const fr_check checks[] = {
    FR_CHECK(round_trips),
    FR_CHECK(takes_windows_text),
    FR_CHECK(knows_other_text),
    FR_CHECK(keeps_every_bit),
    FR_CHECK(survives_damage),
    FR_CHECK(refuses_deep_nesting),
    FR_CHECK(places_nodes_on_their_lines),
    FR_CHECK(draws_names_as_plain_text),
    FR_CHECK(verifier_names_the_node),
};

int main(void) {
  int failures = fr_golden_check("accepted", accepted, FR_COUNT(accepted), NULL);
  failures += FR_RUN_ROWS(refused, check_refused);
  return failures + FR_RUN_ROWS(checks, fr_run_check);
}
