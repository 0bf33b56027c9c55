// protobuf.c: the wire encoding, with every length checked against what is left.
#include "formats/protobuf.h"

static const char past_the_end[] = "a field runs past the end";
static const char wrong_type[] = "a field has the wrong encoding";

void fr_wire_fail(const fr_wire *wire, const char *cause) {
  if (!wire->fault->cause) *wire->fault = (fr_wire_fault){cause, wire->rest.data};
}

static fr_bytes take_bytes(fr_wire *wire, uint64_t count) {
  if (count > wire->rest.size) {
    fr_wire_fail(wire, past_the_end);
    count = 0;
  }
  fr_bytes taken = {wire->rest.data, count};
  wire->rest = (fr_bytes){wire->rest.data + count, wire->rest.size - count};
  return taken;
}

static uint64_t take_varint(fr_wire *wire) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    fr_bytes byte = take_bytes(wire, 1);
    if (byte.size == 0) return 0;
    value |= (uint64_t)(byte.data[0] & 0x7f) << shift;
    if (byte.data[0] < 0x80) return value;
  }
  fr_wire_fail(wire, "a number is too long");
  return 0;
}

static uint64_t take_scalar(fr_wire *wire, fr_wire_type type) {
  if (type == FR_WIRE_VARINT) return take_varint(wire);
  fr_bytes bytes = take_bytes(wire, type == FR_WIRE_FIXED32 ? 4 : 8);
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size; i++) value |= (uint64_t)bytes.data[i] << (8 * i);
  return value;
}

bool fr_next_field(fr_wire *message, fr_field *field) {
  if (message->fault->cause || message->rest.size == 0) return false;
  uint64_t key = take_varint(message);
  uint64_t number = key >> 3, type = key & 7;
  bool is_scalar = type == FR_WIRE_VARINT || type == FR_WIRE_FIXED32 || type == FR_WIRE_FIXED64;
  if (number == 0 || number > UINT32_MAX || (!is_scalar && type != FR_WIRE_BYTES)) {
    fr_wire_fail(message, "a field has no valid key");
    return false;
  }
  *field = (fr_field){(uint32_t)number, (fr_wire_type)type, *message};
  if (is_scalar) {
    take_scalar(message, field->type);
    field->payload.rest.size -= message->rest.size;
  } else {
    uint64_t length = take_varint(message);
    field->payload.rest = take_bytes(message, length);
  }
  return !message->fault->cause;
}

static bool has_type(const fr_field *field, fr_wire_type type) {
  if (field->type != type) fr_wire_fail(&field->payload, wrong_type);
  return field->type == type;
}

int64_t fr_field_integer(const fr_field *field) {
  fr_wire payload = field->payload;
  return has_type(field, FR_WIRE_VARINT) ? (int64_t)take_varint(&payload) : 0;
}

fr_wire fr_field_message(const fr_field *field) {
  fr_wire payload = field->payload;
  if (!has_type(field, FR_WIRE_BYTES)) payload.rest.size = 0;
  return payload;
}

fr_bytes fr_field_bytes(const fr_field *field) { return fr_field_message(field).rest; }

bool fr_next_item(fr_field *field, fr_wire_type type, uint64_t *bits) {
  if (field->type != FR_WIRE_BYTES && !has_type(field, type)) return false;
  if (field->payload.rest.size == 0) return false;
  *bits = take_scalar(&field->payload, type);
  return !field->payload.fault->cause;
}
