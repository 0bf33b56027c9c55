// pickle.c: the stack machine, with the opcodes that protocols 2 to 4 use for plain data.
#include "formats/pt2/pickle.h"

#include "base/map.h"

#include <string.h>

enum {
  MARK = '(',
  EMPTY_TUPLE = ')',
  STOP = '.',
  BINFLOAT = 'G',
  BININT = 'J',
  BININT1 = 'K',
  BININT2 = 'M',
  NONE = 'N',
  BINPERSID = 'Q',
  REDUCE = 'R',
  BINUNICODE = 'X',
  EMPTY_LIST = ']',
  APPEND = 'a',
  BUILD = 'b',
  GLOBAL = 'c',
  APPENDS = 'e',
  BINGET = 'h',
  LONG_BINGET = 'j',
  BINPUT = 'q',
  LONG_BINPUT = 'r',
  SETITEM = 's',
  TUPLE = 't',
  SETITEMS = 'u',
  EMPTY_DICT = '}',
  PROTO = 0x80,
  NEWOBJ = 0x81,
  TUPLE1 = 0x85,
  TUPLE2 = 0x86,
  TUPLE3 = 0x87,
  NEWTRUE = 0x88,
  NEWFALSE = 0x89,
  LONG1 = 0x8a,
  SHORT_BINUNICODE = 0x8c,
  STACK_GLOBAL = 0x93,
  MEMOIZE = 0x94,
  FRAME = 0x95,
};

typedef struct {
  fr_arena *arena;
  fr_bytes rest;
  bool has_failed;
  FR_VEC(fr_pickled *) stack;
  FR_VEC(int) marks;
  fr_map memo;
} machine;

// ---- Operands

// Gives fewer bytes, and fails, at the end of the pickle.
static fr_bytes take_bytes(machine *m, uint64_t count) {
  m->has_failed |= count > m->rest.size;
  fr_bytes taken = {m->rest.data, m->has_failed ? 0 : count};
  m->rest = (fr_bytes){m->rest.data + taken.size, m->rest.size - taken.size};
  return taken;
}

static uint64_t take_unsigned(machine *m, uint64_t width) {
  fr_bytes bytes = take_bytes(m, width);
  uint64_t value = 0;
  for (size_t i = bytes.size; i-- > 0;) value = value << 8 | bytes.data[i];
  return value;
}

static int64_t take_signed(machine *m, uint64_t width) {
  uint64_t value = take_unsigned(m, width);
  uint64_t sign = width > 0 && width < sizeof value ? (uint64_t)1 << (8 * width - 1) : 0;
  return (int64_t)((value ^ sign) - sign);
}

static const char *take_text(machine *m, uint64_t length) {
  fr_bytes bytes = take_bytes(m, length);
  return fr_copy_string(m->arena, (const char *)bytes.data, bytes.size);
}

static const char *take_line(machine *m) {
  const unsigned char *end = memchr(m->rest.data, '\n', m->rest.size);
  const char *line = take_text(m, end ? (uint64_t)(end - m->rest.data) : m->rest.size);
  take_bytes(m, 1);
  return line;
}

// ---- The stack

static fr_pickled *push(machine *m, fr_pickled_kind kind, const char *text) {
  fr_pickled *object = FR_NEW(m->arena, fr_pickled, 1);
  *object = (fr_pickled){kind, .text = text};
  FR_PUSH(m->arena, &m->stack, object);
  return object;
}

static fr_pickled *top(machine *m) {
  m->has_failed |= m->stack.count == 0;
  return m->stack.count ? m->stack.items[m->stack.count - 1] : push(m, FR_PICKLED_OTHER, "");
}

static fr_pickled *pop(machine *m) {
  fr_pickled *object = top(m);
  m->stack.count--;
  return object;
}

static int count_since_mark(machine *m) {
  return m->marks.count ? m->stack.count - m->marks.items[--m->marks.count] : -1;
}

// Moves the top objects into `container`, or if that is NULL into the object under them.
static void move_items(machine *m, int count, fr_pickled *container) {
  int first = m->stack.count - count;
  m->has_failed |= count < 0 || first < (container ? 0 : 1);
  if (m->has_failed) return;
  if (!container) container = m->stack.items[first - 1];
  for (int i = first; i < m->stack.count; i++)
    FR_PUSH(m->arena, &container->items, m->stack.items[i]);
  m->stack.count = first;
}

static void push_tuple(machine *m, int count) {
  fr_pickled tuple = {FR_PICKLED_SEQUENCE, .text = ""};
  move_items(m, count, &tuple);
  *push(m, FR_PICKLED_SEQUENCE, "") = tuple;
}

static void push_global(machine *m, bool is_on_stack) {
  const char *first = is_on_stack ? pop(m)->text : take_line(m);
  const char *second = is_on_stack ? pop(m)->text : take_line(m);
  push(m, FR_PICKLED_GLOBAL,
       fr_format(m->arena, "%s.%s", is_on_stack ? second : first, is_on_stack ? first : second));
}

static void push_with_arguments(machine *m, fr_pickled_kind kind) {
  const fr_pickled *arguments = pop(m);
  const char *callee = kind == FR_PICKLED_CALL ? pop(m)->text : "";
  push(m, kind, callee)->arguments = arguments;
}

static void push_integer(machine *m, int64_t value) {
  push(m, FR_PICKLED_INTEGER, "")->integer = value;
}

static void remember(machine *m, uint64_t key) {
  fr_map_put(m->arena, &m->memo, &key, sizeof key, top(m));
}

static void recall(machine *m, uint64_t key) {
  fr_pickled *object = fr_map_get(&m->memo, &key, sizeof key);
  m->has_failed |= !object;
  if (object) FR_PUSH(m->arena, &m->stack, object);
}

static void step(machine *m, int code) {
  switch (code) {
  case PROTO: take_bytes(m, 1); break;
  case FRAME: take_bytes(m, 8); break;
  case MARK: FR_PUSH(m->arena, &m->marks, m->stack.count); break;
  case NONE:
  case BINFLOAT: push(m, FR_PICKLED_OTHER, take_text(m, code == NONE ? 0 : 8)); break;
  case NEWTRUE:
  case NEWFALSE: push_integer(m, code == NEWTRUE); break;
  case BININT1:
  case BININT2: push_integer(m, (int64_t)take_unsigned(m, code == BININT1 ? 1 : 2)); break;
  case BININT:
  case LONG1: push_integer(m, take_signed(m, code == BININT ? 4 : take_unsigned(m, 1))); break;
  case BINUNICODE:
  case SHORT_BINUNICODE:
    push(m, FR_PICKLED_STRING, take_text(m, take_unsigned(m, code == BINUNICODE ? 4 : 1)));
    break;
  case GLOBAL:
  case STACK_GLOBAL: push_global(m, code == STACK_GLOBAL); break;
  case EMPTY_DICT: push(m, FR_PICKLED_DICTIONARY, ""); break;
  case EMPTY_LIST:
  case EMPTY_TUPLE: push_tuple(m, 0); break;
  case TUPLE1:
  case TUPLE2:
  case TUPLE3: push_tuple(m, code - TUPLE1 + 1); break;
  case TUPLE: push_tuple(m, count_since_mark(m)); break;
  case APPEND:
  case SETITEM: move_items(m, code == APPEND ? 1 : 2, NULL); break;
  case APPENDS:
  case SETITEMS: move_items(m, count_since_mark(m), NULL); break;
  case REDUCE:
  case NEWOBJ: push_with_arguments(m, FR_PICKLED_CALL); break;
  case BINPERSID: push_with_arguments(m, FR_PICKLED_PERSISTENT); break;
  case BUILD: pop(m); break; // an object's attributes are of no interest
  case BINPUT:
  case LONG_BINPUT: remember(m, take_unsigned(m, code == BINPUT ? 1 : 4)); break;
  case MEMOIZE: remember(m, m->memo.count); break;
  case BINGET:
  case LONG_BINGET: recall(m, take_unsigned(m, code == BINGET ? 1 : 4)); break;
  default: m->has_failed = true;
  }
}

const fr_pickled *fr_read_pickle(fr_arena *arena, fr_bytes bytes) {
  machine m = {arena, .rest = bytes};
  while (!m.has_failed) {
    int code = (int)take_unsigned(&m, 1);
    if (code == STOP) return m.stack.count == 1 ? top(&m) : NULL;
    step(&m, code);
  }
  return NULL;
}

const fr_pickled *fr_pickled_item(const fr_pickled *sequence, int index) {
  static const fr_pickled nothing = {FR_PICKLED_OTHER, .text = ""};
  return sequence && index < sequence->items.count ? sequence->items.items[index] : &nothing;
}
