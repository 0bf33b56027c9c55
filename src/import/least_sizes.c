// least_sizes.c: tries each value of a size from 0 up, until no guard is sure to fail.
#include "import/least_sizes.h"

enum { MOST_TRIED = 4096 };

typedef FR_VEC(fr_expr) conditions;

// Guards inside control flow are left out, since they may never run.
static conditions conditions_on(fr_arena *arena, const fr_region *body, fr_expr size) {
  conditions found = {0};
  FR_EACH (node, &body->nodes)
    if ((*node)->op == FR_GUARD && fr_mentions((*node)->is.condition, size))
      FR_PUSH(arena, &found, (*node)->is.condition);
  return found;
}

static int64_t least_value(fr_arena *arena, const fr_region *body, fr_expr size) {
  conditions guards = conditions_on(arena, body, size);
  int64_t value = 0;
  // The guard that ruled out one value is the likeliest to rule out the next, so it is asked first.
  for (int i = 0, passed = 0; passed < guards.count && value < MOST_TRIED;) {
    if (fr_substitute(guards.items[i], size, fr_int(size->pool, value))->high <= 0) {
      value++;
      passed = 0;
    } else {
      i = (i + 1) % guards.count;
      passed++;
    }
  }
  return value;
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
        int64_t least = least_value(arena, body, size);
        int key[] = {function, (*input)->is.index, axis};
        fr_map_put(arena, least_sizes, key, sizeof key, FR_COPY(arena, int64_t, &least, 1));
        has_any |= least > 0;
      }
    }
  }
  return has_any;
}

int64_t fr_least_size(const fr_map *least_sizes, int function, int input, int axis) {
  int key[] = {function, input, axis};
  const int64_t *least = fr_map_get(least_sizes, key, sizeof key);
  return least ? *least : 0;
}
