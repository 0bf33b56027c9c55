// table.c: finds the row for an op, or says why there is none.
#include "import/onnx/table.h"

#include "formats/onnx.h"

#include <inttypes.h>
#include <string.h>

static const fr_row *const families[] = {
    fr_onnx_elementwise,    fr_onnx_shapes,        fr_onnx_indexing,   fr_onnx_reductions,
    fr_onnx_norms,          fr_onnx_linear,        fr_onnx_windows,    fr_onnx_control,
    fr_onnx_sequences,      fr_onnx_resample,      fr_onnx_quantize,   fr_onnx_attention,
    fr_onnx_recurrent,      fr_onnx_signal,        fr_onnx_detection,  fr_onnx_packing,
    fr_onnx_ngrams,         fr_onnx_casts,         fr_onnx_random,     fr_onnx_blocks,
    fr_microsoft_attention, fr_microsoft_decoders, fr_microsoft_fused, fr_microsoft_norms,
    fr_microsoft_quantized,
};

static const char *hint_for(const fr_call *call, const fr_row *oldest) {
  const char *op = call->source->op;
  if (oldest)
    return fr_format(call->b->arena,
                     "it is supported from opset %d on, and the model uses opset %d", oldest->since,
                     call->version);
  if (strchr(op, '.')) return "export the model with standard ONNX operators only";
  return "docs/operators.md lists the operators, and shows how to add one";
}

static const fr_row *find_row(const char *name, int version, const fr_row **oldest) {
  const fr_row *best = NULL;
  for (size_t i = 0; i < FR_COUNT(families); i++) {
    for (const fr_row *row = families[i]; row->name; row++) {
      if (strcmp(row->name, name) != 0) continue;
      if (!*oldest || row->since < (*oldest)->since) *oldest = row;
      if (row->since <= version && (!best || row->since > best->since)) best = row;
    }
  }
  return best;
}

// The name in the standard domain of an op that ONNX Runtime had first, or NULL.
static const char *adopted_name(const char *name) {
  static const char adopted[] = "CausalConvWithState|DequantizeLinear|GatherND|GridSample|"
                                "LinearAttention|QuantizeLinear|Trilu";
  if (strncmp(name, FR_MICROSOFT, strlen(FR_MICROSOFT)) != 0) return NULL;
  name += strlen(FR_MICROSOFT);
  return fr_find_choice(name, adopted) >= 0 ? name : NULL;
}

void fr_lower_onnx_call(fr_call *call, fr_problems *problems) {
  const char *name = call->source->op;
  if (adopted_name(name)) {
    name = adopted_name(name);
    call->version = FR_NEWEST_OPSET;
  }
  const fr_row *oldest = NULL, *row = find_row(name, call->version, &oldest);
  if (!row && call->may_be_microsoft)
    row = find_row(fr_format(call->b->arena, FR_MICROSOFT "%s", name), 1, &oldest);
  fr_lower_call(call, row, row ? NULL : hint_for(call, oldest), problems);
}

fr_dtype fr_get_onnx_dtype(const fr_call *call, const char *name, fr_dtype fallback) {
  int64_t number = fr_has(call, name) ? fr_get_integer(call, name) : 0;
  fr_dtype dtype = number ? fr_onnx_dtype(number) : fallback;
  if (dtype) return dtype;
  if (fr_onnx_type_name(number))
    fr_reject(call->b, FR_UNSUPPORTED, "the type %s is not supported", fr_onnx_type_name(number));
  fr_reject(call->b, FR_INVALID, "'%s' is %" PRId64 ", which is no type", name, number);
  return FR_F32;
}
