// tree.c: looks things up in the tree.
#include "formats/mlir/tree.h"

#include <string.h>

const fr_mlir_attribute *fr_mlir_find_entry(const fr_mlir_dictionary *entries, const char *name) {
  FR_EACH (entry, entries)
    if (strcmp(entry->name, name) == 0) return entry->value;
  return NULL;
}

const fr_mlir_attribute *fr_mlir_find(const fr_mlir_op *op, const char *name,
                                      fr_mlir_attribute_kind kind) {
  const fr_mlir_attribute *found = fr_mlir_find_entry(&op->attributes, name);
  return found && found->kind == kind ? found : NULL;
}

const fr_mlir_block *fr_mlir_only_block(const fr_mlir_op *op, int region) {
  if (region < 0 || region >= op->regions.count) return NULL;
  const fr_mlir_region *found = op->regions.items[region];
  return found->blocks.count == 1 ? found->blocks.items[0] : NULL;
}

// The first part of a call site is the innermost. Aliases can form a ring, so the steps are
// counted.
const char *fr_mlir_origin(const fr_mlir_op *op) {
  const fr_mlir_attribute *location = op->location;
  for (int step = 0; location && location->kind == FR_MLIR_LOCATION && step < FR_MLIR_MAX_NESTING;
       step++) {
    if (location->string && *location->string) return location->string;
    location = location->items.count ? location->items.items[0] : NULL;
  }
  return "";
}

int fr_mlir_match_name(const char *pattern, const char *name) {
  size_t length = strlen(pattern);
  if (length == 0 || pattern[length - 1] != '*') return strcmp(pattern, name) ? 0 : (int)length + 2;
  return strncmp(pattern, name, length - 1) ? 0 : (int)length;
}
