// text.h: checks a program, and writes and reads it as text (docs/ir.md describes the form).
#ifndef FR_GRAPH_TEXT_H
#define FR_GRAPH_TEXT_H

#include "base/file.h"
#include "graph/graph.h"

// Checks every rule that graph.h states. A broken rule is FR_INTERNAL, with a message that names
// the node as fr_program_text does.
fr_status fr_verify(const fr_program *program, fr_report *report);

// Without `with_data`, large constants are marked as elided, and the text cannot be parsed.
const char *fr_program_text(const fr_program *program, bool with_data);
// A drawing for Graphviz.
const char *fr_program_dot(const fr_program *program);

// Whether the bytes start as the text form does, in any version.
bool fr_is_ir_text(fr_bytes text);
// Adds the text's functions to `program`, node for node, and verifies them. `name` is the file's
// name in messages. Bad text is FR_INVALID, and a newer version of the form FR_UNSUPPORTED.
fr_status fr_parse_program(fr_program *program, fr_bytes text, const char *name, fr_report *report);

#endif
