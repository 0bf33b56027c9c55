// tensor.c: the tensor dialect, and the flow and util ops that do the same jobs.
#include "import/linalg/lanes.h"
#include "import/linalg/slices.h"

// ---- New tensors

static fr_shape result_shape(fr_mlir_importer *m, const fr_mlir_op *op) {
  return fr_linalg_declared_shape(m, op, fr_linalg_result_type(m, op));
}

// Any contents would do. Zeros make each run give the same results.
static void lower_empty(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_shape shape = result_shape(m, op);
  fr_value zero = fr_integer(m->b, fr_linalg_result_dtype(m, op), 0);
  fr_mlir_give(m, op, 0, fr_broadcast(m->b, zero, &shape));
}

static void lower_splat(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_shape shape = result_shape(m, op);
  fr_mlir_give(m, op, 0, fr_broadcast(m->b, fr_mlir_operand(m, op, 0), &shape));
}

static void lower_from_elements(fr_mlir_importer *m, const fr_mlir_op *op) {
  int count = op->operands.count;
  if (count == 0) {
    lower_empty(m, op);
    return;
  }
  fr_shape shape = result_shape(m, op);
  fr_value *elements = fr_linalg_operands(m, op, 0, count);
  for (int i = 0; i < count; i++) elements[i] = fr_as_line(m->b, elements[i], 1, 0);
  fr_mlir_give(m, op, 0, fr_reshape(m->b, fr_concat(m->b, elements, count, 0), &shape));
}

// What a body that takes an index gives at each point: a scalar if that is the same everywhere.
static fr_value generate(fr_mlir_importer *m, const fr_mlir_op *op, const fr_shape *shape) {
  fr_lanes lanes = fr_all_lanes(shape);
  fr_value index[FR_MAX_RANK];
  for (int k = 0; k < shape->rank; k++) index[k] = fr_iota(m->b, shape, lanes.index[k]);
  return *fr_run_body(m, op, 0, &lanes, index, shape->rank, 1);
}

static void lower_generate(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_shape shape = result_shape(m, op);
  fr_mlir_give(m, op, 0, fr_broadcast(m->b, generate(m, op, &shape), &shape));
}

// ---- Shapes

static void lower_dim(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const fr_shape *shape = &fr_mlir_operand(m, op, 0)->shape;
  fr_expr axis = fr_mlir_operand_size(m, op, 1), rank = fr_size(b, shape->rank);
  fr_require(b, fr_times(fr_nonneg(axis), fr_unless(fr_at_least(axis, rank))),
             "axis {} is out of range for rank {}", axis, rank);
  fr_expr size = fr_size(b, 0);
  for (int k = 0; k < shape->rank; k++) size = fr_choose(fr_equal(axis, k), shape->dim[k], size);
  fr_mlir_give_item(m, op, 0, fr_size_item(size));
}

static void lower_rank(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_give_item(m, op, 0, fr_size_item(fr_size(m->b, fr_mlir_operand(m, op, 0)->shape.rank)));
}

// The static sizes of the new type must turn out to be right.
static void lower_cast(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const fr_mlir_type *type = fr_linalg_result_type(m, op);
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_dtype dtype = fr_mlir_dtype(m, type);
  bool changes_sign = fr_is_integer(dtype) && fr_is_integer(x->dtype) &&
                      fr_value_bits(dtype) == fr_value_bits(x->dtype);
  if ((dtype != x->dtype && !changes_sign) ||
      (type->has_rank && type->sizes.count != x->shape.rank))
    fr_reject(b, FR_INVALID, "%s is not a %s", fr_type_of(b, x), type->text);
  fr_shape shape = x->shape;
  for (int k = 0; k < type->sizes.count && b->status == FR_OK; k++)
    if (type->sizes.items[k] != FR_MLIR_DYNAMIC) shape.dim[k] = fr_size(b, type->sizes.items[k]);
  fr_mlir_give(m, op, 0, fr_cast(b, fr_conform(b, x, &shape), dtype));
}

// How many axes each group of the attribute `reassociation` has. Together they are 0, 1... rank -
// 1, or there are none, if every axis has size 1.
static fr_linalg_list read_groups(fr_mlir_importer *m, const fr_mlir_op *op, int rank) {
  const fr_mlir_attribute *groups = fr_mlir_find(op, "reassociation", FR_MLIR_ARRAY);
  fr_linalg_list lengths = {0};
  int next = 0;
  bool is_valid = groups && groups->items.count <= FR_MAX_RANK;
  for (int i = 0; is_valid && i < groups->items.count; i++) {
    FR_EACH (axis, &groups->items.items[i]->items) is_valid &= (*axis)->integer == next++;
    lengths.at[lengths.count++] = groups->items.items[i]->items.count;
  }
  if (is_valid && (next == rank || lengths.count == 0)) return lengths;
  fr_reject(m->b, FR_INVALID, "its groups do not list the %d axes in order", rank);
  return (fr_linalg_list){0};
}

static void lower_collapse(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_linalg_list groups = read_groups(m, op, x->shape.rank);
  fr_shape shape = {0};
  for (int i = 0, first = 0; i < groups.count; first += (int)groups.at[i++])
    fr_add_dim(m->b, &shape,
               fr_size_of_axes(m->b->pool, &x->shape, first, first + (int)groups.at[i]));
  fr_mlir_give(m, op, 0, fr_reshape(m->b, x, &shape));
}

// The only dynamic size in a group follows from the size that the group replaces.
static void infer_group(fr_builder *b, const int64_t *declared, int count, fr_expr whole,
                        fr_expr *sizes) {
  fr_expr known = fr_size(b, 1);
  int dynamic_count = 0, dynamic = 0;
  for (int k = 0; k < count; k++) {
    if (declared[k] != FR_MLIR_DYNAMIC) {
      known = fr_times(known, declared[k]);
      continue;
    }
    dynamic = k;
    dynamic_count++;
  }
  if (dynamic_count == 1 && known->constant > 0) sizes[dynamic] = fr_over(whole, known);
}

static void lower_expand(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  const fr_mlir_integers *declared = &fr_linalg_result_type(m, op)->sizes;
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_shape shape = {0};
  int next = 1;
  if (fr_mlir_find_entry(&op->attributes, "static_output_shape"))
    shape = fr_linalg_mixed_list(m, op, "static_output_shape", declared->count, &next);
  else
    FR_EACH (size, declared) fr_add_dim(b, &shape, fr_size(b, *size < 0 ? -1 : *size));
  fr_linalg_list groups = read_groups(m, op, shape.rank);
  if (!fr_need_rank(b, x, groups.count, groups.count, "the input")) return;
  for (int i = 0, first = 0; i < groups.count; first += (int)groups.at[i++])
    infer_group(b, declared->items + first, (int)groups.at[i], x->shape.dim[i], shape.dim + first);
  shape = fr_shape_of_sizes(b, (fr_sizes){shape.dim, shape.rank});
  fr_mlir_give(m, op, 0, fr_reshape(b, x, &shape));
}

static void lower_reshape(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_sizes sizes;
  sizes.at = fr_read_sizes(m->b, fr_mlir_operand(m, op, 1), &sizes.count);
  fr_shape shape = fr_shape_of_sizes(m->b, sizes);
  fr_mlir_give(m, op, 0, fr_reshape(m->b, fr_mlir_operand(m, op, 0), &shape));
}

// flow.tensor.reshape, and flow.tensor.bitcast between types of one width.
static void lower_reinterpret(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_shape shape = result_shape(m, op);
  fr_value x = fr_mlir_operand(m, op, 0);
  fr_dtype dtype = fr_linalg_result_dtype(m, op);
  if (fr_value_bits(dtype) != fr_value_bits(x->dtype))
    fr_reject(b, FR_UNSUPPORTED, "reading bits as a type of another width is not supported");
  fr_mlir_give(m, op, 0, fr_reshape(b, dtype == x->dtype ? x : fr_bitcast(b, x, dtype), &shape));
}

// ---- Elements. The indices are an op's last operands.

// Sets map[k] to an index, or to NULL where the next of `indices` gives it.
static void read_indices(fr_mlir_importer *m, const fr_mlir_op *op, int first, int rank,
                         fr_expr *map, fr_value *indices) {
  if (op->operands.count - rank < first) fr_reject(m->b, FR_INVALID, "it needs %d indices", rank);
  for (int k = 0; k < rank; k++) {
    fr_value index = fr_where_active(m, fr_mlir_operand(m, op, op->operands.count - rank + k), 0);
    bool is_size = !fr_present_lanes(m) && index->shape.rank == 0 && index->elements;
    map[k] = is_size ? index->elements[0] : NULL;
    if (!is_size) *indices++ = index;
  }
}

static void lower_extract(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_lanes *lanes = fr_present_lanes(m);
  fr_value x = fr_mlir_operand(m, op, 0), indices[FR_MAX_RANK];
  fr_expr map[FR_MAX_RANK];
  read_indices(m, op, 1, x->shape.rank, map, indices);
  const fr_shape *space = lanes ? &lanes->space : &(fr_shape){0};
  fr_mlir_give(m, op, 0, x->shape.rank ? fr_gather(m->b, x, space, map, indices) : x);
}

static void lower_insert(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value element = fr_as_scalar(m->b, fr_mlir_operand(m, op, 0));
  fr_value x = fr_mlir_operand(m, op, 1), indices[FR_MAX_RANK];
  fr_expr map[FR_MAX_RANK];
  read_indices(m, op, 2, x->shape.rank, map, indices);
  fr_mlir_give(m, op, 0, fr_scatter(m->b, x, element, map, indices, FR_COMBINE_REPLACE));
}

// ---- Parts

static void lower_extract_slice(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_give(m, op, 0, fr_read_declared_part(m, op, fr_mlir_operand(m, op, 0)));
}

static fr_value insert_slice(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_value *x = fr_linalg_operands(m, op, 0, 2);
  fr_part part = fr_part_of_op(m, op, x[1]->shape.rank);
  return fr_write_part(m->b, x[1], &part, x[0]);
}

static void lower_insert_slice(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_mlir_give(m, op, 0, insert_slice(m, op));
}

// It changes a shared output of the scf.forall around it.
static void lower_parallel_insert(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value changed = insert_slice(m, op);
  if (op->operands.count > 1) fr_mlir_bind(m, op->operands.items[1], fr_tensor_item(changed));
}

// The block of a flow op's first operand that starts at the operands after that one's sizes.
static fr_part flow_part(fr_mlir_importer *m, const fr_mlir_op *op, int rank, int *next) {
  *next = op->operands.count ? 1 + fr_linalg_dynamic_count(op->operands.items[0]->type) : 0;
  fr_part part = {.offsets.rank = rank, .sizes.rank = rank, .strides.rank = rank};
  for (int k = 0; k < rank; k++) {
    part.offsets.dim[k] = fr_mlir_operand_size(m, op, (*next)++);
    part.strides.dim[k] = fr_size(m->b, 1);
  }
  return part;
}

static void lower_flow_slice(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  int next;
  fr_part part = flow_part(m, op, x->shape.rank, &next);
  for (int k = 0; k < x->shape.rank; k++)
    part.sizes.dim[k] = fr_checked_size(m->b, fr_mlir_operand_size(m, op, next + k));
  fr_mlir_give(m, op, 0, fr_read_part(m->b, x, &part));
}

static void lower_flow_update(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_value x = fr_mlir_operand(m, op, 0);
  int next;
  fr_part part = flow_part(m, op, x->shape.rank, &next);
  fr_value piece = fr_mlir_operand(m, op, next);
  part.sizes = piece->shape;
  if (fr_need_rank(m->b, piece, x->shape.rank, x->shape.rank, "the update"))
    fr_mlir_give(m, op, 0, fr_write_part(m->b, x, &part, piece));
}

static void lower_pad(fr_mlir_importer *m, const fr_mlir_op *op) {
  fr_builder *b = m->b;
  fr_value x = fr_mlir_operand(m, op, 0);
  int next = 1;
  fr_shape before = fr_linalg_mixed_list(m, op, "static_low", x->shape.rank, &next);
  fr_shape after = fr_linalg_mixed_list(m, op, "static_high", x->shape.rank, &next);
  fr_value padded = fr_pad(b, x, before.dim, after.dim, fr_integer(b, x->dtype, 0));
  fr_value fill = generate(m, op, &padded->shape);
  if (fill->shape.rank == 0) {
    fr_mlir_give(m, op, 0, fr_pad(b, x, before.dim, after.dim, fill));
    return;
  }
  fr_value is_inside = fr_broadcast(b, fr_integer(b, FR_BOOL, true), &x->shape);
  is_inside = fr_pad(b, is_inside, before.dim, after.dim, fr_integer(b, FR_BOOL, false));
  fr_mlir_give(m, op, 0, fr_select(b, is_inside, padded, fill));
}

static void lower_concat(fr_mlir_importer *m, const fr_mlir_op *op) {
  const fr_value *pieces = fr_linalg_operands(m, op, 0, op->operands.count);
  int64_t axis = fr_linalg_integer(m, op, "dim");
  fr_mlir_give(m, op, 0, fr_concat(m->b, pieces, op->operands.count, axis));
}

// A hint to another compiler, or a move between devices: each result is the operand in its place.
static void pass_on(fr_mlir_importer *m, const fr_mlir_op *op) {
  if (op->operands.count < op->results.count)
    fr_reject(m->b, FR_INVALID, "it has too few operands");
  for (int i = 0; i < op->results.count && m->b->status == FR_OK; i++)
    fr_mlir_give_item(m, op, i, fr_mlir_item(m, op->operands.items[i]));
}

const fr_mlir_row fr_mlir_tensor_rows[] = {
    {"builtin.unrealized_conversion_cast", .lower = lower_cast},
    {"flow.dispatch.workload.ordinal", .lower = pass_on},
    {"flow.tensor.bitcast", .lower = lower_reinterpret},
    {"flow.tensor.clone", .lower = pass_on},
    {"flow.tensor.empty", .lower = lower_empty},
    {"flow.tensor.load", .lower = lower_extract},
    {"flow.tensor.reshape", .lower = lower_reinterpret},
    {"flow.tensor.slice", .lower = lower_flow_slice},
    {"flow.tensor.splat", .lower = lower_splat},
    {"flow.tensor.store", .lower = lower_insert},
    {"flow.tensor.tie_shape", .lower = pass_on},
    {"flow.tensor.trace", .lower = pass_on},
    {"flow.tensor.update", .lower = lower_flow_update},
    {"iree_tensor_ext.dispatch.workload.ordinal", .lower = pass_on},
    {"tensor.cast", .lower = lower_cast},
    {"tensor.collapse_shape", .lower = lower_collapse},
    {"tensor.concat", .lower = lower_concat},
    {"tensor.dim", .lower = lower_dim},
    {"tensor.empty", .lower = lower_empty},
    {"tensor.expand_shape", .lower = lower_expand},
    {"tensor.extract", .lower = lower_extract},
    {"tensor.extract_slice", .lower = lower_extract_slice},
    {"tensor.from_elements", .lower = lower_from_elements},
    {"tensor.generate", .lower = lower_generate},
    {"tensor.insert", .lower = lower_insert},
    {"tensor.insert_slice", .lower = lower_insert_slice},
    {"tensor.pad", .lower = lower_pad},
    {"tensor.parallel_insert_slice", .lower = lower_parallel_insert},
    {"tensor.rank", .lower = lower_rank},
    {"tensor.reshape", .lower = lower_reshape},
    {"tensor.splat", .lower = lower_splat},
    {"util.assume.int", .lower = pass_on},
    {"util.optimization_barrier", .lower = pass_on},
    {0},
};
