// least_sizes.c: tries each value of a size from 0 up, until no guard is sure to fail.
#include "import/least_sizes.h"

enum { MOST_TRIED = 4096 };

typedef struct {
  int64_t value;
  fr_origin reason; // of the guard that rules out the value below
} least_size;

// Guards inside control flow are left out, since they may never run.
static fr_values guards_on(fr_arena *arena, const fr_region *body, fr_expr size) {
  fr_values found = {0};
  FR_EACH (node, &body->nodes)
    if ((*node)->op == FR_GUARD && fr_mentions((*node)->is.condition, size))
      FR_PUSH(arena, &found, *node);
  return found;
}

static least_size least_value(fr_arena *arena, const fr_region *body, fr_expr size) {
  fr_values guards = guards_on(arena, body, size);
  least_size least = {0};
  // The guard that ruled out one value is the likeliest to rule out the next, so it is asked first.
  for (int i = 0, passed = 0; passed < guards.count && least.value < MOST_TRIED;) {
    fr_value guard = guards.items[i];
    if (fr_substitute(guard->is.condition, size, fr_int(size->pool, least.value))->high <= 0) {
      least = (least_size){least.value + 1, guard->origin};
      passed = 0;
    } else {
      i = (i + 1) % guards.count;
      passed++;
    }
  }
  return least;
}

bool fr_find_least_sizes(const fr_program *program, fr_map *least_sizes) {
  fr_arena *arena = program->arena;
  fr_map seen = {0};
  bool has_any = false;
  for (int function = 0; function < program->functions.count; function++) {
    const fr_region *body = program->functions.items[function].body;
    FR_EACH (input, &body->parameters) {
      for (int axis = 0; axis < (*input)->shape.rank; axis++) {
        fr_expr size = (*input)->shape.dim[axis];
        if (fr_is_constant(size) || fr_map_get_pointer(&seen, size)) continue;
        fr_map_put_pointer(arena, &seen, size, size);
        least_size least = least_value(arena, body, size);
        int key[] = {function, (*input)->is.index, axis};
        fr_map_put(arena, least_sizes, key, sizeof key, FR_COPY(arena, least_size, &least, 1));
        has_any |= least.value > 0;
      }
    }
  }
  return has_any;
}

static least_size noted(const fr_map *least_sizes, int function, int input, int axis) {
  int key[] = {function, input, axis};
  const least_size *least = fr_map_get(least_sizes, key, sizeof key);
  return least ? *least : (least_size){0};
}

int64_t fr_least_size(const fr_map *least_sizes, int function, int input, int axis) {
  return noted(least_sizes, function, input, axis).value;
}

void fr_explain_least_sizes(fr_program *program, const fr_map *least_sizes) {
  for (int function = 0; function < program->functions.count; function++) {
    FR_EACH (input, &program->functions.items[function].body->parameters) {
      fr_origin reasons = {0};
      for (int axis = 0; axis < (*input)->shape.rank; axis++)
        reasons = fr_join_origins(program->arena, reasons,
                                  noted(least_sizes, function, (*input)->is.index, axis).reason);
      if (reasons.count == 1) ((fr_node *)*input)->origin = reasons;
    }
  }
}
