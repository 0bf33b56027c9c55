// mutators.h: changes that keep a file well formed, so that they get past its lengths, brackets and
// checksums to the importers. Now and then each makes one of libFuzzer's blind changes instead.
#ifndef FR_FUZZ_MUTATORS_H
#define FR_FUZZ_MUTATORS_H

#include "base/file.h"
#include "base/text.h"

typedef struct {
  fr_arena *arena;
  uint64_t random;
} fuzz_mutation;

// Returns `file` with one change. Parts may come from `donor`, which may be the same file.
typedef fr_bytes fuzz_mutator(fuzz_mutation *m, fr_bytes file, fr_bytes donor);

fuzz_mutator fuzz_mutate_bytes, fuzz_mutate_words, fuzz_mutate_text, fuzz_mutate_protobuf,
    fuzz_mutate_zip;

// A number below `count`, or 0 if there is none.
size_t fuzz_choose(fuzz_mutation *m, size_t count);
// A small number, or one at the edge of a type or of a limit.
int64_t fuzz_edge_number(fuzz_mutation *m);
// A copy of `whole` that has `replacement` in place of `part`, which lies inside it.
fr_bytes fuzz_replace(fuzz_mutation *m, fr_bytes whole, fr_bytes part, fr_bytes replacement);
// The part once, or now and then so many times that a list of such is longer than any rank.
fr_bytes fuzz_repeat(fuzz_mutation *m, fr_bytes part);
fr_bytes fuzz_bytes_of(const fr_text *text);

#endif
