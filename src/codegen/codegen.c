// codegen.c: drives LLVM. Each kernel and each host program is a unit of its own, and threads take
// units in turn, each with its own context and target machine.
#include "codegen/codegen.h"

#include "base/integer.h"
#include "base/report.h"
#include "codegen/emitter.h"
#include "codegen/gpu/gpu.h"
#include "codegen/image.h"
#include "codegen/link.h"
#include "codegen/opencl/opencl.h"
#include "codegen/target.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef enum { LLVM_TEXT = FR_LIST_LLVM, ASSEMBLY = FR_LIST_ASSEMBLY, OBJECT } product;

typedef struct {
  fr_bytes output;
  const char *failure; // LLVM's words
} unit;

typedef struct {
  const fr_plan *plan;
  const fr_machine *machine, *host; // of the kernels, and of the host programs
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

// Left alone, LLVM would print a code generator's complaints, and exit on an error.
static void keep_error(LLVMDiagnosticInfoRef diagnostic, void *state) {
  char **error = state;
  if (!*error && LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
    *error = LLVMGetDiagInfoDescription(diagnostic);
}

// The context owns the module, which is NULL if LLVM cannot read a GPU's functions.
static fr_emitter start_emitter(fr_arena *arena, const fr_machine *machine,
                                LLVMTargetMachineRef target) {
  LLVMContextRef context = LLVMContextCreate();
  fr_arena_defer(arena, release_context, context);
  fr_emitter e = {.arena = arena,
                  .machine = machine,
                  .context = context,
                  .module = machine->gpu ? fr_vendor_module(context, machine->gpu)
                                         : LLVMModuleCreateWithNameInContext("ferrule", context),
                  .i1 = LLVMInt1TypeInContext(context),
                  .i8 = LLVMInt8TypeInContext(context),
                  .i32 = LLVMInt32TypeInContext(context),
                  .i64 = LLVMInt64TypeInContext(context),
                  .pointer = LLVMPointerTypeInContext(context, 0)};
  if (!e.module) return e;
  e.builder = LLVMCreateBuilderInContext(context);
  fr_arena_defer(arena, release_builder, e.builder);
  e.hoister = LLVMCreateBuilderInContext(context);
  fr_arena_defer(arena, release_builder, e.hoister);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target);
  LLVMSetModuleDataLayout(e.module, layout);
  LLVMDisposeTargetData(layout);
  LLVMSetTarget(e.module, fr_llvm_target_of(machine).triple);
  return e;
}

static const char *kept_message(fr_arena *arena, char *message) {
  fr_arena_defer(arena, release_message, message);
  return message;
}

// Checks, tidies and translates a module. What it gives lives in `arena`.
static unit translate(fr_arena *arena, const fr_emitter *e, LLVMTargetMachineRef target,
                      product wanted) {
  LLVMModuleRef module = e->module;
  char **complaint = FR_NEW(arena, char *, 1);
  LLVMContextSetDiagnosticHandler(e->context, keep_error, (void *)complaint);
  char *message = NULL;
  bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  kept_message(arena, message);
  if (is_broken) return (unit){.failure = message};
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, fr_llvm_target_of(e->machine).passes, target, options);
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
  bool is_text = wanted == ASSEMBLY || fr_device_of(e->machine) == FR_CUDA;
  LLVMCodeGenFileType type = is_text ? LLVMAssemblyFile : LLVMObjectFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(target, module, type, &message, &buffer))
    return (unit){.failure = kept_message(arena, message)};
  fr_arena_defer(arena, release_buffer, buffer);
  if (*complaint) return (unit){.failure = kept_message(arena, *complaint)};
  size_t size = LLVMGetBufferSize(buffer); // copied, since an object must be aligned to be read
  return (unit){.output = {fr_duplicate(arena, LLVMGetBufferStart(buffer), size, 1), size}};
}

typedef struct {
  worker *owner;
  LLVMTargetMachineRef targets[2]; // for CPUs and for GPUs, each made when it is first needed
  int number;
  fr_arena arena; // freed after each unit
} task;

static const char *kernel_symbol(fr_arena *arena, const fr_plan *plan, int number) {
  return fr_format(arena, "%s_%d", plan->kernels.items[number]->name, number);
}

static unit write_opencl(task *t, const fr_plan *plan) {
  fr_text text = {.arena = &t->arena};
  fr_write_opencl_kernel(&text, kernel_symbol(&t->arena, plan, t->number),
                         plan->kernels.items[t->number]);
  return (unit){
      .output = {fr_duplicate(&t->owner->arena, text.bytes, text.length, 1), text.length}};
}

static unit build_with_llvm(task *t, const fr_plan *plan, const fr_machine *machine) {
  LLVMTargetMachineRef *target = &t->targets[machine->gpu != NULL];
  if (!*target) *target = fr_create_llvm_target(&t->owner->arena, machine);
  fr_emitter e = start_emitter(&t->arena, machine, *target);
  if (!e.module) return (unit){.failure = "it cannot read this GPU's functions"};
  int program = t->number - plan->kernels.count;
  if (program >= 0)
    fr_emit_host(&e, fr_format(e.arena, "function_%d", program), &plan->programs.items[program]);
  else
    fr_emit_kernel(&e, kernel_symbol(e.arena, plan, t->number), plan->kernels.items[t->number]);
  return translate(&t->owner->arena, &e, *target, t->owner->work->wanted);
}

static fr_status compile_unit(void *state) {
  task *t = state;
  const workload *work = t->owner->work;
  const fr_machine *machine = t->number < work->plan->kernels.count ? work->machine : work->host;
  work->units[t->number] =
      machine->is_opencl ? write_opencl(t, work->plan) : build_with_llvm(t, work->plan, machine);
  return FR_OK;
}

// Runs inside the worker's arena, so that the unit's is freed if either runs out.
static fr_status compile_in_own_arena(void *state) {
  task *t = state;
  return fr_arena_run(&t->arena, compile_unit, t, NULL);
}

static fr_status take_units(void *state) {
  worker *w = state;
  task t = {.owner = w};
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

static fr_status join_gpu_kernels(fr_plan *plan, const workload *work, fr_bytes *image,
                                  fr_report *report) {
  fr_tables *tables = &plan->tables;
  fr_bytes *pieces = FR_NEW(tables->arena, fr_bytes, plan->kernels.count);
  for (int i = 0; i < plan->kernels.count; i++) pieces[i] = work->units[i].output;
  FR_TRY(fr_make_image(tables->arena, work->machine, pieces, plan->kernels.count, image, report));
  for (int i = 0; i < plan->kernels.count; i++) {
    fr_kernel_record *record = &tables->kernels.items[i];
    record->entry = fr_add_string(tables, kernel_symbol(tables->arena, plan, i));
    record->workgroup_size = (uint32_t)plan->kernels.items[i]->threads;
    record->image_bytes = image->size;
    record->scratch_bytes = 0; // the image declares it, as shared memory
  }
  return FR_OK;
}

fr_status fr_generate_code(fr_plan *plan, const fr_machine *machine, const fr_machine *host,
                           int threads, fr_code *code, fr_report *report) {
  fr_tables *tables = &plan->tables;
  workload work = {plan, machine, host, .wanted = OBJECT};
  FR_TRY(compile_units(tables->arena, &work, threads, report));
  fr_text linked = {.arena = tables->arena};
  for (int i = machine->gpu ? plan->kernels.count : 0; i < work.count; i++) {
    int program = i - plan->kernels.count;
    uint64_t *entry = program < 0 ? &tables->kernels.items[i].code_offset
                                  : &tables->functions.items[program].code_offset;
    FR_TRY(fr_link_object(&linked, work.units[i].output, entry, report));
  }
  *code = (fr_code){.native = {(const unsigned char *)linked.bytes, linked.length}};
  if (!machine->gpu || plan->kernels.count == 0) return FR_OK;
  return join_gpu_kernels(plan, &work, &code->device, report);
}

fr_status fr_list_code(const fr_plan *plan, const fr_machine *machine, const fr_machine *host,
                       int threads, fr_listing listing, fr_text *text, fr_report *report) {
  workload work = {plan, machine, host, .wanted = (product)listing};
  FR_TRY(compile_units(text->arena, &work, threads, report));
  for (int i = 0; i < work.count; i++)
    fr_append(text, work.units[i].output.data, work.units[i].output.size);
  return FR_OK;
}
