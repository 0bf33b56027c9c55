// random_inputs.c: shapes from the signature, elements from a seeded generator.
#include "cli/random_inputs.h"

#include "base/dtype.h"
#include "base/tensor.h"

#include <stdlib.h>
#include <string.h>

// The N of "NAME=N" if it is for this name, or -1.
static int64_t size_for(const char *pin, const char *name) {
  size_t length = strlen(name);
  if (length == 0 || strncmp(pin, name, length) != 0 || pin[length] != '=') return -1;
  char *end;
  int64_t size = strtoll(pin + length + 1, &end, 10);
  return *end || end == pin + length + 1 ? -1 : size;
}

static int64_t pinned_size(const cli_request *request, const char *name) {
  int64_t size = -1;
  FR_EACH (pin, &request->values[CLI_SIZE])
    if (size_for(*pin, name) >= 0) size = size_for(*pin, name);
  return size;
}

static bool is_used(const cli_call *call, const char *pin) {
  const fr_port_info *port;
  for (size_t i = 0; (port = fr_module_input(call->module, call->function, i)); i++)
    for (int axis = 0; axis < port->rank; axis++)
      if (size_for(pin, port->size_names[axis]) >= 0) return true;
  return false;
}

fr_status cli_check_sizes_are_used(const cli_call *call) {
  FR_EACH (pin, &call->request->values[CLI_SIZE])
    if (!is_used(call, *pin))
      return CLI_REFUSE(call->request,
                        "--size=%.80s sets no dynamic size of this module\n"
                        "  hint: %s inspect lists the inputs",
                        *pin, cli_name);
  return FR_OK;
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
