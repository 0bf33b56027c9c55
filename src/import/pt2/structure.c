// structure.c: rewrites PyTorch's "tree specs". Their leaves are, in order, the user's part of the
// graph's signature, in which some are ports and the rest are constants.
#include "import/pt2/structure.h"

#include "base/text.h"
#include "import/pt2/walk.h"

#include <string.h>

typedef struct {
  fr_text text;
  const json_t *module;
  FR_VEC(const char *) leaves; // as they are to be written
  int leaves_used;
} writer;

// The archive holds JSON inside of JSON strings. Gives NULL for a string that is none.
static const json_t *unpack(fr_arena *arena, const json_t *json) {
  if (!json_is_string(json)) return json;
  fr_bytes text = {(const unsigned char *)json_string_value(json), json_string_length(json)};
  return fr_parse_json(arena, text, NULL);
}

static const char *spell(fr_arena *arena, const json_t *json) {
  size_t flags = JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII;
  size_t length = json_dumpb(json, NULL, 0, flags);
  char *text = FR_NEW(arena, char, length + 1);
  return length && json_dumpb(json, text, length, flags) ? text : "null";
}

// ---- Leaves

static const char *constant_leaf(fr_arena *arena, const json_t *choice) {
  const json_t *value = json_object_iter_value(json_object_iter((json_t *)choice));
  return fr_format(arena, "{\"constant\":%s}",
                   fr_json_at(choice, "as_none") ? "null" : spell(arena, value));
}

static void list_leaves(writer *w, bool of_inputs) {
  fr_arena *arena = w->text.arena;
  const json_t *specs =
      fr_json_at(w->module, of_inputs ? "signature.input_specs" : "signature.output_specs");
  int port = 0;
  for (size_t i = 0; i < json_array_size(specs); i++) {
    const json_t *spec = json_array_get(specs, i);
    const json_t *value = fr_json_at(spec, of_inputs ? "user_input.arg" : "user_output.arg");
    if (!value) value = fr_json_at(spec, "constant_input.value");
    if (!value) continue;
    bool is_port = of_inputs ? *fr_pt2_name_in(value) != '\0' : !fr_json_at(value, "as_none");
    const char *leaf;
    if (!is_port)
      leaf = constant_leaf(arena, value);
    else if (fr_json_at(value, "as_tensor"))
      leaf = fr_format(arena, "{\"tensor\":%d}", port++);
    else
      leaf = fr_format(arena, "{\"number\":%d}", port++);
    FR_PUSH(arena, &w->leaves, leaf);
  }
}

// ---- Containers

static const char *kind_of(const char *type) {
  static const struct {
    const char *type, *kind;
  } kinds[] = {{"builtins.tuple", "tuple"},        {"collections.namedtuple", "tuple"},
               {"builtins.list", "list"},          {"collections.deque", "list"},
               {"builtins.dict", "dict"},          {"collections.OrderedDict", "dict"},
               {"collections.defaultdict", "dict"}};
  for (size_t i = 0; i < FR_COUNT(kinds); i++)
    if (strcmp(type, kinds[i].type) == 0) return kinds[i].kind;
  return "object";
}

static bool are_keys(const json_t *keys, size_t count) {
  for (size_t i = 0; i < json_array_size(keys); i++)
    if (!json_is_string(json_array_get(keys, i)) && !json_is_integer(json_array_get(keys, i)))
      return false;
  return json_is_array(keys) && json_array_size(keys) == count;
}

// Each class has its own "context". These are the places where the usual ones keep their keys.
static const json_t *keys_of(fr_arena *arena, const json_t *module, const json_t *spec) {
  size_t count = json_array_size(fr_json_at(spec, "children_spec"));
  const json_t *context = unpack(arena, fr_json_at(spec, "context"));
  const json_t *named_tuple = json_object_get(fr_json_at(module, "treespec_namedtuple_fields"),
                                              fr_json_text(spec, "context"));
  const json_t *places[] = {context, json_array_get(context, 0),
                            fr_json_at(context, "dict_context"),
                            fr_json_at(named_tuple, "field_names")};
  for (size_t i = 0; i < FR_COUNT(places); i++)
    if (are_keys(places[i], count)) return places[i];
  return NULL;
}

static void write_tree(writer *w, const json_t *spec) {
  const char *type = fr_json_text(spec, "type");
  if (!*type) {
    if (w->leaves_used < w->leaves.count) fr_print(&w->text, "%s", w->leaves.items[w->leaves_used]);
    w->leaves_used++;
    return;
  }
  const json_t *children = fr_json_at(spec, "children_spec");
  const json_t *keys = keys_of(w->text.arena, w->module, spec);
  fr_print(&w->text, "{\"%s\":[", kind_of(type));
  for (size_t i = 0; i < json_array_size(children); i++) {
    if (i) fr_print(&w->text, ",");
    write_tree(w, json_array_get(children, i));
  }
  fr_print(&w->text, "]");
  if (keys) fr_print(&w->text, ",\"keys\":%s", spell(w->text.arena, keys));
  fr_print(&w->text, "}");
}

static const json_t *call_of(const json_t *module) {
  return fr_json_at(json_array_get(fr_json_at(module, "module_call_graph"), 0), "signature");
}

// The file has it as [version, tree].
static const json_t *tree_called(fr_arena *arena, const json_t *call, const char *name) {
  return json_array_get(unpack(arena, fr_json_at(call, name)), 1);
}

// The pair (args, kwargs).
static const json_t *input_trees(fr_arena *arena, const json_t *call) {
  return fr_json_at(tree_called(arena, call, "in_spec"), "children_spec");
}

const char *fr_pt2_structure(fr_arena *arena, const json_t *program) {
  writer w = {{.arena = arena}, .module = fr_json_at(program, "graph_module")};
  const json_t *call = call_of(w.module), *inputs = input_trees(arena, call);
  const json_t *results = tree_called(arena, call, "out_spec");
  if (json_array_size(inputs) != 2 || !results) return NULL;

  list_leaves(&w, true);
  fr_print(&w.text,
           "{\"names\":%s,\"arguments\":", spell(arena, fr_json_at(call, "forward_arg_names")));
  write_tree(&w, json_array_get(inputs, 0));
  fr_print(&w.text, ",\"keywords\":");
  write_tree(&w, json_array_get(inputs, 1));
  if (w.leaves_used != w.leaves.count) return NULL;
  list_leaves(&w, false);
  fr_print(&w.text, ",\"results\":");
  write_tree(&w, results);
  fr_print(&w.text, "}");
  return w.leaves_used == w.leaves.count ? fr_text_string(&w.text) : NULL;
}

// ---- Paths to the inputs

struct fr_pt2_paths {
  fr_arena *arena;
  const json_t *module;
  FR_VEC(int) positions; // of the leaves
  fr_map leaves;         // by their paths, with a new line before each step
};

// A child is reached by its key if it has one, and otherwise by its index.
static void add_paths(fr_pt2_paths *paths, const json_t *spec, const json_t *keys, const char *path,
                      int *leaf) {
  fr_arena *arena = paths->arena;
  if (!*fr_json_text(spec, "type") && *leaf < paths->positions.count)
    fr_map_put_name(arena, &paths->leaves, path, &paths->positions.items[(*leaf)++]);
  if (!keys) keys = keys_of(arena, paths->module, spec);
  const json_t *children = fr_json_at(spec, "children_spec");
  for (size_t i = 0; i < json_array_size(children); i++) {
    const json_t *key = json_array_get(keys, i);
    const char *step = json_is_string(key) ? json_string_value(key)
                       : key               ? spell(arena, key)
                                           : fr_format(arena, "%zu", i);
    add_paths(paths, json_array_get(children, i), NULL, fr_format(arena, "%s\n%s", path, step),
              leaf);
  }
}

const fr_pt2_paths *fr_pt2_input_paths(fr_arena *arena, const json_t *program) {
  fr_pt2_paths *paths = FR_NEW(arena, fr_pt2_paths, 1);
  *paths = (fr_pt2_paths){arena, .module = fr_json_at(program, "graph_module")};
  const json_t *specs = fr_json_at(paths->module, "signature.input_specs");
  for (size_t i = 0; i < json_array_size(specs); i++) {
    const json_t *spec = json_array_get(specs, i);
    if (fr_json_at(spec, "user_input") || fr_json_at(spec, "constant_input"))
      FR_PUSH(arena, &paths->positions, (int)i);
  }
  // A strict export counts the leaves instead.
  for (int i = 0; i < paths->positions.count; i++)
    fr_map_put_name(arena, &paths->leaves, fr_format(arena, "\nflat_args\n%d", i),
                    &paths->positions.items[i]);
  const json_t *call = call_of(paths->module), *trees = input_trees(arena, call);
  int leaf = 0;
  add_paths(paths, json_array_get(trees, 0), fr_json_at(call, "forward_arg_names"), "", &leaf);
  add_paths(paths, json_array_get(trees, 1), NULL, "", &leaf);
  return paths;
}

// The archive calls rest[0] of *rest "rest_0", and options["key"] of **options "key".
int fr_pt2_input_at(const fr_pt2_paths *paths, const char *const *steps, int count) {
  if (count == 0) return -1;
  fr_text after_first = {.arena = paths->arena};
  for (int i = 1; i < count; i++) fr_print(&after_first, "\n%s", steps[i]);
  const char *tail = fr_text_string(&after_first);
  const int *position =
      fr_map_get_name(&paths->leaves, fr_format(paths->arena, "\n%s%s", steps[0], tail));
  if (!position && count > 1)
    position =
        fr_map_get_name(&paths->leaves, fr_format(paths->arena, "\n%s_%s", steps[0], tail + 1));
  if (!position && count > 1) position = fr_map_get_name(&paths->leaves, tail);
  return position ? *position : -1;
}
