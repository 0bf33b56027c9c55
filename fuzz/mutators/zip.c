// zip.c: changes one member, perhaps of an archive inside, and writes the archive with new sizes
// and checksums.
#include "fuzz/mutators/mutators.h"

#include "formats/pt2/archive.h"
#include "formats/pt2/zip.h"

#include <string.h>
#include <zlib.h>

typedef struct {
  fr_text members, directory;
  int count;
} archive;

static void put(fr_text *text, uint64_t number, size_t width) { fr_append(text, &number, width); }

// What a member's own header and its entry in the directory share.
static void put_facts(fr_text *text, const char *name, fr_bytes content) {
  put(text, 20, 2); // the version that reads it
  put(text, 0, 8);  // no flags, no compression and no date
  put(text, crc32_z(0, content.data, content.size), 4);
  put(text, content.size, 4);
  put(text, content.size, 4);
  put(text, strlen(name), 4); // and no extra field
}

static void add_member(archive *a, const char *name, fr_bytes content) {
  fr_append(&a->directory, "PK\1\2\24", 6);
  put_facts(&a->directory, name, content);
  put(&a->directory, 0, 2); // no comment
  put(&a->directory, 0, 8); // the first disk, and no attributes
  put(&a->directory, a->members.length, 4);
  fr_append(&a->directory, name, strlen(name));
  fr_append(&a->members, "PK\3\4", 4);
  put_facts(&a->members, name, content);
  fr_append(&a->members, name, strlen(name));
  fr_append(&a->members, content.data, content.size);
  a->count++;
}

static fr_bytes finish(archive *a) {
  size_t start = a->members.length;
  fr_append(&a->members, a->directory.bytes, a->directory.length);
  fr_append(&a->members, "PK\5\6\0\0\0", 8);
  put(&a->members, (uint64_t)a->count, 2);
  put(&a->members, (uint64_t)a->count, 2);
  put(&a->members, a->directory.length, 4);
  put(&a->members, start, 4);
  put(&a->members, 0, 2);
  return fuzz_bytes_of(&a->members);
}

// Returns a member's name, or NULL. Most changes go to the program, and few to raw weights.
static const char *pick(fuzz_mutation *m, const fr_zip *zip) {
  static const char *const suffixes[] = {"model.json", "program.json", "data.pkl"};
  for (size_t i = 0; i < FR_COUNT(suffixes); i++)
    if (fr_find_member(zip, suffixes[i]) && fuzz_choose(m, 4))
      return fr_find_member(zip, suffixes[i]);
  int count = 0;
  while (fr_member_name(zip, count)) count++;
  return fr_member_name(zip, (int)fuzz_choose(m, (size_t)count));
}

// The donor's member that has the same name past its first folder, or else `own`.
static fr_bytes counterpart(fuzz_mutation *m, fr_bytes donor, const char *name, fr_bytes own) {
  fr_zip *zip = fr_open_zip(m->arena, donor);
  const char *slash = strchr(name, '/');
  const char *found = zip ? fr_find_member(zip, slash ? slash : name) : NULL;
  fr_bytes content;
  return found && fr_read_member(zip, found, false, &content) ? content : own;
}

fr_bytes fuzz_mutate_zip(fuzz_mutation *m, fr_bytes file, fr_bytes donor) {
  fr_zip *zip = fr_open_zip(m->arena, file);
  const char *chosen = zip ? pick(m, zip) : NULL, *name;
  if (!chosen || !fuzz_choose(m, 12)) return fuzz_mutate_bytes(m, file, donor);
  archive a = {.members.arena = m->arena, .directory.arena = m->arena};
  for (int i = 0; (name = fr_member_name(zip, i)); i++) {
    fr_bytes content;
    if (!fr_read_member(zip, name, false, &content)) continue;
    if (name == chosen) {
      fuzz_mutator *mutate = fr_looks_like_zip(content) ? fuzz_mutate_zip
                             : strstr(name, ".json")    ? fuzz_mutate_text
                                                        : fuzz_mutate_bytes;
      content = mutate(m, content, counterpart(m, donor, name, content));
    }
    add_member(&a, name, content);
  }
  return finish(&a);
}
