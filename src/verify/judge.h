// judge.h: decides whether a tensor is the reference's, but for rounding.
#ifndef FR_VERIFY_JUDGE_H
#define FR_VERIFY_JUDGE_H

#include "verify/excerpt.h"

typedef struct {
  size_t wrong;       // elements that are farther off than is allowed
  size_t undecided;   // those that are not close, but whose bound allows anything
  const char *detail; // how many are wrong, and the worst; NULL if none is
} fr_judgement;

// A float is close within `margin` times the usual rounding of one kernel, and anything else if it
// is equal. What is not close is wrong, unless `bounds`, which may be NULL, allows it.
fr_judgement fr_compare_tensors(fr_arena *arena, const fr_tensor *found, const fr_tensor *expected,
                                const fr_tensor *bounds, double margin);

// Judges what compiled code made of an excerpt with one result. It works out the error bounds only
// if some element is not close, since they cost several runs of the reference.
fr_judgement fr_judge_excerpt(fr_arena *arena, const fr_excerpt *excerpt, const fr_tensor *found);

enum { FR_HAS_NAN = 1, FR_HAS_INFINITY = 2 };
// Which of those a tensor has.
unsigned fr_special_values(const fr_tensor *tensor);
// Such as "NaN in 2 of 6 elements, first at [0,1]", for one of those.
const char *fr_describe_special(fr_arena *arena, const fr_tensor *tensor, unsigned kind);

#endif
