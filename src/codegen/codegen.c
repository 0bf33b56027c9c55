// codegen.c: drives LLVM. Each kernel and each host program is a unit of its own, and threads take
// units in turn, each with its own context and target machine.
#include "codegen/codegen.h"

#include "base/integer.h"
#include "base/report.h"
#include "codegen/emitter.h"
#include "codegen/link.h"
#include "codegen/target.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

// Generators vectorise and unroll by themselves, so LLVM only has to tidy up.
static const char passes[] = "function(sroa,early-cse,simplifycfg,loop-mssa(licm),adce)";

typedef enum { LLVM_TEXT = FR_LIST_LLVM, ASSEMBLY = FR_LIST_ASSEMBLY, OBJECT } product;

typedef struct {
  fr_bytes output;
  const char *failure; // LLVM's words
} unit;

typedef struct {
  const fr_plan *plan;
  const fr_machine *machine;
  product wanted;
  unit *units; // the kernels, then the host programs
  int count;
  atomic_int next;
} workload;

typedef struct {
  workload *work;
  fr_arena arena; // holds the outputs
  pthread_t thread;
  bool has_thread;
  fr_status status;
} worker;

void fr_set_llvm_fatal_handler(void (*handler)(const char *reason)) {
  LLVMResetFatalErrorHandler();
  if (handler) LLVMInstallFatalErrorHandler(handler);
}

static void release_context(void *context) { LLVMContextDispose(context); }
static void release_builder(void *builder) { LLVMDisposeBuilder(builder); }
static void release_buffer(void *buffer) { LLVMDisposeMemoryBuffer(buffer); }
static void release_message(void *message) { LLVMDisposeMessage(message); }

// The context owns the module.
static fr_emitter start_emitter(fr_arena *arena, const fr_machine *machine,
                                LLVMTargetMachineRef target) {
  LLVMContextRef context = LLVMContextCreate();
  fr_arena_defer(arena, release_context, context);
  fr_emitter e = {.arena = arena,
                  .machine = machine,
                  .context = context,
                  .module = LLVMModuleCreateWithNameInContext("ferrule", context),
                  .i1 = LLVMInt1TypeInContext(context),
                  .i8 = LLVMInt8TypeInContext(context),
                  .i32 = LLVMInt32TypeInContext(context),
                  .i64 = LLVMInt64TypeInContext(context),
                  .pointer = LLVMPointerTypeInContext(context, 0)};
  e.builder = LLVMCreateBuilderInContext(context);
  fr_arena_defer(arena, release_builder, e.builder);
  e.hoister = LLVMCreateBuilderInContext(context);
  fr_arena_defer(arena, release_builder, e.hoister);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target);
  LLVMSetModuleDataLayout(e.module, layout);
  LLVMDisposeTargetData(layout);
  LLVMSetTarget(e.module, fr_llvm_triple(machine));
  return e;
}

static const char *kept_message(fr_arena *arena, char *message) {
  fr_arena_defer(arena, release_message, message);
  return message;
}

// Checks, tidies and translates a module. What it gives lives in `arena`.
static unit translate(fr_arena *arena, LLVMModuleRef module, LLVMTargetMachineRef target,
                      product wanted) {
  char *message = NULL;
  bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  kept_message(arena, message);
  if (is_broken) return (unit){.failure = message};
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, passes, target, options);
  LLVMDisposePassBuilderOptions(options);
  if (error) {
    LLVMConsumeError(error);
    return (unit){.failure = "it does not know the list of passes"};
  }
  if (wanted == LLVM_TEXT) {
    const char *text = kept_message(arena, LLVMPrintModuleToString(module));
    return (unit){.output = {(const unsigned char *)text, strlen(text)}};
  }
  LLVMMemoryBufferRef buffer;
  LLVMCodeGenFileType type = wanted == OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(target, module, type, &message, &buffer))
    return (unit){.failure = kept_message(arena, message)};
  fr_arena_defer(arena, release_buffer, buffer);
  size_t size = LLVMGetBufferSize(buffer); // copied, since an object must be aligned to be read
  return (unit){.output = {fr_duplicate(arena, LLVMGetBufferStart(buffer), size, 1), size}};
}

typedef struct {
  worker *owner;
  LLVMTargetMachineRef target;
  int number;
  fr_arena arena; // freed after each unit
} task;

static fr_status compile_unit(void *state) {
  task *t = state;
  const workload *work = t->owner->work;
  const fr_plan *plan = work->plan;
  fr_emitter e = start_emitter(&t->arena, work->machine, t->target);
  int program = t->number - plan->kernels.count;
  if (program >= 0) {
    fr_emit_host(&e, fr_format(e.arena, "function_%d", program), &plan->programs.items[program]);
  } else {
    const fr_kernel *kernel = plan->kernels.items[t->number];
    fr_emit_kernel(&e, fr_format(e.arena, "%s_%d", kernel->name, t->number), kernel);
  }
  work->units[t->number] = translate(&t->owner->arena, e.module, t->target, work->wanted);
  return FR_OK;
}

// Runs inside the worker's arena, so that the unit's is freed if either runs out.
static fr_status compile_in_own_arena(void *state) {
  task *t = state;
  return fr_arena_run(&t->arena, compile_unit, t, NULL);
}

static fr_status take_units(void *state) {
  worker *w = state;
  task t = {.owner = w, .target = fr_create_llvm_target(&w->arena, w->work->machine)};
  while ((t.number = atomic_fetch_add(&w->work->next, 1)) < w->work->count) {
    fr_status status = fr_arena_run(&w->arena, compile_in_own_arena, &t, NULL);
    fr_arena_free(&t.arena);
    FR_TRY(status);
  }
  return FR_OK;
}

static void *run_worker(void *state) {
  worker *w = state;
  w->status = fr_arena_run(&w->arena, take_units, w, NULL);
  return NULL;
}

static void release_worker(void *state) { fr_arena_free(&((worker *)state)->arena); }

static fr_status compile_units(fr_arena *arena, workload *work, int threads, fr_report *report) {
  work->count = work->plan->kernels.count + work->plan->programs.count;
  work->units = FR_NEW(arena, unit, work->count);
  threads = (int)fr_max64(fr_min64(threads, work->count / 2), 1);
  worker *workers = FR_NEW(arena, worker, threads);
  for (int i = 0; i < threads; i++) {
    workers[i].work = work;
    fr_arena_defer(arena, release_worker, &workers[i]);
  }
  for (int i = 1; i < threads; i++)
    workers[i].has_thread = pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0;
  run_worker(&workers[0]);
  for (int i = 1; i < threads; i++)
    if (workers[i].has_thread) pthread_join(workers[i].thread, NULL);
  for (int i = 0; i < threads; i++)
    if (workers[i].status != FR_OK) return fr_fail(report, workers[i].status, "", "out of memory");
  for (int i = 0; i < work->count; i++)
    if (work->units[i].failure)
      return fr_fail(report, FR_INTERNAL, "", "LLVM refused generated code: %.300s",
                     work->units[i].failure);
  return FR_OK;
}

fr_status fr_generate_code(fr_plan *plan, const fr_machine *machine, int threads, fr_bytes *image,
                           fr_report *report) {
  fr_tables *tables = &plan->tables;
  workload work = {plan, machine, .wanted = OBJECT};
  FR_TRY(compile_units(tables->arena, &work, threads, report));
  fr_text linked = {.arena = tables->arena};
  for (int i = 0; i < work.count; i++) {
    int program = i - plan->kernels.count;
    uint64_t *entry = program < 0 ? &tables->kernels.items[i].code_offset
                                  : &tables->functions.items[program].code_offset;
    FR_TRY(fr_link_object(&linked, work.units[i].output, entry, report));
  }
  *image = (fr_bytes){(const unsigned char *)linked.bytes, linked.length};
  return FR_OK;
}

fr_status fr_list_code(const fr_plan *plan, const fr_machine *machine, fr_listing listing,
                       fr_text *text, fr_report *report) {
  workload work = {plan, machine, .wanted = (product)listing};
  FR_TRY(compile_units(text->arena, &work, 1, report));
  for (int i = 0; i < work.count; i++)
    fr_append(text, work.units[i].output.data, work.units[i].output.size);
  return FR_OK;
}
