// random_inputs.c: shapes from the signature, elements from a seeded generator.
#include "cli/random_inputs.h"

#include "base/dtype.h"
#include "base/tensor.h"

#include <stdlib.h>
#include <string.h>

// The value that the last "--size=NAME=N" gives a name, or -1.
static int64_t pinned_size(const cli_request *request, const char *name) {
  int64_t size = -1;
  size_t length = strlen(name);
  FR_EACH (pin, &request->values[CLI_SIZE]) {
    if (strncmp(*pin, name, length) != 0 || (*pin)[length] != '=') continue;
    char *end;
    const char *digits = *pin + length + 1;
    size = strtoll(digits, &end, 10);
    if (*end || end == digits) size = -1;
  }
  return size;
}

static fr_status make_input(cli_call *call, const fr_port_info *port, unsigned short seed[3]) {
  cli_request *request = call->request;
  int64_t *shape = FR_COPY(request->arena, int64_t, port->shape, port->rank);
  for (int axis = 0; axis < port->rank; axis++) {
    const char *name = port->size_names[axis];
    if (shape[axis] < 0) shape[axis] = pinned_size(request, name);
    if (shape[axis] >= 0) continue;
    return CLI_REFUSE(request, "input %s is %s, so it needs a size\n  hint: give --input%s",
                      port->name, port->type,
                      *name ? fr_format(request->arena, ", or --size=%s=N", name) : "");
  }
  fr_tensor input = {.dtype = port->dtype, .rank = port->rank, .shape = shape};
  if (!fr_tensor_needs(&input, &input.bytes))
    return CLI_REFUSE(request, "no memory holds %s", fr_spell_tensor_type(&input).text);
  input.data = FR_NEW(request->arena, char, input.bytes);
  for (size_t i = 0, count = input.bytes / fr_dtype_size(input.dtype); i < count; i++) {
    if (fr_is_float(input.dtype))
      fr_store_float(input.dtype, input.data, i, 2 * erand48(seed) - 1);
    else
      fr_store_integer(input.dtype, input.data, i, erand48(seed) < 0.5);
  }
  FR_PUSH(request->arena, &call->inputs, input);
  return FR_OK;
}

fr_status cli_make_random_inputs(cli_call *call) {
  unsigned short seed[3] = {1, 2, 3};
  for (size_t i = 0; i < call->signature->input_count; i++)
    FR_TRY(make_input(call, fr_module_input(call->module, call->function, i), seed));
  return FR_OK;
}
