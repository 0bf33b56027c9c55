// protobuf.c: changes one field at any depth, and the lengths of the messages around it.
#include "fuzz/mutators/mutators.h"

#include "formats/protobuf.h"

typedef struct {
  fr_field field;
  fr_bytes whole; // with its key
} located_field;

typedef FR_VEC(located_field) field_list;

// Those with this number, or all for 0. There are none if the bytes are no message.
static field_list fields_of(fuzz_mutation *m, fr_bytes bytes, uint32_t number) {
  field_list fields = {0};
  fr_wire_fault fault = {0};
  fr_wire message = {bytes, &fault};
  const unsigned char *start = bytes.data;
  for (fr_field field; fr_next_field(&message, &field); start = message.rest.data)
    if (!number || field.number == number)
      FR_PUSH(m->arena, &fields,
              (located_field){field, {start, (size_t)(message.rest.data - start)}});
  return fault.cause ? (field_list){0} : fields;
}

// Takes the larger of two, since graphs and nodes hold more that matters than names do.
static located_field pick(fuzz_mutation *m, const field_list *fields) {
  located_field first = fields->items[fuzz_choose(m, (size_t)fields->count)];
  located_field second = fields->items[fuzz_choose(m, (size_t)fields->count)];
  return first.whole.size > second.whole.size ? first : second;
}

static void put_varint(fr_text *text, uint64_t value) {
  for (; value >= 0x80; value >>= 7) fr_append(text, &(unsigned char){(value & 0x7f) | 0x80}, 1);
  fr_append(text, &(unsigned char){(unsigned char)value}, 1);
}

static fr_bytes changed_field(fuzz_mutation *m, const fr_field *field, fr_bytes donor) {
  fr_text text = {.arena = m->arena};
  put_varint(&text, (uint64_t)field->number << 3 | field->type);
  if (field->type == FR_WIRE_VARINT) {
    put_varint(&text, fuzz_choose(m, 4) ? (uint64_t)fuzz_edge_number(m) : fuzz_choose(m, 30));
    return fuzz_bytes_of(&text);
  }
  bool has_length = field->type == FR_WIRE_BYTES;
  fr_bytes payload =
      (has_length ? fuzz_mutate_protobuf : fuzz_mutate_words)(m, field->payload.rest, donor);
  if (has_length) put_varint(&text, payload.size);
  fr_append(&text, payload.data, payload.size);
  return fuzz_bytes_of(&text);
}

fr_bytes fuzz_mutate_protobuf(fuzz_mutation *m, fr_bytes file, fr_bytes donor) {
  field_list fields = fields_of(m, file, 0);
  if (!fields.count && donor.data != file.data && fuzz_choose(m, 4)) return donor;
  if (!fields.count || !fuzz_choose(m, 50)) return fuzz_mutate_words(m, file, donor);
  located_field chosen = pick(m, &fields);
  field_list alike = fields_of(m, donor, chosen.field.number);
  located_field given = alike.count ? pick(m, &alike) : chosen;
  fr_bytes before = {chosen.whole.data, 0};
  switch (fuzz_choose(m, 24)) {
  case 0: return fuzz_replace(m, file, chosen.whole, (fr_bytes){0});
  case 1: return fuzz_replace(m, file, chosen.whole, given.whole);
  case 2: return fuzz_replace(m, file, before, fuzz_repeat(m, given.whole));
  case 3:
    chosen.field.number = 1 + (uint32_t)fuzz_choose(m, 25);
    return fuzz_replace(m, file, before, changed_field(m, &chosen.field, given.field.payload.rest));
  default:
    return fuzz_replace(m, file, chosen.whole,
                        changed_field(m, &chosen.field, given.field.payload.rest));
  }
}
