// variants.c: a module that holds code for several targets, and the choice among them.
#include "runtime/module.h"

// The first that runs. Failing that, the last of the processor's own architecture, which asks the
// least and so makes the most useful refusal.
static fr_module *choose(fr_module *first, uint64_t features) {
  fr_module *nearest = first;
  for (fr_module *variant = first; variant; variant = variant->next) {
    uint64_t needed = variant->tables.features;
    if (!(needed & ~features)) return variant;
    if (((needed ^ features) & FR_FEATURE_AARCH64) == 0) nearest = variant;
  }
  return nearest;
}

fr_module *fr_module_join(fr_module *const *variants, size_t count, uint64_t features) {
  for (size_t i = 0; i < count; i++) {
    variants[i]->first = variants[0];
    variants[i]->next = i + 1 < count ? variants[i + 1] : NULL;
  }
  return choose(variants[0], features);
}

size_t fr_module_variants(const fr_module *module, fr_module_tables tables[FR_MOST_VARIANTS]) {
  size_t count = 0;
  for (const fr_module *variant = module->first; variant; variant = variant->next)
    tables[count++] = variant->tables;
  return count;
}

const char *fr_module_target(const fr_module *module, size_t index) {
  for (const fr_module *variant = module->first; variant; variant = variant->next)
    if (index-- == 0) return variant->info.target;
  return NULL;
}
