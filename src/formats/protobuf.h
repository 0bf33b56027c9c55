// protobuf.h: walks the fields of a protobuf message where it lies, without copying any.
// The first fault is kept, and ends every walk of the same file.
#ifndef FR_FORMATS_PROTOBUF_H
#define FR_FORMATS_PROTOBUF_H

#include "base/file.h"

#include <stdint.h>

typedef enum {
  FR_WIRE_VARINT = 0,
  FR_WIRE_FIXED64 = 1,
  FR_WIRE_BYTES = 2,
  FR_WIRE_FIXED32 = 5,
} fr_wire_type;

typedef struct {
  const char *cause; // NULL while all is well
  const unsigned char *at;
} fr_wire_fault;

// The part of a message that is still to be read.
typedef struct {
  fr_bytes rest;
  fr_wire_fault *fault;
} fr_wire;

typedef struct {
  uint32_t number;
  fr_wire_type type;
  fr_wire payload; // without the key, and without the length of FR_WIRE_BYTES
} fr_field;

// Records a fault at the present place, unless there is one already.
void fr_wire_fail(const fr_wire *wire, const char *cause);

// Steps over the next field. Returns false at the end of the message, or after a fault.
bool fr_next_field(fr_wire *message, fr_field *field);

// A field's value. One of another wire type is a fault, and reads as zero or as empty.
int64_t fr_field_integer(const fr_field *field);
fr_wire fr_field_message(const fr_field *field);
fr_bytes fr_field_bytes(const fr_field *field);

// Takes the next item of a repeated field, packed or not, whose items have wire type `type`.
// Returns false when there is none.
bool fr_next_item(fr_field *field, fr_wire_type type, uint64_t *bits);

#endif
