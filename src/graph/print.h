// print.h: one node as text, for the drawing.
#ifndef FR_GRAPH_PRINT_H
#define FR_GRAPH_PRINT_H

#include "graph/graph.h"

// Writes what follows the operands on the node's line, with a space in front.
void fr_print_attributes(fr_text *text, fr_value node, bool with_data);

#endif
