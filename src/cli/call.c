// call.c: sets up a call, and checks, writes or prints its results.
#include "cli/call.h"

#include "base/bits.h"
#include "base/dtype.h"
#include "base/file.h"
#include "cli/arguments.h"
#include "cli/compare.h"
#include "cli/device.h"
#include "cli/output.h"
#include "tensorio/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void cli_release_context(void *context) { fr_context_destroy(context); }

fr_status cli_create_context(cli_request *request, const fr_module *module, fr_context **context) {
  const char *threads = cli_value(request, CLI_THREADS);
  fr_context_options options = {sizeof options, .world = request->world, .rank = request->rank};
  if (request->ranks > 1 && !fr_module_describe(module)->is_shard)
    fr_remark(request->report, FR_WARNING, cli_name,
              "this is a whole model, so each of the %d ranks runs all of it\n"
              "  hint: a module is split when it is compiled, with --ranks",
              request->ranks);
  if (threads) options.threads = (int32_t)strtol(threads, NULL, 10);
  FR_TRY(cli_find_device(request, &options.device));
  FR_TRY(fr_context_create(module, &options, context, request->report));
  fr_arena_defer(request->arena, cli_release_context, *context);
  return FR_OK;
}

static fr_status check_one_per_result(const cli_call *call, cli_flag_id flag, int given) {
  size_t count = call->signature->result_count;
  if (!cli_value(call->request, flag) || (size_t)given == count) return FR_OK;
  return fr_fail(call->request->report, FR_INVALID, call->signature->name,
                 "has %zu result%s, but --%s gives %d\n  hint: skip a result with --%s=%s", count,
                 count == 1 ? "" : "s", cli_flags[flag].name, given, cli_flags[flag].name,
                 flag == CLI_OUTPUT ? "" : "'(ignored)'");
}

static fr_status check_outputs(const cli_call *call) {
  const cli_words *outputs = &call->request->values[CLI_OUTPUT];
  FR_EACH (output, outputs) {
    bool to_file = (**output == '@' || **output == '+') && (*output)[1];
    if (**output && strcmp(*output, "-") != 0 && !to_file)
      return CLI_REFUSE(call->request, "--output takes @FILE, +FILE, - or nothing, not '%.80s'",
                        *output);
  }
  return check_one_per_result(call, CLI_OUTPUT, outputs->count);
}

fr_status cli_call_reset(const cli_call *call) {
  const char *seed = cli_value(call->request, CLI_SEED);
  return fr_context_reset(call->context, seed ? strtoull(seed, NULL, 10) : 0,
                          call->request->report);
}

fr_status cli_call_prepare(cli_request *request, fr_context *context, cli_call *call) {
  const fr_module *module = fr_context_module(context);
  *call = (cli_call){.request = request, .module = module, .context = context};
  FR_TRY(fr_module_find_function(module, cli_value(request, CLI_FUNCTION), &call->function,
                                 request->report));
  FR_TRY(cli_call_reset(call));
  call->signature = fr_module_function(module, call->function);
  call->results = FR_NEW(request->arena, fr_tensor, call->signature->result_count);
  FR_TRY(cli_read_tensors(request, CLI_INPUT, module, call->function, &call->inputs));
  if (!cli_value(request, CLI_EXPECTED_OUTPUT)) return check_outputs(call);
  FR_TRY(cli_read_tensors(request, CLI_EXPECTED_OUTPUT, module, call->function, &call->expected));
  return check_one_per_result(call, CLI_EXPECTED_OUTPUT, call->expected.count);
}

fr_status cli_call_run(const cli_call *call) {
  return fr_call(call->context, call->function, call->inputs.items, (size_t)call->inputs.count,
                 call->results, call->signature->result_count, call->request->report);
}

static const char *result_name(const cli_call *call, size_t index) {
  const fr_port_info *port = fr_module_result(call->module, call->function, index);
  return cli_plain(call->request->arena, port->name, SIZE_MAX);
}

void cli_call_print_result(const cli_call *call, size_t index) {
  printf("result[%zu]: %s\n", index, result_name(call, index));
  cli_print_tensor(call->request->arena, &call->results[index]);
}

static void compare_results(const cli_call *call) {
  cli_request *request = call->request;
  for (int i = 0; i < call->expected.count; i++) {
    const fr_tensor *wanted = &call->expected.items[i];
    const char *difference =
        wanted->dtype ? cli_difference(request, &call->results[i], wanted) : NULL;
    if (!difference) continue;
    request->differs = true;
    fr_fail(request->report, FR_INVALID, call->signature->name, "result %d (%s) %s", i,
            result_name(call, (size_t)i), difference);
  }
}

// Appending too writes a whole new file, so that a failure leaves the old one as it was.
static fr_status write_result(const cli_request *request, const fr_tensor *result,
                              const char *output) {
  const char *path = cli_resolve(request, output + 1), *extension = strrchr(path, '.');
  fr_bytes before = {0}, header = {0};
  struct stat facts;
  if (*output == '+' && stat(path, &facts) == 0 && S_ISREG(facts.st_mode))
    FR_TRY(fr_map_file(request->arena, path, &before, request->report));
  if (extension && strcmp(extension, ".npy") == 0) header = fr_npy_header(request->arena, result);
  fr_bytes data = {result->data, result->bytes};
  int bits = fr_value_bits(result->dtype);
  if (!header.size && bits < 8)
    data = (fr_bytes){fr_pack_bits(request->arena, data.data, data.size, bits),
                      fr_packed_size(data.size, bits)};
  fr_bytes pieces[] = {before, header, data};
  return fr_write_file(path, pieces, FR_COUNT(pieces), request->report);
}

fr_status cli_call_deliver(const cli_call *call) {
  if (cli_value(call->request, CLI_EXPECTED_OUTPUT)) {
    compare_results(call);
    return FR_OK;
  }
  const cli_words *outputs = &call->request->values[CLI_OUTPUT];
  for (int i = 0; i < outputs->count; i++) {
    if (*outputs->items[i] == '-')
      cli_call_print_result(call, (size_t)i);
    else if (*outputs->items[i])
      FR_TRY(write_result(call->request, &call->results[i], outputs->items[i]));
  }
  return FR_OK;
}
