// read.c: PTX text to instructions. It relies on LLVM's layout of lines.
#include "ptx.h"

#include "base/map.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  fr_arena *arena;
  ptx_kernel *kernel;
  fr_map names; // of registers, parameters, variables and labels, to ptx_operand *
  FR_VEC(const char *) statements;
} reader;

#define SPELLING(name) #name,

static int find_word(const char *const *words, size_t count, const char *word) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(words[i], word) == 0) return (int)i;
  return -1;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void define(reader *r, const char *name, int number, uint64_t constant) {
  ptx_operand operand = {number, constant};
  fr_map_put_name(r->arena, &r->names, name, FR_COPY(r->arena, ptx_operand, &operand, 1));
}

static ptx_operand read_operand(reader *r, char *word) {
  if (starts_with(word, "0f") || starts_with(word, "0d"))
    return (ptx_operand){-1, strtoull(word + 2, NULL, 16)};
  if (isdigit((unsigned char)*word) || *word == '-')
    return (ptx_operand){-1, strtoull(word, NULL, 0)};
  const char *name = strsep(&word, "+");
  if (!fr_map_get_name(&r->names, name)) define(r, name, r->kernel->register_count++, 0);
  ptx_operand operand = *(const ptx_operand *)fr_map_get_name(&r->names, name);
  if (word) operand.constant += strtoull(word, NULL, 0);
  return operand;
}

static bool read_type(const char *word, ptx_type *type) {
  bool is_bf16 = starts_with(word, "bf16");
  if (strcmp(word, "pred") == 0) {
    *type = (ptx_type){'p', .bits = 1};
    return true;
  }
  if (!is_bf16 && !(strchr("busf", *word) && isdigit((unsigned char)word[1]))) return false;
  *type = (ptx_type){(char)(is_bf16 ? 'h' : *word), (int)strtol(word + 1 + is_bf16, NULL, 10),
                     strchr(word, 'x') != NULL};
  return true;
}

static bool read_mnemonic(char *mnemonic, ptx_instruction *instruction) {
  static const char *const opcodes[] = {PTX_OPCODES(SPELLING)};
  static const char *const modifiers[] = {PTX_MODIFIERS(SPELLING)};
  int opcode = find_word(opcodes, FR_COUNT(opcodes), strsep(&mnemonic, ".")), types = 0;
  instruction->opcode = (ptx_opcode)opcode;
  while (mnemonic) {
    const char *word = strsep(&mnemonic, ".");
    int modifier = find_word(modifiers, FR_COUNT(modifiers), word);
    if (modifier >= 0)
      instruction->modifiers |= (uint64_t)1 << modifier;
    else if (types < (int)FR_COUNT(instruction->types) &&
             read_type(word, &instruction->types[types]))
      types++;
    else
      return false;
  }
  return opcode >= 0;
}

static bool read_instruction(reader *r, const char *text) {
  ptx_instruction instruction = {text, .guard = {-1, 1}, .packed_at = -1};
  char *rest, *word = strtok_r(fr_format(r->arena, "%s", text), " \t", &rest);
  if (*word == '@') {
    instruction.is_guard_negated = word[1] == '!';
    instruction.guard = read_operand(r, word + 1 + instruction.is_guard_negated);
    word = strtok_r(NULL, " \t", &rest);
  }
  if (!read_mnemonic(word, &instruction)) return false;
  while ((word = strtok_r(NULL, " \t\n,[]}", &rest))) {
    if (instruction.count == PTX_MOST_OPERANDS) return false;
    if (*word == '{' && instruction.packed_at < 0) instruction.packed_at = instruction.count;
    instruction.operands[instruction.count++] = read_operand(r, word + (*word == '{'));
  }
  FR_PUSH(r->arena, &r->kernel->code, instruction);
  return true;
}

// Notes labels and variables, and keeps the instructions for when all of those are known.
static void scan_body(reader *r, char *body) {
  while (body) {
    char *statement = strsep(&body, ";");
    statement += strspn(statement, " \t\n{}");
    while (strchr(statement, ':')) {
      define(r, strsep(&statement, ":"), -1, (uint64_t)r->statements.count);
      statement += strspn(statement, " \t\n{}");
    }
    if (starts_with(statement, ".shared")) {
      define(r, strrchr(strsep(&statement, "["), ' ') + 1, -1, r->kernel->shared_bytes);
      r->kernel->shared_bytes += strtoull(statement, NULL, 10);
    } else if (*statement && !starts_with(statement, ".reg") &&
               !starts_with(statement, ".pragma")) {
      FR_PUSH(r->arena, &r->statements, statement);
    }
  }
}

static const char *read_kernel(reader *r, char *text) {
  ptx_kernel *kernel = r->kernel;
  *kernel = (ptx_kernel){strsep(&text, "("), .register_count = PTX_FIRST_REGISTER};
  define(r, "%tid.x", PTX_THREAD, 0);
  define(r, "%ctaid.x", PTX_BLOCK, 0);
  for (char *parameters = strsep(&text, ")"); parameters;) {
    char *parameter = strsep(&parameters, ","), *name = strrchr(parameter, ' ') + 1;
    define(r, strsep(&name, "\n"), -1, (uint64_t)kernel->parameter_bytes.count);
    FR_PUSH(r->arena, &kernel->parameter_bytes, strstr(parameter, "32 ") ? 4 : 8);
  }
  const char *limit = strstr(strsep(&text, "{"), ".maxntid");
  kernel->most_threads = limit ? (int)strtol(limit + strlen(".maxntid"), NULL, 10) : 1024;
  scan_body(r, text);
  FR_EACH (statement, &r->statements)
    if (!read_instruction(r, *statement))
      return fr_format(r->arena, "the interpreter does not know '%s'", *statement);
  return NULL;
}

const char *ptx_read(fr_arena *arena, const char *text, ptx_kernels *kernels) {
  static const char opening[] = ".visible .entry ";
  char *copy = fr_format(arena, "%s", text);
  for (char *comment = strstr(copy, "//"); comment; comment = strstr(comment, "//"))
    memset(comment, ' ', strcspn(comment, "\n"));
  for (char *start = strstr(copy, opening), *next; start; start = next) {
    start += strlen(opening);
    next = strstr(start, opening);
    if (next) *next = '\0';
    ptx_kernel kernel;
    const char *problem = read_kernel(&(reader){arena, .kernel = &kernel}, start);
    if (problem) return problem;
    FR_PUSH(arena, kernels, kernel);
  }
  return NULL;
}
