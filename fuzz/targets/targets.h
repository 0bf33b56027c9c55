// targets.h: what is done with any bytes that claim to be a file of ours. A target aborts unless
// they give a sound result, or a plain message that blames the file.
#ifndef FR_FUZZ_TARGETS_H
#define FR_FUZZ_TARGETS_H

#include "base/file.h"

// Far less than a user's file may spend, so that one which expands without end costs little time.
enum { FUZZ_LEEWAY = 8 << 20 };

// Where a file claims to lie. Files that it may name are there.
#define FUZZ_FOLDER "fuzz/external/"

typedef struct {
  fr_arena *arena;
  fr_bytes file;
  fr_report *report;
} fuzz_trial;

typedef fr_status fuzz_reader(const fuzz_trial *trial);

fuzz_reader fuzz_read_model, fuzz_read_module, fuzz_read_tensors;

// The reader of the target called "onnx", "mlir", "pt2", "ir", "module" or "tensors", or NULL.
fuzz_reader *fuzz_reader_named(const char *target);

// Runs from the repository's root. It reads nothing outside fuzz/external, and runs no code.
fr_status fuzz_try(fuzz_reader *reader, fr_bytes file);

// Aborts unless the text is lines of plain characters.
void fuzz_require_plain(const char *text);
// Reads every byte, for AddressSanitizer to see.
void fuzz_touch(const void *data, size_t size);

#endif
