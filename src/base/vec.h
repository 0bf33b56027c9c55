// vec.h: arrays that grow inside an arena.
#ifndef FR_BASE_VEC_H
#define FR_BASE_VEC_H

#include "base/arena.h"

// Zero it to start. Growing moves the items, but leaves the old ones readable.
#define FR_VEC(type)                                                                               \
  struct {                                                                                         \
    type *items;                                                                                   \
    int count, capacity;                                                                           \
  }

// Returns storage for at least `count + 1` items, which starts with the present ones.
void *fr_vec_make_room(fr_arena *arena, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

// Appends a value. The value is computed first, so it may itself push to the vector.
#define FR_PUSH(arena, vec, ...)                                                                   \
  do {                                                                                             \
    __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                             \
    (vec)->items = (__typeof__((vec)->items))fr_vec_make_room(                                     \
        arena, (void *)(vec)->items, (vec)->count, &(vec)->capacity, sizeof(__typeof__(pushed_))); \
    (vec)->items[(vec)->count++] = pushed_;                                                        \
  } while (0)

// Runs with `item` pointing at each item in turn. The vector must not grow meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared.
#define FR_EACH(item, vec)                                                                         \
  for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; \
       item++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
