// activations.h: the activations that an op's attributes may name.
#ifndef FR_IMPORT_ONNX_ACTIVATIONS_H
#define FR_IMPORT_ONNX_ACTIVATIONS_H

#include "graph/builder.h"

typedef struct {
  int kind;
  int parameter_count;
  double alpha, beta;
} fr_onnx_activation;

// With its default parameters. Case does not matter.
fr_onnx_activation fr_onnx_activation_named(fr_builder *b, const char *name);
fr_value fr_onnx_activate(fr_builder *b, const fr_onnx_activation *f, fr_value x);

#endif
