// dot.c: draws a program for Graphviz, with a box for each node and a frame for each region.
#include "graph/print.h"
#include "graph/syntax.h"
#include "graph/text.h"

enum { WIDEST_LINE = 60 };

typedef struct {
  fr_text text;
  const char **labels;
  int frames;
} drawing;

// Writes one line of a label. Names come from models, so nothing in them may mean anything.
static void print_line(drawing *d, const char *line) {
  int width = 0;
  for (; line[width] && width < WIDEST_LINE; width++) {
    char c = line[width];
    if (c == '"' || c == '\\')
      fr_print(&d->text, "\\%c", c);
    else if (c == '&')
      fr_print(&d->text, "&amp;");
    else
      fr_print(&d->text, "%c", c >= ' ' && c <= '~' ? c : '?');
  }
  fr_print(&d->text, "%s\\n", line[width] ? "..." : "");
}

static void draw_node(drawing *d, fr_value node) {
  fr_text title = {.arena = d->text.arena}, sources = title;
  if (d->labels[node->id]) fr_print(&title, "%%%s = ", d->labels[node->id]);
  fr_print(&title, "%s", fr_op_name(node->op));
  fr_print_attributes(&title, node, false);
  for (int i = 0; i < node->origin.count; i++)
    fr_print(&sources, "%s%s", i ? ", " : "", node->origin.ops[i]->op);

  fr_print(&d->text, "n%d [label=\"", node->id);
  print_line(d, fr_text_string(&title));
  if (node->dtype) print_line(d, fr_type_text(d->text.arena, node->dtype, &node->shape));
  if (sources.length) print_line(d, fr_text_string(&sources));
  fr_print(&d->text, "\"];\n");
  for (int i = 0; i < node->input_count; i++)
    fr_print(&d->text, "n%d -> n%d;\n", node->in[i]->id, node->id);
}

// Returns the number of the frame, whose results go to the box "r" with that number.
static int draw_region(drawing *d, const fr_region *region, const char *title) {
  int frame = d->frames++;
  fr_print(&d->text, "subgraph cluster%d {\nlabel=\"", frame);
  print_line(d, title);
  fr_print(&d->text, "\";\nr%d [label=\"return\", shape=ellipse];\n", frame);
  FR_EACH (item, &region->nodes) {
    fr_value node = *item;
    draw_node(d, node);
    for (int i = 0; i < 2 && node->is.regions[i]; i++) {
      int inner = draw_region(d, node->is.regions[i], i ? "else" : fr_op_name(node->op));
      fr_print(&d->text, "r%d -> n%d [style=dashed];\n", inner, node->id);
    }
  }
  FR_EACH (result, &region->results) fr_print(&d->text, "n%d -> r%d;\n", (*result)->id, frame);
  fr_print(&d->text, "}\n");
  return frame;
}

const char *fr_program_dot(const fr_program *program) {
  drawing d = {.text.arena = program->arena};
  d.labels = FR_NEW(program->arena, const char *, program->node_count);
  fr_print(&d.text, "digraph program {\nnode [shape=box];\n");
  FR_EACH (function, &program->functions) {
    fr_label_nodes(program, function, d.labels);
    draw_region(&d, function->body, function->name);
  }
  fr_print(&d.text, "}\n");
  return fr_text_string(&d.text);
}
