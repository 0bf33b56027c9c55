// order.h: puts the nodes of an ONNX graph in an order where each follows those that feed it.
// The format asks for that order, but tools that edit models do not always keep it.
#ifndef FR_IMPORT_ONNX_ORDER_H
#define FR_IMPORT_ONNX_ORDER_H

#include "formats/onnx.h"

// Returns the position of each node, in that order. A graph that is in order stays as it is. In a
// cycle, some node comes before one that feeds it.
const int *fr_order_onnx_nodes(fr_arena *arena, const fr_onnx_graph *graph);

#endif
