// tensors.c: parses "@x.npy", "2x3xf32=1 2 3 4 5 6", "2x3xf32=@x.bin" and "7".
#include "cli/tensors.h"

#include "base/bits.h"
#include "base/dtype.h"
#include "base/map.h"
#include "base/tensor.h"
#include "cli/arguments.h"
#include "cli/output.h"
#include "tensorio/npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = " \t\r\n,[]";
static const char forms_hint[] = "\n  hint: a tensor is @x.npy, 2x2xf32=1,2,3,4 or 2x2xf32=@x.bin";

typedef struct {
  fr_bytes whole, rest;
  const char *path;
} open_file;

typedef struct {
  cli_request *request;
  cli_flag_id flag;
  const fr_module *module;
  size_t function;
  cli_tensors *tensors;
  fr_map files;      // by path
  const char *place; // the flag being read
} reader;

#define REFUSE(r, ...) fr_fail((r)->request->report, FR_INVALID, (r)->place, __VA_ARGS__)

// Where the next tensor goes, or NULL if there are too many.
static const fr_port_info *next_port(const reader *r) {
  size_t index = (size_t)r->tensors->count;
  return r->flag == CLI_INPUT ? fr_module_input(r->module, r->function, index)
                              : fr_module_result(r->module, r->function, index);
}

static void add_tensor(reader *r, fr_tensor tensor) {
  const fr_port_info *port = next_port(r);
  if (port && fr_is_integer(port->dtype) && fr_is_integer(tensor.dtype) &&
      fr_value_bits(port->dtype) == fr_value_bits(tensor.dtype))
    tensor.dtype = port->dtype;
  if (port && port->is_mutable) // files are mapped for reading only
    tensor.data = fr_duplicate(r->request->arena, tensor.data, tensor.bytes, 1);
  FR_PUSH(r->request->arena, r->tensors, tensor);
}

// "@path" starts a file afresh; "+path" and "*path" go on from the last read.
static fr_status find_file(reader *r, const char *reference, open_file **found) {
  fr_arena *arena = r->request->arena;
  const char *path = cli_resolve(r->request, reference + 1);
  open_file *file = *found = fr_map_get_name(&r->files, path);
  if (!file) {
    file = *found = FR_NEW(arena, open_file, 1);
    FR_TRY(fr_map_file(arena, path, &file->whole, r->request->report));
    file->rest = file->whole;
    file->path = path;
    fr_map_put_name(arena, &r->files, path, file);
  }
  if (*reference == '@') file->rest = file->whole;
  return FR_OK;
}

static fr_status read_arrays(reader *r, const char *reference) {
  open_file *file;
  FR_TRY(find_file(r, reference, &file));
  bool all = *reference == '*';
  if (!all && file->rest.size == 0)
    return fr_fail(r->request->report, FR_INVALID, file->path, "%s",
                   file->whole.size ? "the file has no more arrays" : "the file is empty");
  for (bool wanted = true; wanted && file->rest.size; wanted = all) {
    fr_tensor tensor;
    FR_TRY(fr_npy_read(r->request->arena, &file->rest, file->path, &tensor, r->request->report));
    const fr_port_info *port = next_port(r); // a type that .npy cannot name comes as its bytes
    if (port && tensor.dtype == FR_U8 && fr_dtype_size(port->dtype) == 1 &&
        fr_compute_dtype(port->dtype) != port->dtype)
      tensor.dtype = port->dtype;
    add_tensor(r, tensor);
  }
  return FR_OK;
}

static fr_status read_raw_bytes(reader *r, const char *reference, fr_tensor *tensor) {
  open_file *file;
  FR_TRY(find_file(r, reference, &file));
  const char *extension = strrchr(reference, '.');
  if (extension && strcmp(extension, ".npy") == 0)
    return REFUSE(r, "a .npy file has its own shape and type\n  hint: write only %s", reference);
  int bits = fr_value_bits(tensor->dtype);
  size_t bytes = bits < 8 ? fr_packed_size(tensor->bytes, bits) : tensor->bytes;
  if (file->rest.size < bytes)
    return fr_fail(r->request->report, FR_INVALID, file->path,
                   "the file is cut short: %zu bytes cannot hold %s", file->rest.size,
                   fr_spell_tensor_type(tensor).text);
  tensor->data = bits < 8 ? fr_spread_bits(r->request->arena, file->rest.data, tensor->bytes, bits)
                          : (void *)file->rest.data;
  file->rest = (fr_bytes){file->rest.data + bytes, file->rest.size - bytes};
  return FR_OK;
}

// A type such as "i8" has no sign of its own, and takes -128 to 255.
static bool parse_integer(const char *word, fr_dtype dtype, int64_t *value) {
  if (dtype == FR_BOOL && (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)) {
    *value = *word == 't';
    return true;
  }
  char *end;
  errno = 0;
  *value = *word == '-' ? strtoll(word, &end, 10) : (int64_t)strtoull(word, &end, 10);
  if (errno || *end || end == word) return false;
  if (*word == '-') return *value >= fr_dtype_min(dtype);
  return (uint64_t)*value <= (dtype == FR_BOOL ? 1 : UINT64_MAX >> (64 - fr_value_bits(dtype)));
}

static bool parse_element(const char *word, fr_tensor *tensor, size_t index) {
  if (fr_is_float(tensor->dtype)) {
    char *end;
    fr_store_float(tensor->dtype, tensor->data, index, strtod(word, &end));
    return end != word && !*end;
  }
  int64_t value;
  if (!parse_integer(word, tensor->dtype, &value)) return false;
  fr_store_integer(tensor->dtype, tensor->data, index, value);
  return true;
}

static fr_status read_values(reader *r, const char *text, fr_tensor *tensor) {
  fr_arena *arena = r->request->arena;
  size_t width = fr_dtype_size(tensor->dtype), count = tensor->bytes / width, given = 0;
  char *data = tensor->data = FR_NEW(arena, char, tensor->bytes + width);
  for (char *rest = fr_copy_string(arena, text, strlen(text)); rest;) {
    const char *word = strsep(&rest, separators);
    if (!*word) continue;
    if (given <= count && !parse_element(word, tensor, given))
      return REFUSE(r, "'%.40s' is not a value of type %s", word, fr_dtype_name(tensor->dtype));
    given++;
  }
  if (given > 1 && given != count)
    return REFUSE(r, "%s has %zu elements, but %zu values are given",
                  fr_spell_tensor_type(tensor).text, count, given);
  for (size_t i = 1; given == 1 && i < count; i++) memcpy(data + i * width, data, width);
  return FR_OK;
}

// Takes Ferrule's names, and MLIR's "i1", "si8" and "ui8".
static fr_dtype dtype_called(fr_arena *arena, const char *name) {
  if (strcmp(name, "i1") == 0) return FR_BOOL;
  if (strncmp(name, "si", 2) == 0) name++;
  if (strncmp(name, "ui", 2) == 0) name = fr_format(arena, "u%s", name + 2);
  return fr_dtype_named(name, strlen(name));
}

static fr_status read_type(reader *r, char *text, fr_tensor *tensor) {
  fr_arena *arena = r->request->arena;
  FR_VEC(int64_t) shape = {0};
  while (isdigit((unsigned char)*text)) {
    FR_PUSH(arena, &shape, strtoll(text, &text, 10));
    if (*text++ != 'x') return REFUSE(r, "this is not a shape and a type%s", forms_hint);
  }
  *tensor =
      (fr_tensor){.dtype = dtype_called(arena, text), .rank = shape.count, .shape = shape.items};
  if (!tensor->dtype && strncmp(text, "cf", 2) == 0)
    return fr_fail(r->request->report, FR_UNSUPPORTED, r->place,
                   "the element type %.40s is not supported", text);
  if (!tensor->dtype) return REFUSE(r, "'%.40s' is not an element type%s", text, forms_hint);
  if (!fr_tensor_needs(tensor, &tensor->bytes)) return REFUSE(r, "no memory holds such a shape");
  return FR_OK;
}

static bool is_bare_scalar(const char *text) {
  char *end;
  (void)strtod(text, &end);
  bool number = end != text && !*end && !strchr(text, 'x'); // "0xf32" is an empty tensor
  return number || strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
}

static fr_status read_tensor(reader *r, const char *text) {
  if (*text == '@' || *text == '+' || *text == '*') return read_arrays(r, text);
  if (*text == '&')
    return fr_fail(r->request->report, FR_UNSUPPORTED, r->place,
                   "storage for a result cannot be given as an input");
  fr_tensor tensor = {.rank = 0};
  if (is_bare_scalar(text)) {
    const fr_port_info *port = next_port(r);
    tensor.dtype = port ? port->dtype : FR_F64;
    tensor.bytes = fr_dtype_size(tensor.dtype);
    FR_TRY(read_values(r, text, &tensor));
  } else if (r->flag == CLI_INPUT || strcmp(text, "(ignored)") != 0) {
    size_t length = strcspn(text, "=");
    const char *values = text[length] ? text + length + 1 : "";
    FR_TRY(read_type(r, fr_copy_string(r->request->arena, text, length), &tensor));
    bool in_file = *values == '@' || *values == '+';
    FR_TRY(in_file ? read_raw_bytes(r, values, &tensor) : read_values(r, values, &tensor));
  }
  add_tensor(r, tensor);
  return FR_OK;
}

fr_status cli_read_tensors(cli_request *request, cli_flag_id flag, const fr_module *module,
                           size_t function, cli_tensors *tensors) {
  reader r = {request, flag, module, function, tensors, {0}, NULL};
  FR_EACH (text, &request->values[flag]) {
    r.place = fr_format(request->arena, "--%s=%s", cli_flags[flag].name,
                        cli_plain(request->arena, *text, 40));
    FR_TRY(read_tensor(&r, *text));
  }
  return FR_OK;
}
