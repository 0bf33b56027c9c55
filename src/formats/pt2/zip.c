// zip.c: lets minizip read from memory, and asks it where each member's bytes start.
#include "formats/pt2/zip.h"

#include "base/map.h"
#include "base/vec.h"

#include <minizip/unzip.h>
#include <string.h>

enum { LONGEST_NAME = 4096, GREATEST_DEFLATE_RATIO = 1032, READ_AT_ONCE = 1 << 24 };

typedef struct {
  const char *name;
  unz64_file_pos place;
  unz_file_info64 info;
  const unsigned char *data; // once it has been read
} member;

struct fr_zip {
  fr_arena *arena;
  fr_bytes file;
  size_t position;
  unzFile handle;
  FR_VEC(member *) members;
  fr_map by_name;
};

// ---- The file, as minizip wants it

static voidpf open_memory(voidpf zip, const void *name, int mode) {
  (void)name;
  (void)mode;
  return zip;
}

static uLong read_memory(voidpf opaque, voidpf stream, void *buffer, uLong size) {
  (void)stream;
  fr_zip *zip = opaque;
  if (size > zip->file.size - zip->position) size = zip->file.size - zip->position;
  memcpy(buffer, zip->file.data + zip->position, size);
  zip->position += size;
  return size;
}

static ZPOS64_T tell_memory(voidpf opaque, voidpf stream) {
  (void)stream;
  return ((fr_zip *)opaque)->position;
}

static long seek_memory(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin) {
  (void)stream;
  fr_zip *zip = opaque;
  if (origin != ZLIB_FILEFUNC_SEEK_SET)
    offset += origin == ZLIB_FILEFUNC_SEEK_END ? zip->file.size : zip->position;
  if (offset > zip->file.size) return -1;
  zip->position = offset;
  return 0;
}

static int succeed(voidpf opaque, voidpf stream) {
  (void)opaque;
  (void)stream;
  return 0;
}

static void close_zip(void *handle) { unzClose(handle); }

// ---- Members

static bool note_member(fr_zip *zip) {
  char name[LONGEST_NAME] = {0};
  member *entry = FR_NEW(zip->arena, member, 1);
  if (unzGetCurrentFileInfo64(zip->handle, &entry->info, name, sizeof name - 1, NULL, 0, NULL, 0) !=
          UNZ_OK ||
      unzGetFilePos64(zip->handle, &entry->place) != UNZ_OK)
    return false;
  entry->name = fr_copy_string(zip->arena, name, strlen(name));
  FR_PUSH(zip->arena, &zip->members, entry);
  fr_map_put_name(zip->arena, &zip->by_name, entry->name, entry);
  return true;
}

fr_zip *fr_open_zip(fr_arena *arena, fr_bytes file) {
  fr_zip *zip = FR_NEW(arena, fr_zip, 1);
  *zip = (fr_zip){arena, .file = file};
  zlib_filefunc64_def functions = {open_memory, read_memory, NULL,    tell_memory,
                                   seek_memory, succeed,     succeed, zip};
  zip->handle = unzOpen2_64("", &functions);
  if (!zip->handle) return NULL;
  fr_arena_defer(arena, close_zip, zip->handle);
  int status = unzGoToFirstFile(zip->handle);
  while (status == UNZ_OK && note_member(zip)) status = unzGoToNextFile(zip->handle);
  return status == UNZ_END_OF_LIST_OF_FILE ? zip : NULL;
}

const char *fr_find_member(const fr_zip *zip, const char *suffix) {
  FR_EACH (entry, &zip->members) {
    const char *name = (*entry)->name;
    if (strlen(name) >= strlen(suffix) && strcmp(name + strlen(name) - strlen(suffix), suffix) == 0)
      return name;
  }
  return NULL;
}

static const unsigned char *stored_bytes(fr_zip *zip, const unz_file_info64 *info, bool verifies) {
  ZPOS64_T start = unzGetCurrentFileZStreamPos64(zip->handle);
  if (start > zip->file.size || info->uncompressed_size > zip->file.size - start) return NULL;
  const unsigned char *data = zip->file.data + start;
  return !verifies || crc32_z(0, data, info->uncompressed_size) == info->crc ? data : NULL;
}

static const unsigned char *inflated_bytes(fr_zip *zip, const unz_file_info64 *info) {
  size_t size = info->uncompressed_size;
  if (size / GREATEST_DEFLATE_RATIO > zip->file.size) return NULL;
  unsigned char *data = fr_allocate(zip->arena, size + 1, 1);
  for (size_t done = 0; done < size;) {
    unsigned wanted = size - done < READ_AT_ONCE ? (unsigned)(size - done) : READ_AT_ONCE;
    int count = unzReadCurrentFile(zip->handle, data + done, wanted);
    if (count <= 0) return NULL;
    done += (size_t)count;
  }
  return data;
}

bool fr_read_member(fr_zip *zip, const char *name, bool verifies, fr_bytes *bytes) {
  member *entry = fr_map_get_name(&zip->by_name, name);
  if (!entry) return false;
  if (!entry->data) {
    if (unzGoToFilePos64(zip->handle, &entry->place) != UNZ_OK ||
        unzOpenCurrentFile(zip->handle) != UNZ_OK)
      return false;
    entry->data = entry->info.compression_method ? inflated_bytes(zip, &entry->info)
                                                 : stored_bytes(zip, &entry->info, verifies);
    if (unzCloseCurrentFile(zip->handle) != UNZ_OK) entry->data = NULL;
  }
  *bytes = (fr_bytes){entry->data, entry->info.uncompressed_size};
  return entry->data != NULL;
}
