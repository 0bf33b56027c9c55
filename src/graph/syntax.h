// syntax.h: the spellings that the printer, the parser and the verifier's messages share.
#ifndef FR_GRAPH_SYNTAX_H
#define FR_GRAPH_SYNTAX_H

#include "graph/graph.h"

enum { FR_TEXT_VERSION = 1 };

extern const char *const fr_combine_names[FR_COMBINE_REPLACE + 1];
extern const char *const fr_start_names[FR_STARTS_AS_RANKS + 1];
extern const char *const fr_dot_names[FR_DOT_QUADS + 1];
extern const char *const fr_row_rule_names[FR_NAN_ROW_IS_ZERO + 1];

bool fr_is_word_character(char c);
bool fr_is_identifier(const char *text);
// Writes the text in double quotes, with everything but printable ASCII escaped.
void fr_print_quoted(fr_text *text, const char *string);

// The name of a result that the text gives none.
const char *fr_default_result_name(fr_arena *arena, int index);

// Sets labels[id] to what follows "%" for each node of the function that others can use: the name
// of a parameter if that is an identifier, else a number that counts from 0.
void fr_label_nodes(const fr_program *program, const fr_function *function, const char **labels);

// The fewest digits that read back as the same element of a float type. These two ignore the
// locale, and the second returns false unless all of `digits` is a number.
void fr_print_real(fr_text *text, fr_dtype dtype, double value);
bool fr_read_real(const char *digits, double *value);

#endif
