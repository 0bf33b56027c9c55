// archive.c: tells the three layouts apart by their members. In 2.7 the members are at the top and
// the tensors are in torch.save files; 2.8 moves them into folders; 2.9 stores each storage raw.
#include "formats/pt2/archive.h"

#include "base/budget.h"
#include "base/report.h"
#include "formats/pt2/pickle.h"
#include "formats/pt2/zip.h"

#include <string.h>

enum { SCHEMA_MAJOR = 8 };
enum { JSON_COST = 64 }; // for each byte: Jansson's tree is outside the arena, and that much larger

static const fr_pt2_type types[] = {
    {"uint8", "Byte", 0, 1, FR_U8},
    {"int8", "Char", 1, 2, FR_I8},
    {"int16", "Short", 2, 3, FR_I16},
    {"int32", "Int", 3, 4, FR_I32},
    {"int64", "Long", 4, 5, FR_I64},
    {"float16", "Half", 5, 6, FR_F16},
    {"float32", "Float", 6, 7, FR_F32},
    {"float64", "Double", 7, 8, FR_F64},
    {"complex32", "ComplexHalf", 8, 9, 0},
    {"complex64", "ComplexFloat", 9, 10, 0},
    {"complex128", "ComplexDouble", 10, 11, 0},
    {"bool", "Bool", 11, 12, FR_BOOL},
    {"bfloat16", "BFloat16", 15, 13, FR_BF16},
    {"float8_e5m2", "", 23, 30, FR_F8E5M2},
    {"float8_e4m3fn", "", 24, 29, FR_F8E4M3FN},
    {"float8_e5m2fnuz", "", 25, 32, FR_F8E5M2FNUZ},
    {"float8_e4m3fnuz", "", 26, 31, FR_F8E4M3FNUZ},
    {"float8_e8m0fnu", "", 44, 33, FR_F8E8M0FNU},
    {"uint16", "", 27, 28, FR_U16},
    {"uint32", "", 28, 34, FR_U32},
    {"uint64", "", 29, 35, FR_U64},
};
static const fr_pt2_type unknown_type = {"unknown", "", -1, -1, 0};

const fr_pt2_type *fr_pt2_type_numbered(int64_t number) {
  for (size_t i = 0; i < FR_COUNT(types); i++)
    if (types[i].in_schema == number) return &types[i];
  return &unknown_type;
}

// A pickle says "torch.FloatStorage", or for newer types "torch.uint16".
static const fr_pt2_type *type_called(fr_arena *arena, const char *global) {
  for (size_t i = 0; i < FR_COUNT(types); i++)
    if (strcmp(global, fr_format(arena, "torch.%sStorage", types[i].storage_class)) == 0 ||
        strcmp(global, fr_format(arena, "torch.%s", types[i].name)) == 0)
      return &types[i];
  return &unknown_type;
}

const json_t *fr_json_at(const json_t *json, const char *path) {
  for (size_t length = 0; *path; path += length + (path[length] == '.')) {
    length = strcspn(path, ".");
    json = json_object_getn(json, path, length);
  }
  return json;
}

const char *fr_json_text(const json_t *json, const char *path) {
  const char *text = json_string_value(fr_json_at(json, path));
  return text ? text : "";
}

typedef struct {
  fr_arena *arena;
  const char *name;
  fr_report *report;
  fr_zip *zip;
  fr_pt2_archive *archive;
  fr_map *earlier; // by name, the first tensor of any program
} reader;

static fr_status damaged(const reader *r, const char *member) {
  return fr_fail(r->report, FR_INVALID, r->name, "the archive's member '%s' is missing or damaged",
                 member);
}

static void release_json(void *json) { json_decref(json); }

const json_t *fr_parse_json(fr_arena *arena, fr_bytes text, json_error_t *error) {
  fr_spend(arena, JSON_COST * (uint64_t)text.size);
  json_t *parsed = json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY, error);
  if (parsed) fr_arena_defer(arena, release_json, parsed);
  return parsed;
}

static fr_status read_json(const reader *r, const char *member, const json_t **json) {
  fr_bytes text;
  if (!fr_read_member(r->zip, member, true, &text)) return damaged(r, member);
  json_error_t error;
  *json = fr_parse_json(r->arena, text, &error);
  if (*json) return FR_OK;
  return fr_fail(r->report, FR_INVALID, r->name, "%s is not valid JSON: %s", member, error.text);
}

// The name of a member up to `suffix`, in which it ends.
static const char *before_suffix(fr_arena *arena, const char *member, const char *suffix) {
  return fr_copy_string(arena, member, strlen(member) - strlen(suffix));
}

// package_pt2 writes each program's weights anew. Ferrule's own archives share members instead.
static void add_tensor(const reader *r, const char *name, fr_pt2_tensor *tensor, bool may_be_copy) {
  const fr_pt2_tensor *first = fr_map_get_name(r->earlier, name);
  fr_bytes own = tensor->storage;
  if (!first) fr_map_put_name(r->arena, r->earlier, name, tensor);
  if (first && may_be_copy && own.size && first->storage.size == own.size &&
      memcmp(first->storage.data, own.data, own.size) == 0)
    tensor->storage = first->storage;
  fr_map_put_name(r->arena, &r->archive->tensors, name, tensor);
}

// ---- Tensors in torch.save files

static bool calls(const fr_pickled *object, const char *function) {
  return object->kind == FR_PICKLED_CALL && strcmp(object->text, function) == 0;
}

// _rebuild_tensor_v2(storage, offset, sizes, strides, ...), perhaps inside _rebuild_parameter. The
// storage is identified by ("storage", class, key, ...). Version 3 has the type as argument 6.
static fr_status rebuild_tensor(const reader *r, fr_zip *zip, const char *folder,
                                const fr_pickled *call, fr_pt2_tensor *tensor) {
  if (calls(call, "torch._utils._rebuild_parameter") ||
      calls(call, "torch._utils._rebuild_parameter_with_state"))
    call = fr_pickled_item(call->arguments, 0);
  bool names_type = calls(call, "torch._utils._rebuild_tensor_v3");
  if (!names_type && !calls(call, "torch._utils._rebuild_tensor_v2")) {
    tensor->refusal = "it is not a plain tensor";
    return FR_OK;
  }
  const fr_pickled *storage = fr_pickled_item(call->arguments, 0)->arguments;
  const fr_pickled *type =
      names_type ? fr_pickled_item(call->arguments, 6) : fr_pickled_item(storage, 1);
  tensor->type = type_called(r->arena, type->text);
  tensor->offset = fr_pickled_item(call->arguments, 1)->integer;
  FR_EACH (size, &fr_pickled_item(call->arguments, 2)->items)
    FR_PUSH(r->arena, &tensor->sizes, (*size)->integer);
  FR_EACH (stride, &fr_pickled_item(call->arguments, 3)->items)
    FR_PUSH(r->arena, &tensor->strides, (*stride)->integer);
  const char *member = fr_format(r->arena, "%sdata/%s", folder, fr_pickled_item(storage, 2)->text);
  return fr_read_member(zip, member, false, &tensor->storage) ? FR_OK : damaged(r, member);
}

static fr_status read_saved_tensors(const reader *r, const char *member) {
  static const char pickle_name[] = "data.pkl";
  fr_bytes file, bytes;
  if (!fr_read_member(r->zip, member, false, &file)) return damaged(r, member);
  if (file.size == 0) return FR_OK;
  fr_zip *zip = fr_open_zip(r->arena, file);
  const char *pickle = zip ? fr_find_member(zip, pickle_name) : NULL;
  if (!pickle || !fr_read_member(zip, pickle, false, &bytes)) return damaged(r, member);
  const fr_pickled *dictionary = fr_read_pickle(r->arena, bytes);
  if (!dictionary) return damaged(r, member);
  const char *folder = before_suffix(r->arena, pickle, pickle_name);
  for (int i = 0; i + 1 < dictionary->items.count; i += 2) {
    fr_pt2_tensor *tensor = FR_NEW(r->arena, fr_pt2_tensor, 1);
    FR_TRY(rebuild_tensor(r, zip, folder, dictionary->items.items[i + 1], tensor));
    add_tensor(r, dictionary->items.items[i]->text, tensor, true);
  }
  return FR_OK;
}

// ---- Raw tensors

static fr_status read_raw_tensor(const reader *r, const char *folder, const json_t *entry,
                                 fr_pt2_tensor *tensor) {
  if (json_is_true(fr_json_at(entry, "use_pickle"))) {
    tensor->refusal = "it is not a plain tensor";
    return FR_OK;
  }
  const json_t *sizes = fr_json_at(entry, "tensor_meta.sizes"),
               *strides = fr_json_at(entry, "tensor_meta.strides");
  tensor->type = fr_pt2_type_numbered(json_integer_value(fr_json_at(entry, "tensor_meta.dtype")));
  tensor->offset = json_integer_value(fr_json_at(entry, "tensor_meta.storage_offset.as_int"));
  for (size_t k = 0; k < json_array_size(sizes); k++) {
    FR_PUSH(r->arena, &tensor->sizes,
            json_integer_value(fr_json_at(json_array_get(sizes, k), "as_int")));
    FR_PUSH(r->arena, &tensor->strides,
            json_integer_value(fr_json_at(json_array_get(strides, k), "as_int")));
  }
  const char *member = fr_format(r->arena, "%s%s", folder, fr_json_text(entry, "path_name"));
  return fr_read_member(r->zip, member, false, &tensor->storage) ? FR_OK : damaged(r, member);
}

// `kind` is "weights" or "constants".
static fr_status read_folder(const reader *r, const char *top, const char *kind) {
  const char *folder = fr_format(r->arena, "%sdata/%s/", top, kind);
  const char *pickled = fr_format(r->arena, "%s%s.pt", folder, r->archive->name);
  if (fr_find_member(r->zip, pickled)) return read_saved_tensors(r, pickled);
  const json_t *config = NULL;
  FR_TRY(read_json(r, fr_format(r->arena, "%s%s_%s_config.json", folder, r->archive->name, kind),
                   &config));
  const char *name = NULL;
  json_t *entry = NULL, *entries = json_object_get(config, "config");
  json_object_foreach(entries, name, entry) {
    fr_pt2_tensor *tensor = FR_NEW(r->arena, fr_pt2_tensor, 1);
    FR_TRY(read_raw_tensor(r, folder, entry, tensor));
    add_tensor(r, name, tensor, !json_is_true(json_object_get(config, "shares_members")));
  }
  return FR_OK;
}

// ---- The whole

bool fr_looks_like_zip(fr_bytes file) {
  return file.size >= 4 && memcmp(file.data, "PK\3\4", 4) == 0;
}

static fr_status read_program(const reader *r, const char *member) {
  FR_TRY(read_json(r, member, &r->archive->program));
  json_int_t major = json_integer_value(fr_json_at(r->archive->program, "schema_version.major"));
  if (major == SCHEMA_MAJOR) return FR_OK;
  return fr_fail(r->report, FR_UNSUPPORTED, r->name,
                 "its schema has version %lld, and only version %d is supported\n"
                 "  hint: export the model with PyTorch 2.7 or later",
                 major, SCHEMA_MAJOR);
}

// Of a member "TOP/models/NAME.json", where NAME starts; and otherwise NULL.
static const char *program_name_in(const char *member) {
  static const char folder[] = "models/", ending[] = ".json";
  const char *slash = strrchr(member, '/'), *dot = strrchr(member, '.');
  if (!slash || !dot || strcmp(dot, ending) != 0 || (size_t)(slash + 1 - member) < strlen(folder))
    return NULL;
  return strncmp(slash + 1 - strlen(folder), folder, strlen(folder)) == 0 ? slash + 1 : NULL;
}

static fr_status read_programs(reader r) {
  bool is_first = true;
  const char *member;
  for (int i = 0; (member = fr_member_name(r.zip, i)); i++) {
    const char *file = program_name_in(member);
    if (!file) continue;
    if (!is_first) {
      fr_pt2_archive *next = FR_NEW(r.arena, fr_pt2_archive, 1);
      r.archive->next = next;
      r.archive = next;
    }
    is_first = false;
    r.archive->name = before_suffix(r.arena, file, ".json");
    const char *top = fr_copy_string(r.arena, member, (size_t)(file - member) - strlen("models/"));
    FR_TRY(read_program(&r, member));
    FR_TRY(read_folder(&r, top, "weights"));
    FR_TRY(read_folder(&r, top, "constants"));
  }
  if (!is_first) return FR_OK;
  return fr_fail(
      r.report, FR_INVALID, r.name,
      "this zip archive holds no exported program\n"
      "  hint: write one with torch.export.save(torch.export.export(model, inputs), path)");
}

fr_status fr_read_pt2(fr_arena *arena, fr_bytes file, const char *name, fr_pt2_archive *archive,
                      fr_report *report) {
  static const char flat_program[] = "serialized_exported_program.json";
  *archive = (fr_pt2_archive){.name = "model"};
  reader r = {arena, name, report, fr_open_zip(arena, file), archive, &(fr_map){0}};
  if (!r.zip) return fr_fail(report, FR_INVALID, name, "this zip archive is cut short or damaged");
  if (fr_find_member(r.zip, flat_program)) {
    FR_TRY(read_program(&r, flat_program));
    FR_TRY(read_saved_tensors(&r, "serialized_state_dict.pt"));
    return read_saved_tensors(&r, "serialized_constants.pt");
  }
  return read_programs(r);
}
