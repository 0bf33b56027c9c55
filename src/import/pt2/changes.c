// changes.c: state is a whole storage, so buffers that are views of each other stay so.
#include "import/pt2/changes.h"

#include "import/aten/tensor.h"
#include "import/pt2/weights.h"

#include <string.h>

typedef struct fr_pt2_watch {
  const char *name;
  const char *key;    // of a weight's storage
  fr_value parameter; // of a user's input, or of a weight that is state already
  int writes;         // to the storage, before the walk
} watch;

static const json_t *specs_of(const fr_pt2_changes *changes, const char *which) {
  return json_object_get(fr_json_at(changes->archive->program, "graph_module.signature"), which);
}

static void file_failure(fr_pt2_importer *importer, const char *name) {
  fr_builder *b = importer->b;
  if (b->status != FR_OK && *b->message)
    fr_pt2_complain(importer, b->status, NULL, "changing '%s': %s", name, b->message);
  fr_builder_clear(b);
}

// Buffers of different programs may have one name.
static const fr_state *state_for(fr_builder *b, fr_pt2_changes *changes, const watch *w,
                                 const json_t *spec, fr_value first) {
  const char *key = fr_format(b->arena, "%s %s", fr_dtype_name(first->dtype), w->key),
             *name = w->name;
  const fr_state *state = fr_map_get_name(&changes->states, key);
  if (state) return state;
  while (fr_map_get_name(&changes->state_names, name))
    name = fr_format(b->arena, "%s.%s", changes->archive->name, name);
  state = fr_new_state(b, name, first);
  fr_map_put_name(b->arena, &changes->states, key, state);
  fr_map_put_name(b->arena, &changes->state_names, name, state);
  if (state && fr_needs_start_function(first))
    FR_PUSH(b->arena, &changes->late_states, (fr_pt2_late_state){state, changes->archive, spec});
  return state;
}

// Counting it as a write makes the tensor forget the constant that it has read.
static fr_aten_storage *turn_into_state(fr_builder *b, const fr_state *state,
                                        fr_aten_storage *storage) {
  storage->elements = fr_read_state(b, state);
  storage->writes++;
  return storage;
}

void fr_watch_pt2_inputs(fr_pt2_importer *importer, fr_pt2_changes *changes,
                         const fr_aten_value *inputs) {
  fr_builder *b = importer->b;
  const json_t *specs = specs_of(changes, "input_specs");
  fr_map storages = {0};
  changes->inputs = inputs;
  changes->watches = FR_NEW(b->arena, watch, json_array_size(specs));
  for (size_t i = 0; i < json_array_size(specs); i++) {
    if (inputs[i].kind != FR_ATEN_TENSOR) continue;
    const json_t *spec = json_array_get(specs, i), *argument = fr_json_at(spec, "user_input.arg");
    fr_aten_tensor *tensor = inputs[i].tensor;
    watch *w = &changes->watches[i];
    w->name = argument ? fr_pt2_name_in(argument) : fr_pt2_weight_name(spec);
    if (!argument) w->key = fr_pt2_storage_key(importer, changes->archive, w->name);
    if (w->key && fr_map_get_name(&changes->changed, w->key)) {
      fr_aten_storage *shared = fr_map_get_name(&storages, w->key);
      if (!shared || shared->elements->dtype != tensor->storage->elements->dtype)
        shared = turn_into_state(b, state_for(b, changes, w, spec, tensor->storage->elements),
                                 tensor->storage);
      fr_map_put_name(b->arena, &storages, w->key, tensor->storage = shared);
      for (int k = 0; k < 2 && tensor->parts[k]; k++) tensor->parts[k]->storage = shared;
    }
    fr_value source = tensor->storage->elements;
    while (source->op == FR_VIEW) source = source->in[0];
    w->parameter = source->op == FR_PARAMETER ? source : NULL;
    w->writes = tensor->storage->writes;
    file_failure(importer, w->name);
  }
}

// A functional graph gives the new value of what it changes as one more output. All are read before
// any is written, since one may be another's old value.
static void write_outputs(fr_pt2_importer *importer, const fr_pt2_changes *changes,
                          fr_aten_value outputs) {
  static const char *const paths[] = {"buffer_mutation.buffer_name",
                                      "parameter_mutation.parameter_name",
                                      "user_input_mutation.user_input_name"};
  fr_builder *b = importer->b;
  size_t count = json_array_size(specs_of(changes, "input_specs"));
  fr_aten_value *values = FR_NEW(b->arena, fr_aten_value, count);
  for (int k = 0; k < outputs.count; k++) {
    const json_t *spec = json_array_get(specs_of(changes, "output_specs"), (size_t)k);
    for (size_t p = 0; p < FR_COUNT(paths) && outputs.items[k].kind == FR_ATEN_TENSOR; p++) {
      const char *name = fr_json_text(spec, paths[p]);
      bool is_weight = p + 1 < FR_COUNT(paths);
      for (size_t i = 0; *name && i < count; i++) {
        const watch *w = &changes->watches[i];
        if (w->name && (w->key != NULL) == is_weight && strcmp(w->name, name) == 0)
          values[i] = fr_aten_clone(b, outputs.items[k].tensor);
      }
    }
  }
  for (size_t i = 0; i < count; i++) {
    if (!values[i].kind) continue;
    fr_aten_assign(b, changes->inputs[i], values[i]);
    file_failure(importer, changes->watches[i].name);
  }
}

bool fr_keep_pt2_changes(fr_pt2_importer *importer, fr_pt2_changes *changes,
                         fr_aten_value outputs) {
  fr_builder *b = importer->b;
  write_outputs(importer, changes, outputs);
  bool is_settled = true;
  for (size_t i = 0; i < json_array_size(specs_of(changes, "input_specs")); i++) {
    const watch *w = &changes->watches[i];
    const fr_aten_storage *storage = w->name ? changes->inputs[i].tensor->storage : NULL;
    if (!storage || storage->writes == w->writes) continue;
    if (w->parameter && w->key) {
      fr_write_parameter(b, w->parameter, fr_reshape(b, storage->elements, &w->parameter->shape));
    } else if (w->parameter) {
      fr_aten_write_back(b, w->parameter, changes->inputs[i]);
    } else if (w->key && !fr_map_get_name(&changes->changed, w->key)) {
      fr_map_put_name(b->arena, &changes->changed, w->key, w->key);
      is_settled = false;
    }
    file_failure(importer, w->name);
  }
  return is_settled;
}

void fr_write_pt2_late_states(fr_pt2_importer *importer, const fr_pt2_changes *changes) {
  fr_builder *b = importer->b;
  const fr_pt2_archive *archive = NULL;
  fr_map ties = {0};
  FR_EACH (late, &changes->late_states) {
    if (late->archive != archive) ties = fr_find_pt2_ties(importer, archive = late->archive);
    fr_aten_value first = fr_make_pt2_weight(importer, archive, late->spec, &ties);
    if (first.kind == FR_ATEN_TENSOR)
      fr_write_state(b, late->state, first.tensor->storage->elements);
    file_failure(importer, late->state->name);
  }
}
