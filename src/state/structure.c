// structure.c: prunes the trees that docs/module-format.md describes, and renumbers their leaves.
#include "state/structure.h"

#include <jansson.h>

typedef struct {
  const fr_pairs *pairs;
  bool of_inputs;
} pruner;

// A port's new number, or -1 if it has become state.
static int renumbered(const pruner *p, int port) {
  int number = port;
  FR_EACH (pair, p->pairs) {
    int gone = p->of_inputs ? pair->input : pair->result;
    if (gone == port) return -1;
    number -= gone < port;
  }
  return number;
}

static bool prune(const pruner *p, json_t *tree);

// `keys`, which may be NULL, names the children. Returns whether it took the last one away.
static bool prune_children(const pruner *p, json_t *children, json_t *keys) {
  size_t count = json_array_size(children);
  for (size_t i = count; i-- > 0;) {
    if (!prune(p, json_array_get(children, i))) continue;
    json_array_remove(children, i);
    json_array_remove(keys, i);
  }
  return count > 0 && json_array_size(children) == 0;
}

// Returns whether nothing is left of the tree.
static bool prune(const pruner *p, json_t *tree) {
  json_t *content = json_object_iter_value(json_object_iter(tree));
  if (!content || json_object_get(tree, "constant")) return false;
  if (json_is_array(content)) return prune_children(p, content, json_object_get(tree, "keys"));
  int number = renumbered(p, (int)json_integer_value(content));
  json_integer_set(content, number);
  return number < 0;
}

static void prune_results(const pruner *p, json_t *root) {
  json_t *results = json_object_get(root, "results"), *items = json_object_get(results, "tuple");
  size_t count = json_array_size(items);
  if (prune(p, results))
    json_object_set_new(root, "results", json_pack("{s[]}", "tuple"));
  else if (count > 1 && json_array_size(items) == 1 && !json_object_get(results, "keys"))
    json_object_set(root, "results", json_array_get(items, 0));
  prune_children(p, json_object_get(root, "outputs"), NULL);
}

static void release_json(void *json) { json_decref(json); }

const char *fr_structure_without(fr_arena *arena, const char *structure, const fr_pairs *pairs) {
  json_t *root = structure ? json_loads(structure, 0, NULL) : NULL;
  if (!root) return NULL;
  fr_arena_defer(arena, release_json, root);
  pruner inputs = {pairs, .of_inputs = true};
  prune_children(&inputs, json_object_get(json_object_get(root, "arguments"), "tuple"),
                 json_object_get(root, "names"));
  prune(&inputs, json_object_get(root, "keywords"));
  prune_results(&(pruner){.pairs = pairs}, root);
  size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII, length = json_dumpb(root, NULL, 0, flags);
  char *text = FR_NEW(arena, char, length + 1);
  return length && json_dumpb(root, text, length, flags) ? text : NULL;
}
