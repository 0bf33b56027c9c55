// onnx_reader.h: what the parts of the ONNX reader share.
#ifndef FR_FORMATS_ONNX_READER_H
#define FR_FORMATS_ONNX_READER_H

#include "formats/external_data.h"
#include "formats/onnx.h"
#include "formats/protobuf.h"

typedef struct {
  fr_arena *arena;
  const char *path;
  fr_report *report;
  bool may_lack_data;
  fr_external_files external;
  fr_wire_fault fault;
  fr_status status; // of a failure that is in the report already
  int nesting;
} fr_onnx_reader;

// Ends the reading with a failure that is in the report already.
void fr_onnx_stop(fr_onnx_reader *reader, fr_status status);

const char *fr_onnx_string(fr_onnx_reader *reader, fr_bytes bytes);
// Reads a StringStringEntryProto. Returns whether it has this key, and then sets `value`.
bool fr_onnx_entry(fr_wire message, const char *key, fr_bytes *value);

fr_onnx_tensor fr_read_onnx_tensor(fr_onnx_reader *reader, fr_wire message);

#endif
