// exchange.c: one exchange among the ranks, as a swap with each peer that takes part.
#include "base/report.h"
#include "runtime/context.h"

#include <string.h>

typedef struct {
  int64_t start, sent, received;
} row;

// An exchange whose buffers are on the host.
typedef struct {
  const fr_call_state *call;
  const char *place, *op;
  const unsigned char *given, *table;
  unsigned char *taken;
  int64_t given_count, taken_count;
  size_t width;
} exchange;

static row row_of(const exchange *e, int peer) {
  row own;
  memcpy(&own, e->table + (size_t)peer * sizeof own, sizeof own);
  return own;
}

// The table is data like any other, so it is checked.
static bool lay_out(const exchange *e, const fr_member *member) {
  int64_t end = 0;
  for (int peer = 0; peer < member->ranks; peer++) {
    row own = row_of(e, peer);
    if (own.sent < 0) continue;
    if (own.start < 0 || own.sent > e->given_count - own.start || own.received < 0 ||
        own.received > e->taken_count - end || (peer == member->rank && own.sent != own.received))
      return false;
    member->starts[peer] = (size_t)end * e->width;
    end += own.received;
  }
  return end == e->taken_count;
}

static fr_status report_outcome(const exchange *e, fr_swap_outcome outcome, int peer) {
  fr_report *report = e->call->report;
  if (outcome == FR_SIZES_DIFFER)
    return fr_fail(report, FR_INVALID, e->place, "%s failed: rank %d has a tensor of another size",
                   e->op, peer);
  if (outcome == FR_SWAPPED) return FR_OK;
  return fr_fail(report, FR_DEVICE, e->place, "%s failed: rank %d %s", e->op, peer,
                 outcome == FR_PEER_LEFT ? "has left the job" : "cannot be reached");
}

// In each round, the ranks whose numbers add up to it are pairs.
static fr_status swap_with_each(const exchange *e) {
  fr_member *member = &e->call->context->member;
  if (!lay_out(e, member))
    return fr_fail(e->call->report, FR_INVALID, e->place,
                   "%s has parts that do not fit its tensors", e->op);
  for (int round = 0; round < member->ranks; round++) {
    int peer = (round + member->ranks - member->rank) % member->ranks;
    row own = row_of(e, peer);
    if (own.sent < 0) continue;
    fr_swap swap = {peer,
                    {e->given + (size_t)own.start * e->width, (size_t)own.sent * e->width},
                    e->taken + member->starts[peer],
                    (size_t)own.received * e->width};
    if (peer == member->rank)
      memcpy(swap.taken, swap.given.data, swap.taken_size);
    else
      FR_TRY(report_outcome(e, member->swap(member, swap), peer));
  }
  return FR_OK;
}

static fr_status swap_through_host(exchange e) {
  fr_context *context = e.call->context;
  const fr_queue *queue = &context->offload->queue;
  fr_report *report = e.call->report;
  size_t rows = (size_t)context->member.ranks * sizeof(row);
  size_t given = (size_t)e.given_count * e.width, taken = (size_t)e.taken_count * e.width;
  if (!fr_pages_reserve(&context->member.staging, rows + given + taken))
    return fr_fail(report, FR_NO_MEMORY, e.place, "%s failed: out of memory", e.op);
  unsigned char *host = context->member.staging.data, *destination = e.taken;
  FR_TRY(fr_queue_copy(queue, FR_TO_HOST, host, e.table, rows, report));
  FR_TRY(fr_queue_copy(queue, FR_TO_HOST, host + rows, e.given, given, report));
  FR_TRY(context->device->driver->wait(queue, report));
  e.table = host;
  e.given = host + rows;
  e.taken = host + rows + given;
  FR_TRY(swap_with_each(&e));
  FR_TRY(fr_queue_copy(queue, FR_TO_DEVICE, destination, e.taken, taken, report));
  return context->device->driver->wait(queue, report);
}

static unsigned char *memory_at(int64_t handle) {
  return (unsigned char *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}

fr_status fr_call_exchange(const fr_call_state *call, const int64_t *operands,
                           const fr_fault_record *source) {
  exchange e = {call,
                fr_module_string(call->module, source->place),
                fr_module_string(call->module, source->message),
                memory_at(operands[FR_EXCHANGE_GIVEN]),
                memory_at(operands[FR_EXCHANGE_TABLE]),
                memory_at(operands[FR_EXCHANGE_TAKEN]),
                operands[FR_EXCHANGE_GIVEN_COUNT],
                operands[FR_EXCHANGE_TAKEN_COUNT],
                (size_t)operands[FR_EXCHANGE_WIDTH]};
  const fr_member *member = &call->context->member;
  if (operands[FR_EXCHANGE_ROWS] != member->ranks || member->ranks == 0)
    return fr_fail(call->report, FR_INVALID, e.place, "%s is for %lld ranks, but the job has %d",
                   e.op, (long long)operands[FR_EXCHANGE_ROWS], member->ranks);
  if (!member->leave)
    return fr_fail(call->report, FR_DEVICE, e.place,
                   "%s failed: this rank left the job when an earlier call failed\n"
                   "  hint: every rank needs a new context",
                   e.op);
  return call->context->offload ? swap_through_host(e) : swap_with_each(&e);
}
