// onnx.c: one function for each message of onnx.proto, whose field numbers its enum gives.
// Fields that do not affect a model's results are stepped over.
#include "base/report.h"
#include "base/text.h"
#include "formats/onnx_reader.h"

#include <string.h>

void fr_onnx_stop(fr_onnx_reader *reader, fr_status status) {
  reader->status = status;
  reader->fault.cause = "stopped";
}

const char *fr_onnx_string(fr_onnx_reader *reader, fr_bytes bytes) {
  size_t plain = 0;
  while (plain < bytes.size && bytes.data[plain] >= ' ') plain++;
  if (bytes.size == 0) return "";
  if (plain == bytes.size) return fr_copy_string(reader->arena, (const char *)bytes.data, plain);
  fr_text text = {.arena = reader->arena};
  for (size_t i = 0; i < bytes.size; i++)
    fr_print(&text, bytes.data[i] < ' ' ? "\\x%02x" : "%c", bytes.data[i]);
  return fr_text_string(&text);
}

bool fr_onnx_entry(fr_wire message, const char *key, fr_bytes *value) {
  enum { KEY = 1, VALUE = 2 };
  fr_bytes found_key = {0}, found_value = {0};
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == KEY) found_key = fr_field_bytes(&field);
    if (field.number == VALUE) found_value = fr_field_bytes(&field);
  }
  if (!found_key.data || found_key.size != strlen(key)) return false;
  if (memcmp(found_key.data, key, found_key.size) != 0) return false;
  *value = found_value;
  return true;
}

static const char *read_string(fr_onnx_reader *reader, const fr_field *field) {
  return fr_onnx_string(reader, fr_field_bytes(field));
}

static const char *read_domain(fr_onnx_reader *reader, const fr_field *field) {
  const char *domain = read_string(reader, field);
  return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

// ---- Types

static fr_onnx_dim read_dim(fr_onnx_reader *reader, fr_wire message) {
  enum { VALUE = 1, PARAM = 2 };
  fr_onnx_dim dim = {-1, ""};
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == VALUE) dim.value = fr_field_integer(&field);
    if (field.number == PARAM) dim.name = read_string(reader, &field);
  }
  return dim;
}

static void read_shape(fr_onnx_reader *reader, fr_wire message, fr_onnx_value *value) {
  enum { DIM = 1 };
  value->has_shape = true;
  for (fr_field field; fr_next_field(&message, &field);)
    if (field.number == DIM)
      FR_PUSH(reader->arena, &value->dims, read_dim(reader, fr_field_message(&field)));
}

static void read_tensor_type(fr_onnx_reader *reader, fr_wire message, fr_onnx_value *value) {
  enum { ELEMENT_TYPE = 1, SHAPE = 2 };
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == ELEMENT_TYPE) value->element_type = fr_field_integer(&field);
    if (field.number == SHAPE) read_shape(reader, fr_field_message(&field), value);
  }
}

static void read_type(fr_onnx_reader *reader, fr_wire message, fr_onnx_value *value) {
  enum { TENSOR = 1, SEQUENCE = 4, MAP = 5, OPAQUE = 7, SPARSE_TENSOR = 8, OPTIONAL = 9 };
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == TENSOR) read_tensor_type(reader, fr_field_message(&field), value);
    if (field.number == SEQUENCE) value->container = "sequence";
    if (field.number == MAP) value->container = "map";
    if (field.number == OPAQUE) value->container = "opaque";
    if (field.number == SPARSE_TENSOR) value->container = "sparse tensor";
    if (field.number == OPTIONAL) value->container = "optional";
  }
}

static fr_onnx_value read_value(fr_onnx_reader *reader, fr_wire message) {
  enum { NAME = 1, TYPE = 2 };
  fr_onnx_value value = {.name = ""};
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == NAME) value.name = read_string(reader, &field);
    if (field.number == TYPE) read_type(reader, fr_field_message(&field), &value);
  }
  return value;
}

static fr_onnx_tensor read_sparse_tensor(fr_onnx_reader *reader, fr_wire message) {
  enum { VALUES = 1, INDICES, DIMS };
  fr_onnx_tensor *parts = FR_NEW(reader->arena, fr_onnx_tensor, 2);
  fr_onnx_tensor tensor = {.values = &parts[0], .indices = &parts[1]};
  parts[0].name = parts[1].name = "";
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == VALUES || field.number == INDICES)
      parts[field.number - VALUES] = fr_read_onnx_tensor(reader, fr_field_message(&field));
    for (uint64_t size; field.number == DIMS && fr_next_item(&field, FR_WIRE_VARINT, &size);) {
      if (size > INT64_MAX) fr_wire_fail(&message, "a sparse tensor has a negative size");
      FR_PUSH(reader->arena, &tensor.dims, (int64_t)size);
    }
  }
  tensor.name = parts[0].name;
  tensor.element_type = parts[0].element_type;
  return tensor;
}

// ---- Nodes

static const fr_onnx_graph *read_graph(fr_onnx_reader *reader, fr_wire message);

static void read_integers(fr_onnx_reader *reader, fr_field field, fr_onnx_attribute *attribute) {
  for (uint64_t bits; fr_next_item(&field, FR_WIRE_VARINT, &bits);)
    FR_PUSH(reader->arena, &attribute->integers, (int64_t)bits);
}

static void read_floats(fr_onnx_reader *reader, fr_field field, fr_onnx_attribute *attribute) {
  for (uint64_t bits; fr_next_item(&field, FR_WIRE_FIXED32, &bits);)
    FR_PUSH(reader->arena, &attribute->floats, fr_load_float(FR_F32, &bits, 0));
}

// What an attribute holds decides its kind. `declared` speaks only for one that holds nothing:
// an empty list, or a zero that the writer left out.
static void settle_kind(fr_onnx_reader *reader, fr_onnx_attribute *attribute, int64_t declared) {
  enum { FLOAT = 1, INT = 2, STRING = 3, FLOATS = 6, INTS = 7, STRINGS = 8, TYPE = 13 };
  if (declared == INT && !attribute->integers.count)
    FR_PUSH(reader->arena, &attribute->integers, 0);
  if (declared == FLOAT && !attribute->floats.count) FR_PUSH(reader->arena, &attribute->floats, 0);
  if (declared == STRING && !attribute->strings.count)
    FR_PUSH(reader->arena, &attribute->strings, "");
  attribute->kind = attribute->tensor                                 ? FR_ONNX_TENSOR
                    : attribute->graph                                ? FR_ONNX_GRAPH
                    : attribute->integers.count || declared == INTS   ? FR_ONNX_INTEGERS
                    : attribute->floats.count || declared == FLOATS   ? FR_ONNX_FLOATS
                    : attribute->strings.count || declared == STRINGS ? FR_ONNX_STRINGS
                    : declared == TYPE                                ? FR_ONNX_TYPE
                                                                      : FR_ONNX_OTHER;
}

static fr_onnx_attribute read_attribute(fr_onnx_reader *reader, fr_wire message) {
  enum { NAME = 1, FLOAT, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS };
  enum { TYPE = 20, REFERENCE = 21, SPARSE_TENSOR = 22 };
  fr_onnx_attribute attribute = {.name = "", .reference = ""};
  int64_t declared = 0;
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == NAME) attribute.name = read_string(reader, &field);
    if (field.number == REFERENCE) attribute.reference = read_string(reader, &field);
    if (field.number == TYPE) declared = fr_field_integer(&field);
    if (field.number == INT || field.number == INTS) read_integers(reader, field, &attribute);
    if (field.number == FLOAT || field.number == FLOATS) read_floats(reader, field, &attribute);
    if (field.number == STRING || field.number == STRINGS)
      FR_PUSH(reader->arena, &attribute.strings, read_string(reader, &field));
    if (field.number == GRAPH) attribute.graph = read_graph(reader, fr_field_message(&field));
    if (field.number == TENSOR || field.number == SPARSE_TENSOR) {
      fr_wire inner = fr_field_message(&field);
      fr_onnx_tensor tensor = field.number == TENSOR ? fr_read_onnx_tensor(reader, inner)
                                                     : read_sparse_tensor(reader, inner);
      attribute.tensor = FR_COPY(reader->arena, fr_onnx_tensor, &tensor, 1);
    }
  }
  settle_kind(reader, &attribute, declared);
  return attribute;
}

// PyTorch lists the scopes as "['', 'encoder', 'encoder.0', 'add_3']". The last is the op's own.
static const char *innermost_module(fr_onnx_reader *reader, fr_bytes list) {
  size_t quotes[4]; // from the end
  size_t found = 0;
  for (size_t i = list.size; i-- > 0 && found < FR_COUNT(quotes);)
    if (list.data[i] == '\'') quotes[found++] = i;
  if (found < FR_COUNT(quotes)) return "";
  return fr_onnx_string(reader, (fr_bytes){list.data + quotes[3] + 1, quotes[2] - quotes[3] - 1});
}

// PyTorch's older exporter names a node "/encoder/layer.0/Add".
static const char *module_in_name(fr_onnx_reader *reader, const char *name) {
  const char *last = strrchr(name, '/');
  if (name[0] != '/' || last == name) return "";
  char *module = fr_copy_string(reader->arena, name + 1, (size_t)(last - name - 1));
  for (char *slash = strchr(module, '/'); slash; slash = strchr(slash, '/')) *slash = '.';
  return module;
}

static fr_onnx_node read_node(fr_onnx_reader *reader, fr_wire message) {
  enum { INPUT = 1, OUTPUT, NAME, OP_TYPE, ATTRIBUTE, DOMAIN = 7, OVERLOAD, METADATA };
  fr_onnx_node node = {.name = "", .op = "", .overload = "", .domain = "", .scope = ""};
  fr_arena *arena = reader->arena;
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == INPUT) FR_PUSH(arena, &node.inputs, read_string(reader, &field));
    if (field.number == OUTPUT) FR_PUSH(arena, &node.outputs, read_string(reader, &field));
    if (field.number == NAME) node.name = read_string(reader, &field);
    if (field.number == OP_TYPE) node.op = read_string(reader, &field);
    if (field.number == DOMAIN) node.domain = read_domain(reader, &field);
    if (field.number == OVERLOAD) node.overload = read_string(reader, &field);
    if (field.number == ATTRIBUTE)
      FR_PUSH(arena, &node.attributes, read_attribute(reader, fr_field_message(&field)));
    fr_bytes scopes;
    if (field.number == METADATA &&
        fr_onnx_entry(fr_field_message(&field), "pkg.torch.onnx.name_scopes", &scopes))
      node.scope = innermost_module(reader, scopes);
  }
  if (!*node.op) fr_wire_fail(&message, "a node has no operator");
  if (!*node.scope) node.scope = module_in_name(reader, node.name);
  return node;
}

// ---- Graphs, functions and the model

static const fr_onnx_graph *read_graph(fr_onnx_reader *reader, fr_wire message) {
  enum { NODE = 1, INITIALIZER = 5, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 };
  fr_arena *arena = reader->arena;
  fr_onnx_graph *graph = FR_NEW(arena, fr_onnx_graph, 1);
  if (++reader->nesting > FR_ONNX_MAX_NESTING && !reader->fault.cause)
    fr_onnx_stop(reader, fr_fail(reader->report, FR_UNSUPPORTED, reader->path,
                                 "graphs are nested more than %d deep", FR_ONNX_MAX_NESTING));
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == NODE)
      FR_PUSH(arena, &graph->nodes, read_node(reader, fr_field_message(&field)));
    if (field.number == INITIALIZER)
      FR_PUSH(arena, &graph->initializers, fr_read_onnx_tensor(reader, fr_field_message(&field)));
    if (field.number == SPARSE_INITIALIZER)
      FR_PUSH(arena, &graph->initializers, read_sparse_tensor(reader, fr_field_message(&field)));
    if (field.number == INPUT)
      FR_PUSH(arena, &graph->inputs, read_value(reader, fr_field_message(&field)));
    if (field.number == OUTPUT)
      FR_PUSH(arena, &graph->outputs, read_value(reader, fr_field_message(&field)));
  }
  reader->nesting--;
  return graph;
}

static fr_onnx_opset read_opset(fr_onnx_reader *reader, fr_wire message) {
  enum { DOMAIN = 1, VERSION = 2 };
  fr_onnx_opset opset = {.domain = ""};
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == DOMAIN) opset.domain = read_domain(reader, &field);
    if (field.number == VERSION) opset.version = fr_field_integer(&field);
  }
  return opset;
}

static fr_onnx_function read_function(fr_onnx_reader *reader, fr_wire message) {
  enum { NAME = 1, INPUT = 4, OUTPUT, NODE = 7, OPSET = 9, DOMAIN, DEFAULT, OVERLOAD = 13 };
  fr_onnx_function function = {.name = "", .domain = "", .overload = ""};
  fr_arena *arena = reader->arena;
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == NAME) function.name = read_string(reader, &field);
    if (field.number == DOMAIN) function.domain = read_domain(reader, &field);
    if (field.number == OVERLOAD) function.overload = read_string(reader, &field);
    if (field.number == INPUT)
      FR_PUSH(arena, &function.body.inputs, (fr_onnx_value){.name = read_string(reader, &field)});
    if (field.number == OUTPUT)
      FR_PUSH(arena, &function.body.outputs, (fr_onnx_value){.name = read_string(reader, &field)});
    if (field.number == NODE)
      FR_PUSH(arena, &function.body.nodes, read_node(reader, fr_field_message(&field)));
    if (field.number == OPSET)
      FR_PUSH(arena, &function.opsets, read_opset(reader, fr_field_message(&field)));
    if (field.number == DEFAULT)
      FR_PUSH(arena, &function.defaults, read_attribute(reader, fr_field_message(&field)));
  }
  return function;
}

enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };

bool fr_looks_like_onnx(fr_bytes file) {
  if (file.size == 0) return false;
  if (file.data[0] == (MODEL_IR_VERSION << 3 | FR_WIRE_VARINT))
    return true; // as most writers start
  fr_wire_fault fault = {0};
  fr_wire message = {file, &fault};
  bool has_graph = false;
  for (fr_field field; fr_next_field(&message, &field);)
    has_graph |= field.number == MODEL_GRAPH && field.type == FR_WIRE_BYTES;
  return has_graph && !fault.cause;
}

fr_status fr_read_onnx(fr_arena *arena, fr_bytes file, const char *path, bool may_lack_data,
                       fr_onnx_model *model, fr_report *report) {
  fr_onnx_reader reader = {arena, path, report, may_lack_data,
                           .external = {.arena = arena, .model_path = path}};
  fr_wire message = {file, &reader.fault};
  *model = (fr_onnx_model){0};
  for (fr_field field; fr_next_field(&message, &field);) {
    if (field.number == MODEL_GRAPH) model->graph = read_graph(&reader, fr_field_message(&field));
    if (field.number == MODEL_OPSET)
      FR_PUSH(arena, &model->opsets, read_opset(&reader, fr_field_message(&field)));
    if (field.number == MODEL_FUNCTION)
      FR_PUSH(arena, &model->functions, read_function(&reader, fr_field_message(&field)));
  }
  if (reader.status != FR_OK) return reader.status;
  if (!model->graph) fr_wire_fail(&message, "no graph was found");
  if (!model->opsets.count) fr_wire_fail(&message, "no opset was found");
  if (!reader.fault.cause) return FR_OK;
  return fr_fail(report, FR_INVALID, path,
                 "the ONNX file is cut short or damaged: %s (at byte %td of %zu)",
                 reader.fault.cause, reader.fault.at - file.data, file.size);
}
