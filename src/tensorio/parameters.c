// parameters.c: the list of places, and the search through it.
#include "tensorio/parameters.h"

#include "base/dtype.h"
#include "base/map.h"
#include "base/report.h"
#include "base/tensor.h"
#include "tensorio/checkpoint.h"
#include "tensorio/fit.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const char *scope;
  fr_map tensors; // by name, if there is no provider
  fr_parameter_provider *provider;
  void *state;
} place;

struct fr_parameters {
  atomic_size_t shares;
  fr_arena arena; // holds the mappings
  FR_VEC(place) places;
};

fr_parameters *fr_parameters_create(void) {
  return fr_share_parameters(calloc(1, sizeof(fr_parameters)));
}

fr_parameters *fr_share_parameters(const fr_parameters *parameters) {
  fr_parameters *shared = (fr_parameters *)parameters;
  if (shared) shared->shares++;
  return shared;
}

void fr_parameters_destroy(fr_parameters *parameters) {
  if (!parameters || --parameters->shares > 0) return;
  fr_arena_free(&parameters->arena);
  free(parameters);
}

static void release_share(void *parameters) { fr_parameters_destroy(parameters); }

void fr_hold_parameters(fr_arena *arena, const fr_parameters *parameters) {
  fr_arena_defer(arena, release_share, fr_share_parameters(parameters));
}

// ---- Adding

// One of `path`, `tensor`, `provider` and `others` is set.
typedef struct {
  fr_parameters *list;
  fr_report *report;
  const char *scope;
  size_t scope_length;
  const char *path, *name;
  const fr_tensor *tensor;
  fr_parameter_provider *provider;
  void *state;
  const fr_parameters *others;
} addition;

static fr_stored_tensor stored_in_memory(fr_arena *arena, const char *name,
                                         const fr_tensor *tensor) {
  size_t needed = 0;
  bool is_valid = fr_dtype_name(tensor->dtype) && tensor->rank >= 0 &&
                  (tensor->shape || !tensor->rank) && fr_tensor_needs(tensor, &needed) &&
                  needed <= tensor->bytes && (tensor->data || !needed) && !tensor->device;
  for (size_t i = 0; i < FR_COUNT(tensor->reserved); i++) is_valid &= !tensor->reserved[i];
  fr_stored_tensor stored = {fr_format(arena, "%s", name), .file = "memory"};
  stored.type_name = is_valid ? fr_dtype_name(tensor->dtype) : "an invalid tensor";
  if (!is_valid) return stored;
  stored.dtype = tensor->dtype;
  stored.rank = tensor->rank;
  stored.shape = FR_COPY(arena, int64_t, tensor->shape, tensor->rank);
  stored.data = (fr_bytes){tensor->data, needed};
  return stored;
}

// Tensors that are added one after another share a place, so that a search stays short.
static fr_map *tensors_of_scope(fr_parameters *list, const char *scope) {
  place *last = list->places.count ? &list->places.items[list->places.count - 1] : NULL;
  if (!last || last->provider || last->state || strcmp(last->scope, scope) != 0)
    FR_PUSH(&list->arena, &list->places, (place){.scope = scope});
  return &list->places.items[list->places.count - 1].tensors;
}

static fr_status add(void *argument) {
  const addition *a = argument;
  fr_arena *arena = &a->list->arena;
  if (a->others) {
    fr_hold_parameters(arena, a->others);
    FR_EACH (other, &a->others->places) {
      place shared = *other;
      if (!shared.provider) shared.state = other; // so that nothing is added to it
      FR_PUSH(arena, &a->list->places, shared);
    }
    return FR_OK;
  }
  const char *scope = fr_copy_string(arena, a->scope, a->scope_length);
  if (a->provider) {
    FR_PUSH(arena, &a->list->places, (place){scope, .provider = a->provider, a->state});
    return FR_OK;
  }
  fr_stored_tensors tensors = {0};
  if (a->path) FR_TRY(fr_read_checkpoint(arena, a->path, &tensors, a->report));
  if (a->tensor) FR_PUSH(arena, &tensors, stored_in_memory(arena, a->name, a->tensor));
  if (a->tensor && !tensors.items[0].dtype)
    return fr_fail(a->report, FR_INVALID, "",
                   "parameter '%s' is not a tensor in the host's memory with a valid type, shape "
                   "and size",
                   a->name);
  fr_map *known = tensors_of_scope(a->list, scope);
  FR_EACH (tensor, &tensors)
    if (!fr_map_get_name(known, tensor->name)) fr_map_put_name(arena, known, tensor->name, tensor);
  return FR_OK;
}

static fr_status add_in_scope(addition a, const char *scope, bool is_complete,
                              const char *function) {
  if (!a.list || !is_complete)
    return fr_fail(a.report, FR_INVALID, "", "%s was given NULL", function);
  a.scope = scope;
  a.scope_length = scope ? strlen(scope) : 0;
  return fr_arena_run(&a.list->arena, add, &a, a.report);
}

fr_status fr_parameters_add_file(fr_parameters *parameters, const char *scope, const char *path,
                                 fr_report *report) {
  return add_in_scope((addition){parameters, report, .path = path}, scope, path, __func__);
}

fr_status fr_parameters_add_tensor(fr_parameters *parameters, const char *scope, const char *name,
                                   const fr_tensor *tensor, fr_report *report) {
  return add_in_scope((addition){parameters, report, .name = name, tensor}, scope, name && tensor,
                      __func__);
}

fr_status fr_parameters_add_provider(fr_parameters *parameters, const char *scope,
                                     fr_parameter_provider *provider, void *state,
                                     fr_report *report) {
  return add_in_scope((addition){parameters, report, .provider = provider, state}, scope, provider,
                      __func__);
}

fr_status fr_include_parameters(fr_parameters *parameters, const fr_parameters *others,
                                fr_report *report) {
  return add_in_scope((addition){parameters, report, .others = others}, NULL, others, __func__);
}

// A path that exists is whole, even with "=" in it.
const char *fr_path_in_parameter_flag(const char *flag) {
  const char *equals = access(flag, F_OK) == 0 ? NULL : strchr(flag, '=');
  return equals ? equals + 1 : flag;
}

fr_status fr_add_parameter_flag(fr_parameters *parameters, const char *flag, fr_report *report) {
  const char *path = fr_path_in_parameter_flag(flag);
  addition a = {parameters, report, flag, path == flag ? 0 : (size_t)(path - 1 - flag),
                .path = path};
  if (!*a.path)
    return fr_fail(report, FR_INVALID, "", "parameters '%s' are not of the form [SCOPE=]FILE",
                   flag);
  return fr_arena_run(&parameters->arena, add, &a, report);
}

// ---- Searching

static const fr_stored_tensor *ask(fr_arena *arena, const place *in, fr_parameter_info wanted,
                                   const char *name) {
  if (!in->provider) return fr_map_get_name(&in->tensors, name);
  fr_tensor tensor = {.dtype = wanted.dtype, .rank = wanted.rank, .shape = wanted.shape};
  wanted.name = name;
  if (!in->provider(in->state, &wanted, &tensor)) return NULL;
  fr_stored_tensor stored = stored_in_memory(arena, name, &tensor);
  return FR_COPY(arena, fr_stored_tensor, &stored, 1);
}

// To a name without a scope, the scope of a place may be the start of its module path. A place
// whose scope fits in neither way is the last resort of such a name.
static const fr_stored_tensor *look_up(fr_arena *arena, const fr_parameters *parameters,
                                       fr_parameter_info wanted) {
  const fr_stored_tensor *found = NULL;
  FR_EACH (in, &parameters->places) {
    size_t length = strlen(in->scope);
    if (!length || strcmp(in->scope, wanted.scope) == 0)
      found = ask(arena, in, wanted, wanted.name);
    else if (!*wanted.scope && strncmp(wanted.name, in->scope, length) == 0 &&
             wanted.name[length] == '.')
      found = ask(arena, in, wanted, wanted.name + length + 1);
    if (found) return found;
  }
  FR_EACH (in, &parameters->places)
    if (!found && !*wanted.scope && *in->scope) found = ask(arena, in, wanted, wanted.name);
  return found;
}

const fr_stored_tensor *fr_look_up_parameter(fr_arena *arena, const fr_parameters *parameters,
                                             const fr_wanted_tensor *wanted) {
  fr_parameter_info info = wanted->info;
  const fr_stored_tensor *found = look_up(arena, parameters, info);
  for (const char *rest = wanted->aliases, *end; !found && (end = strchr(rest, '\n'));
       rest = end + 1) {
    info.name = fr_copy_string(arena, rest, (size_t)(end - rest));
    found = look_up(arena, parameters, info);
  }
  return found;
}

// Says how the file that has a missing tensor should have been given, or nothing.
static const char *hint_for(fr_arena *arena, const fr_parameters *parameters,
                            const fr_parameter_info *wanted) {
  for (const char *key = wanted->name;; key++) {
    FR_EACH (in, &parameters->places) {
      const fr_stored_tensor *tensor = fr_map_get_name(&in->tensors, key);
      if (!tensor) continue;
      const char *scope =
          *wanted->scope || key == wanted->name
              ? wanted->scope
              : fr_copy_string(arena, wanted->name, (size_t)(key - 1 - wanted->name));
      return fr_format(arena, "\n  hint: '%s' is in %s, which needs the scope '%s', as in %s=FILE",
                       key, tensor->file, scope, scope);
    }
    key = *wanted->scope ? NULL : strchr(key, '.');
    if (!key) return "";
  }
}

fr_status fr_find_parameters(fr_arena *arena, const fr_parameters *parameters,
                             const fr_wanted_tensor *wanted, size_t count, const char *place_name,
                             const fr_stored_tensor ***found, fr_report *report) {
  *found = FR_NEW(arena, const fr_stored_tensor *, count);
  fr_status outcome = FR_OK;
  bool has_hinted = false;
  for (size_t i = 0; i < count; i++) {
    const fr_parameter_info *info = &wanted[i].info;
    const fr_stored_tensor *tensor = (*found)[i] =
        fr_look_up_parameter(arena, parameters, &wanted[i]);
    if (tensor && fr_fit_of(tensor, info) != FR_UNFIT) continue;
    const char *name =
        fr_format(arena, "%s%s%s", info->scope, *info->scope ? "::" : "", info->name);
    fr_type_spelling type = fr_spell_parameter_type(info);
    if (!tensor) {
      const char *hint = has_hinted ? "" : hint_for(arena, parameters, info);
      has_hinted |= *hint != 0;
      outcome = fr_fail(report, FR_INVALID, place_name, "parameter '%s' (%s) is missing%s", name,
                        type.text, hint);
    } else if (tensor->type_name && !tensor->dtype && !tensor->blocks) {
      fr_fail(report, FR_UNSUPPORTED, tensor->file,
              "parameter '%s' is stored as %s, which is not supported", name, tensor->type_name);
      if (outcome == FR_OK) outcome = FR_UNSUPPORTED;
    } else {
      outcome =
          fr_fail(report, FR_INVALID, tensor->file, "parameter '%s' is %s, but the model needs %s",
                  name, fr_spell_stored_type(arena, tensor), type.text);
    }
  }
  return outcome;
}

fr_status fr_refuse_without_parameters(const fr_wanted_tensor *wanted, size_t count,
                                       const char *place_name, fr_report *report) {
  fr_parameter_info first = count ? wanted->info : (fr_parameter_info){"", .name = ""};
  bool has_scope = *first.scope;
  return fr_fail(report, FR_INVALID, place_name,
                 "it needs %zu parameter%s '%s%s%s', and was given none\n"
                 "  hint: name the file of weights with --parameters=%s%sFILE",
                 count, count == 1 ? "," : "s, such as", first.scope, has_scope ? "::" : "",
                 first.name, first.scope, has_scope ? "=" : "");
}
