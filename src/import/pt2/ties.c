// ties.c: tied weights show as one window onto one storage. Meta tensors have no storage, but the
// export uses one name of each group for all: so a module whose own weight is never used, and which
// uses another of the same kind instead, has them tied.
#include "import/pt2/weights.h"

#include <string.h>

typedef struct {
  fr_arena *arena;
  const fr_pt2_archive *archive;
  fr_map ties;
  fr_map pairs;   // that are in `ties`
  fr_map weights; // from a placeholder to its weight's name
  fr_map used;    // the weights that any node reads
} finder;

static const fr_pt2_tensor *tensor_called(const finder *f, const char *name) {
  const fr_pt2_tensor *tensor = fr_map_get_name(&f->archive->tensors, name);
  return tensor && !tensor->refusal ? tensor : NULL;
}

static void tie(finder *f, const char *name, const char *alias) {
  const char *pair = fr_format(f->arena, "%s\n%s", name, alias);
  if (strcmp(name, alias) == 0 || fr_map_get_name(&f->pairs, pair)) return;
  fr_map_put_name(f->arena, &f->pairs, pair, pair);
  const char *known = fr_map_get_name(&f->ties, name);
  fr_map_put_name(f->arena, &f->ties, name,
                  fr_format(f->arena, "%s%s\n", known ? known : "", alias));
}

static const char *window_of(const finder *f, const fr_pt2_tensor *tensor) {
  fr_text text = {.arena = f->arena};
  bool is_real = !fr_pt2_lacks_data(tensor);
  fr_print(&text, "%s %p %lld", tensor->type->name,
           is_real ? (const void *)tensor->storage.data : NULL, (long long)tensor->offset);
  FR_EACH (size, &tensor->sizes) fr_print(&text, " %lld", (long long)*size);
  FR_EACH (stride, &tensor->strides) fr_print(&text, " %lld", (long long)*stride);
  return fr_text_string(&text);
}

typedef FR_VEC(const char *) names;

static void tie_by_storage(finder *f, const char *name, fr_map *groups) {
  const fr_pt2_tensor *tensor = tensor_called(f, name);
  if (!tensor || !tensor->storage.size) return;
  const char *window = window_of(f, tensor);
  names *group = fr_map_get_name(groups, window);
  if (!group) fr_map_put_name(f->arena, groups, window, group = FR_NEW(f->arena, names, 1));
  FR_EACH (other, group) {
    tie(f, name, *other);
    tie(f, *other, name);
  }
  FR_PUSH(f->arena, group, name);
}

static void note_use(finder *f, const json_t *node, const char *name) {
  (void)node;
  fr_map_put_name(f->arena, &f->used, name, name);
}

static void tie_by_use(finder *f, const json_t *node, const char *name) {
  const char *dot = strrchr(name, '.'), *path = fr_pt2_module_path(f->arena, node);
  const char *own = fr_format(f->arena, "%s%s%s", path, *path ? "." : "", dot ? dot + 1 : name);
  const fr_pt2_tensor *used = tensor_called(f, name), *unused = tensor_called(f, own);
  if (used && unused && fr_pt2_lacks_data(used) && !fr_map_get_name(&f->used, own) &&
      strcmp(window_of(f, used), window_of(f, unused)) == 0)
    tie(f, name, own);
}

static void visit_uses(finder *f, void (*visit)(finder *, const json_t *node, const char *name)) {
  const json_t *nodes = fr_json_at(f->archive->program, "graph_module.graph.nodes");
  for (size_t n = 0; n < json_array_size(nodes); n++) {
    const json_t *node = json_array_get(nodes, n), *inputs = json_object_get(node, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++) {
      const json_t *argument = json_object_get(json_array_get(inputs, i), "arg");
      const json_t *list = json_object_get(argument, "as_tensors");
      for (size_t k = 0; k < (list ? json_array_size(list) : 1); k++) {
        const json_t *tensor =
            list ? json_array_get(list, k) : json_object_get(argument, "as_tensor");
        const char *name = fr_map_get_name(&f->weights, fr_json_text(tensor, "name"));
        if (name) visit(f, node, name);
      }
    }
  }
}

fr_map fr_find_pt2_ties(const fr_pt2_importer *importer, const fr_pt2_archive *archive) {
  finder f = {importer->b->arena, .archive = archive};
  const fr_outside_weights *outside = importer->outside;
  bool goes_by_name = outside && (outside->parameters || outside->stay_outside);
  const json_t *specs = fr_json_at(archive->program, "graph_module.signature.input_specs");
  fr_map groups = {0};
  for (size_t i = 0; i < json_array_size(specs); i++) {
    const json_t *spec = json_array_get(specs, i);
    const char *name = fr_pt2_weight_name(spec), *label = fr_json_text(spec, "parameter.arg.name");
    const fr_pt2_tensor *tensor = tensor_called(&f, name);
    if (goes_by_name) tie_by_storage(&f, name, &groups);
    if (*label && tensor && fr_pt2_lacks_data(tensor))
      fr_map_put_name(f.arena, &f.weights, label, name);
  }
  if (f.weights.count == 0) return f.ties;
  visit_uses(&f, note_use);
  visit_uses(&f, tie_by_use);
  return f.ties;
}
