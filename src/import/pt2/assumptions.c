// assumptions.c: the archive has them as Python, such as "(L['x'].size()[0] % 2) == 0". Among them
// are those that only say that some size is not 0 or 1, which the exporter needs to work out
// strides. The graph holds without those, so they are left out. So is what cannot be read.
#include "import/pt2/assumptions.h"

#include "import/aten/tensor.h"
#include "import/pt2/structure.h"

#include <string.h>

enum { DEEPEST_NESTING = 64, HEAVIEST_FORMULA = 256, LONGEST_PATH = 32, MOST_DIGITS = 15 };

// A fraction, or without a top something unknown.
typedef struct {
  fr_expr top, bottom;
  bool is_remainder; // by a constant
  bool is_condition; // 0 or 1
} number;

typedef struct {
  fr_builder *b;
  const fr_pt2_paths *paths;
  const fr_aten_value *inputs;
  bool raises_small_sizes; // 0 and 1 read as 2, which is the least that the exporter thinks of
  const char *rest;
  int depth;
  bool tests_remainder;
  const char *names[2]; // of the first two sizes that it reads
  fr_expr sizes[2];
} parser;

static const number unknown = {.top = NULL};

static bool accept(parser *p, const char *word) {
  p->rest += strspn(p->rest, " ");
  bool matches = strncmp(p->rest, word, strlen(word)) == 0;
  if (matches) p->rest += strlen(word);
  return matches;
}

// Everything after this is unknown too.
static number give_up(parser *p) {
  p->rest = "?";
  return unknown;
}

static number fraction(fr_expr top, fr_expr bottom) {
  bool is_light = top->weight + bottom->weight <= HEAVIEST_FORMULA;
  return is_light && bottom->low >= 0 ? (number){top, .bottom = bottom} : unknown;
}

static number whole(fr_expr value) { return fraction(value, fr_int(value->pool, 1)); }
static bool is_whole(number x) { return x.top && fr_is(x.bottom, 1); }

// ---- Operands

static number literal(parser *p) {
  int64_t top = 0, bottom = 1;
  bool is_past_point = false;
  for (int i = 0; *p->rest && strchr("0123456789.", *p->rest); i++, p->rest++) {
    if (i == MOST_DIGITS) return give_up(p);
    if (*p->rest != '.') top = top * 10 + (*p->rest - '0');
    if (is_past_point) bottom *= 10;
    is_past_point |= *p->rest == '.';
  }
  return fraction(fr_size(p->b, top), fr_size(p->b, bottom));
}

// The next of "['key']", "[0]" and ".field", without its punctuation. NULL if there is none.
static const char *step_of_path(parser *p) {
  const char *start = p->rest + 1, *closing = "";
  size_t length = 0;
  if (*p->rest == '[') {
    closing = *start == '\'' ? "']" : "]";
    start += *start == '\'';
    length = strcspn(start, closing);
  } else if (*p->rest == '.') {
    length = strcspn(start, " .[()*,");
  }
  if (!length || start[length] == '(' || strncmp(start + length, closing, strlen(closing)) != 0)
    return NULL;
  p->rest = start + length + strlen(closing);
  return fr_copy_string(p->b->arena, start, length);
}

// An integer among the inputs, or the size of a tensor there.
static number input(parser *p) {
  const char *start = p->rest, *steps[LONGEST_PATH];
  int count = 0;
  for (const char *step; count < LONGEST_PATH && (step = step_of_path(p));) steps[count++] = step;
  int position = fr_pt2_input_at(p->paths, steps, count);
  if (position < 0) return give_up(p);
  fr_aten_value value = p->inputs[position];
  fr_expr size = value.kind == FR_ATEN_INT ? value.integer : NULL;
  if (value.kind == FR_ATEN_TENSOR && accept(p, ".size()[")) {
    const fr_shape *shape = &value.tensor->shape;
    number axis = literal(p);
    if (!is_whole(axis) || axis.top->constant >= shape->rank || !accept(p, "]")) return give_up(p);
    size = shape->dim[axis.top->constant];
    if (p->raises_small_sizes) size = fr_greatest(size, 2);
  }
  if (!size) return give_up(p);
  int slot = p->sizes[0] != NULL;
  if (!p->sizes[slot] && size != p->sizes[0]) {
    p->sizes[slot] = size;
    p->names[slot] = fr_format(p->b->arena, "L%.*s", (int)(p->rest - start), start);
  }
  return whole(size);
}

static number disjunction(parser *p);

static number call(parser *p) {
  bool is_max = accept(p, "torch.sym_max(") || accept(p, "max(");
  bool is_min = !is_max && (accept(p, "torch.sym_min(") || accept(p, "min("));
  if (!is_max && !is_min && !accept(p, "(") && !accept(p, "torch.sym_float(")) return give_up(p);
  number x = disjunction(p);
  while ((is_max || is_min) && accept(p, ",")) {
    number y = disjunction(p);
    if (!is_whole(x) || !is_whole(y)) return give_up(p);
    x = whole(is_max ? fr_greatest(x.top, y.top) : fr_least(x.top, y.top));
  }
  return accept(p, ")") ? x : give_up(p);
}

static number operand(parser *p) {
  bool is_negated = accept(p, "-");
  number x = accept(p, "L") ? input(p) : *p->rest >= '0' && *p->rest <= '9' ? literal(p) : call(p);
  return is_negated && x.top ? fraction(fr_times(x.top, -1), x.bottom) : x;
}

// ---- Arithmetic

static number multiplied(number x, number y) {
  if (!x.top || !y.top) return unknown;
  fr_expr top = fr_times(x.top, y.top);
  return fraction(top, fr_times(x.bottom, y.bottom));
}

static number divided(number x, number y, bool gives_remainder) {
  if (!is_whole(x) || !is_whole(y) || y.top->low < 0) return unknown;
  number result = whole(gives_remainder ? fr_modulo(x.top, y.top) : fr_over(x.top, y.top));
  result.is_remainder = gives_remainder && fr_is_constant(y.top);
  return result;
}

static number product(parser *p) {
  for (number x = operand(p);;) {
    if (accept(p, "*")) {
      x = multiplied(x, operand(p));
    } else if (accept(p, "//")) {
      x = divided(x, operand(p), false);
    } else if (accept(p, "%")) {
      x = divided(x, operand(p), true);
    } else if (accept(p, "/")) {
      number y = operand(p);
      x = multiplied(x, (number){y.bottom, .bottom = y.top});
    } else {
      return x;
    }
  }
}

// Gives both the same bottom.
static bool align(number *x, number *y) {
  if (!x->top || !y->top) return false;
  if (x->bottom == y->bottom) return true;
  number one = {y->bottom, .bottom = y->bottom}, other_one = {x->bottom, .bottom = x->bottom};
  *x = multiplied(*x, one);
  *y = multiplied(*y, other_one);
  return x->top && y->top;
}

static number sum(parser *p) {
  for (number x = product(p);;) {
    int sign = accept(p, "+") ? 1 : -accept(p, "-");
    if (!sign) return x;
    number y = product(p);
    x = align(&x, &y) ? fraction(fr_plus(x.top, fr_times(y.top, sign)), x.bottom) : unknown;
  }
}

// ---- Conditions

static number condition(fr_expr value) {
  number x = whole(value);
  x.is_condition = x.top;
  return x;
}

static int64_t sample_of(fr_expr symbol, void *trial) {
  uint32_t mixed = (uint32_t)(symbol->id + 1) * (uint32_t)(2 * *(int *)trial + 1) * 2654435761U;
  return 256 + (mixed >> 22);
}

// Formulas are multiplied out, so this tries values.
static bool is_multiple(fr_expr x, fr_expr of) {
  enum { TRIALS = 24 };
  for (int trial = 0; trial < TRIALS; trial++) {
    int64_t divisor = fr_evaluate(of, sample_of, &trial);
    if (divisor <= 0 || fr_evaluate(x, sample_of, &trial) % divisor != 0) return false;
  }
  return true;
}

typedef enum { EQUAL, UNEQUAL, AT_LEAST, ABOVE } relation;

// As h != 0, h >= 2 and h * w > w do.
static bool only_excludes_0_or_1(relation how, fr_expr x, fr_expr y) {
  if (how == EQUAL) return false;
  if (how == AT_LEAST) return fr_is(y, 2) || is_multiple(x, y);
  if (how == ABOVE) return is_multiple(x, y) || (fr_is(y, 0) && x->low >= 0);
  return fr_is(y, 0) || is_multiple(x, y) || is_multiple(y, x);
}

static number compared(parser *p, relation how, number x, number y) {
  bool is_remainder = x.is_remainder || y.is_remainder;
  if (!align(&x, &y)) return unknown;
  if (!is_remainder && only_excludes_0_or_1(how, x.top, y.top)) return unknown;
  p->tests_remainder |= is_remainder;
  if (how == EQUAL) return condition(fr_equal(x.top, y.top));
  if (how == UNEQUAL) return condition(fr_unless(fr_equal(x.top, y.top)));
  return condition(fr_at_least(x.top, fr_plus(y.top, how == ABOVE)));
}

static number comparison(parser *p) {
  static const struct {
    const char *sign;
    relation how;
  } signs[] = {{"==", EQUAL},    {"!=", UNEQUAL}, {">=", AT_LEAST},
               {"<=", AT_LEAST}, {">", ABOVE},    {"<", ABOVE}};
  number x = sum(p);
  for (size_t i = 0; i < FR_COUNT(signs); i++) {
    if (!accept(p, signs[i].sign)) continue;
    number y = sum(p);
    return *signs[i].sign == '<' ? compared(p, signs[i].how, y, x)
                                 : compared(p, signs[i].how, x, y);
  }
  return x;
}

// What is unknown counts as true.
static number conjunction(parser *p) {
  number x = comparison(p);
  while (accept(p, "and ")) {
    number y = comparison(p);
    if (y.is_condition) x = x.is_condition ? condition(fr_least(x.top, y.top)) : y;
  }
  return x;
}

static number disjunction(parser *p) {
  if (++p->depth > DEEPEST_NESTING) return give_up(p);
  number x = conjunction(p);
  while (accept(p, "or ")) {
    number y = conjunction(p);
    x = x.is_condition && y.is_condition ? condition(fr_greatest(x.top, y.top)) : unknown;
  }
  p->depth--;
  return x;
}

static fr_expr condition_of(parser *p) {
  number x = disjunction(p);
  return !*p->rest && x.is_condition ? x.top : NULL;
}

// A size of 0 or 1 also passes wherever 2 would, unless a remainder is tested.
static void require(parser start) {
  if (strchr(start.rest, '{')) return; // a guard's message reads braces as places for sizes
  parser p = start, raised = start;
  raised.raises_small_sizes = true;
  fr_expr holds = condition_of(&p);
  if (!holds) return;
  if (!p.tests_remainder) {
    fr_expr holds_for_2 = condition_of(&raised);
    if (!holds_for_2) return;
    holds = fr_greatest(holds, holds_for_2);
  }
  fr_text message = {.arena = p.b->arena};
  fr_print(&message, "the model was exported only for sizes where %s", start.rest);
  for (int i = 0; i < 2 && p.sizes[i]; i++)
    fr_print(&message, "%s %s is {}", i ? " and" : ", but", p.names[i]);
  fr_require(p.b, holds, fr_text_string(&message), p.sizes[0], p.sizes[1]);
}

void fr_require_pt2_assumptions(fr_pt2_importer *importer, const json_t *program,
                                const fr_aten_value *inputs) {
  fr_builder *b = importer->b;
  const json_t *lines = fr_json_at(program, "guards_code");
  const fr_pt2_paths *paths = json_array_size(lines) ? fr_pt2_input_paths(b->arena, program) : NULL;
  for (size_t i = 0; i < json_array_size(lines); i++) {
    require((parser){b, paths, inputs, .rest = fr_json_text(json_array_get(lines, i), "")});
    if (b->status != FR_OK) fr_pt2_complain(importer, b->status, NULL, "%s", b->message);
    fr_builder_clear(b);
  }
}
