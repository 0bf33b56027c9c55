// mock_gpu.c: a strict stand-in for libcuda or, with MOCK_HIP, libamdhip64. The host cannot touch
// its memory, nothing in a stream happens until that is waited for, and every object belongs to a
// device. MOCK_GPU_ARCHITECTURE ("8.6" or "gfx1100") and MOCK_GPU_DEVICES say what it finds.
// With MOCK_GPU_INTERPRETS set, it runs PTX.
#include "mock_gpu.h"

#include "module/program.h"
#include "ptx/ptx.h"
#include "runtime/cuda_hip_calls.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists of parameters
#if MOCK_HIP
#define NAMED(cuda, hip) hip
#else
#define NAMED(cuda, hip) cuda
#endif
#define DECLARE_PAIRED(field, cuda, hip, parameters)                                               \
  FR_API vendor_result NAMED(cuda, hip) parameters;
#define DECLARE_OWN(result, symbol, parameters) FR_API result symbol parameters;
#define NUMBER(name, value, vendors) name = value,
// NOLINTEND(bugprone-macro-parentheses)
FR_PAIRED_CALLS(DECLARE_PAIRED)
FR_CUDA_CALLS(DECLARE_OWN)
FR_HIP_CALLS(DECLARE_OWN)
enum { FR_CUDA_NUMBERS(NUMBER) INVALID_VALUE = 1, BAD_IMAGE = 218 };
enum { MOST_BYTES = 1 << 30, MOST_ARGUMENTS = 32 };

FR_API mock_gpu_state mock_gpu;

typedef struct work {
  struct work *next;
  void *to;
  const void *from; // NULL for zeros
  size_t count;     // of bytes or tasks
  fr_kernel_code *code;
  int64_t arguments[MOST_ARGUMENTS];
  uint32_t first_fault;
} work;

typedef enum { MEMORY, STREAM, EVENT, MODULE, FUNCTION } object_kind;

typedef struct object {
  struct object *next, *module;
  object_kind kind;
  int device;
  char *data;
  size_t bytes;
  work *pending;
  unsigned long long code;
  unsigned argument_count;
  fr_arena arena;
  ptx_kernels kernels; // of a module that is interpreted
  const ptx_kernel *kernel;
} object;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static object *objects;
static bool is_started;
static _Thread_local int current = MOCK_HIP ? 0 : -1;

static int misuse(const char *what) {
  (void)fprintf(stderr, "mock GPU: %s\n", what);
  mock_gpu.misuses++;
  return INVALID_VALUE;
}

static int begin(bool may_fail) {
  pthread_mutex_lock(&lock);
  if (!is_started) return misuse("a call before init");
  if (!may_fail || mock_gpu.fail_in == 0) return 0;
  mock_gpu.fail_in--;
  return mock_gpu.fail_in == 0 ? mock_gpu.fail_with : 0;
}

static int end(int result) {
  pthread_mutex_unlock(&lock);
  return result;
}

// Runs `body`, an expression that gives the result, under the lock.
#define SERVE(may_fail, body)                                                                      \
  int refusal = begin(may_fail);                                                                   \
  return end(refusal ? refusal : (body))

static int make(object_kind kind, void **made) {
  if (current < 0) return misuse("no context is current");
  object *thing = calloc(1, sizeof *thing);
  if (!thing) return VENDOR_OUT_OF_MEMORY;
  *thing = (object){objects, .kind = kind, .device = current};
  *made = objects = thing;
  mock_gpu.objects += kind != FUNCTION;
  return 0;
}

static object *find(object_kind kind, const void *handle, size_t bytes) {
  uintptr_t at = (uintptr_t)handle;
  for (object *thing = objects; thing; thing = thing->next) {
    uintptr_t start = (uintptr_t)thing->data;
    bool is_it =
        kind == MEMORY ? at >= start && at + bytes <= start + thing->bytes : handle == thing;
    if (thing->kind == kind && is_it && thing->device == current) return thing;
  }
  misuse("an object is dead, too small, or not the current device's");
  return NULL;
}

static void protect(int protection) {
  for (object *thing = objects; thing; thing = thing->next)
    if (thing->kind == MEMORY) mprotect(thing->data, thing->bytes, protection);
}

static void perform(const work *w) {
  static _Alignas(FR_BUFFER_ALIGNMENT) char scratch[1 << 20];
  if (!w->code && w->from) memcpy(w->to, w->from, w->count);
  if (!w->code && !w->from) memset(w->to, 0, w->count);
  for (size_t task = 0; w->code && task < w->count; task++) {
    uint32_t fault = w->code(w->arguments, (int64_t)task, scratch), *status = w->to;
    if (fault && !*status) *status = w->first_fault + fault;
  }
}

static int drain(object *stream) {
  if (!stream) return INVALID_VALUE;
  protect(PROT_READ | PROT_WRITE);
  for (work *w; (w = stream->pending); free(w)) {
    perform(w);
    stream->pending = w->next;
  }
  protect(PROT_NONE);
  return 0;
}

static int discard(object *thing) {
  if (!thing) return INVALID_VALUE;
  if (thing->kind == STREAM) drain(thing);
  if (thing->kind == MEMORY) munmap(thing->data, thing->bytes);
  for (object **link = &objects, *item; (item = *link);) {
    bool goes = item == thing || item->module == thing;
    if (goes) *link = item->next;
    if (goes && item != thing) free(item);
    if (!goes) link = &item->next;
  }
  fr_arena_free(&thing->arena);
  free(thing);
  mock_gpu.objects--;
  return 0;
}

static int queue(void *handle, work w) {
  object *stream = find(STREAM, handle, 0);
  if (w.count == 0) return misuse("an empty copy or grid");
  work *added = stream ? malloc(sizeof *added) : NULL;
  if (!added) return INVALID_VALUE;
  *added = w;
  work **last = &stream->pending;
  while (*last) last = &(*last)->next;
  *last = added;
  return 0;
}

// ---- Devices

static const char *setting(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value ? value : otherwise;
}

static int device_count(void) { return (int)strtol(setting("MOCK_GPU_DEVICES", "2"), NULL, 10); }

static int answer(int *place, int value) {
  *place = value;
  return 0;
}

static int become(int device) {
  int rest = MOCK_HIP ? 0 : -1;
  mock_gpu.entered += (device != rest) - (current != rest);
  return answer(&current, device);
}

int NAMED(cuInit, hipInit)(unsigned flags) {
  is_started = device_count() > 0;
  if (!is_started) return VENDOR_NO_DEVICE;
  SERVE(true, flags ? misuse("flags for init") : 0);
}

int NAMED(cuDeviceGetCount, hipGetDeviceCount)(int *count) {
  SERVE(true, answer(count, device_count()));
}

// A handle need not be the index.
int NAMED(cuDeviceGet, hipDeviceGet)(int *device, int index) {
  SERVE(true, answer(device, 100 + index));
}

int NAMED(cuDeviceGetName, hipDeviceGetName)(char *name, int size, int device) {
  SERVE(true, snprintf(name, (size_t)size, "Mock %d", device - 100) < 0);
}

#if MOCK_HIP
const char *hipGetErrorName(int error) {
  return error == VENDOR_OUT_OF_MEMORY ? "hipErrorOutOfMemory" : "hipErrorMock";
}
int hipGetLastError(void) { return 0; }
int hipGetDevice(int *device) { SERVE(false, answer(device, current)); }
int hipSetDevice(int device) { SERVE(false, become(device)); }

int hipGetDeviceProperties(void *properties, int device) {
  char *bytes = memset(properties, 0, 1024);
  (void)snprintf(bytes, HIP_NAME_BYTES, "Not a gfx803, but mock %d", device);
  SERVE(true,
        snprintf(bytes + 396, 256, "%s:xnack-", setting("MOCK_GPU_ARCHITECTURE", "gfx942")) < 0);
}
#else
static char contexts[16];

int cuGetErrorName(int error, const char **name) {
  *name = error == VENDOR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_MOCK";
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  char *minor;
  long major = strtol(setting("MOCK_GPU_ARCHITECTURE", "8.6"), &minor, 10);
  SERVE(true,
        device < 100
            ? misuse("an index for a device")
            : answer(value,
                     (int)(attribute == CAPABILITY_MAJOR ? major : strtol(minor + 1, NULL, 10))));
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = &contexts[device - 100];
  SERVE(true, 0);
}

int cuCtxPushCurrent_v2(void *context) {
  SERVE(false, current >= 0 ? misuse("a context was left pushed")
                            : become((int)((char *)context - contexts)));
}

int cuCtxPopCurrent_v2(void **context) {
  *context = NULL;
  SERVE(false, current < 0 ? misuse("no context to pop") : become(-1));
}
#endif

// ---- Memory

static int allocate(void **data, size_t bytes) {
  void *made = NULL;
  if (bytes == 0) return misuse("an empty allocation");
  int result = bytes > MOST_BYTES ? VENDOR_OUT_OF_MEMORY : make(MEMORY, &made);
  if (result) return result;
  object *thing = made;
  thing->bytes = bytes;
  *data = thing->data = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(thing->data, 0xa5, bytes);
  mock_gpu.allocations++;
  return mprotect(thing->data, bytes, PROT_NONE);
}

int NAMED(cuMemAlloc_v2, hipMalloc)(void **data, size_t bytes) {
  SERVE(true, allocate(data, bytes));
}

// It waits for nothing, so work that still uses the memory crashes.
int NAMED(cuMemFree_v2, hipFree)(void *data) { SERVE(false, discard(find(MEMORY, data, 1))); }

static int copy(void *to, const void *from, size_t bytes, const void *ours, const void *ours_too,
                void *stream) {
  if (!find(MEMORY, ours, bytes) || !find(MEMORY, ours_too, bytes)) return INVALID_VALUE;
  return queue(stream, (work){.to = to, .from = from, .count = bytes});
}

int NAMED(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(void *to, const void *from, size_t bytes,
                                                    void *stream) {
  SERVE(true, copy(to, from, bytes, to, to, stream));
}

int NAMED(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)(void *to, void *from, size_t bytes,
                                                    void *stream) {
  SERVE(true, copy(to, from, bytes, from, from, stream));
}

int NAMED(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync)(void *to, void *from, size_t bytes,
                                                    void *stream) {
  SERVE(true, copy(to, from, bytes, to, from, stream));
}

int NAMED(cuMemsetD8Async, hipMemsetD8Async)(void *data, unsigned char value, size_t bytes,
                                             void *stream) {
  SERVE(true, value ? misuse("the mock fills only with zeros")
                    : copy(data, NULL, bytes, data, data, stream));
}

// ---- Code

static int load(void **module, const char *image, unsigned count, const int *options,
                void **values) {
  if (strncmp(image, "bad", 3) == 0) {
    if (count == 2 && options[0] == ERROR_LOG && options[1] == ERROR_LOG_BYTES)
      (void)snprintf(values[0], (uintptr_t)values[1], "line 1: that is no PTX");
    return BAD_IMAGE;
  }
  mock_gpu.loads++;
  int result = make(MODULE, module);
  if (result || !getenv("MOCK_GPU_INTERPRETS")) return result;
  object *thing = *module;
  const char *problem = ptx_read(&thing->arena, image, &thing->kernels);
  return problem ? misuse(problem) : 0;
}

int NAMED(cuModuleLoadDataEx, hipModuleLoadDataEx)(void **module, const void *image, unsigned count,
                                                   int *options, void **values) {
  SERVE(true, load(module, image, count, options, values));
}

int NAMED(cuModuleUnload, hipModuleUnload)(void *module) {
  SERVE(false, discard(find(MODULE, module, 0)));
}

static int get_function(void **function, object *module, const char *name) {
  int result = module ? make(FUNCTION, function) : INVALID_VALUE;
  if (result) return result;
  object *thing = *function;
  thing->module = module;
  FR_EACH (kernel, &module->kernels)
    if (strcmp(kernel->name, name) == 0) thing->kernel = kernel;
  (void)sscanf(name, MOCK_KERNEL_NAME, &thing->code, &thing->argument_count);
  return 0;
}

int NAMED(cuModuleGetFunction, hipModuleGetFunction)(void **function, void *module,
                                                     const char *name) {
  SERVE(true, get_function(function, find(MODULE, module, 0), name));
}

static bool is_allocated(uint64_t address, size_t bytes) {
  return find(MEMORY, (void *)(uintptr_t)address, bytes); // NOLINT(performance-no-int-to-ptr)
}

static int interpret(const ptx_kernel *kernel, unsigned tasks, unsigned width, void *stream,
                     void **parameters) {
  fr_arena arena = {0};
  drain(stream);
  protect(PROT_READ | PROT_WRITE);
  const char *problem = ptx_run(&arena, kernel, tasks, width, parameters, is_allocated);
  protect(PROT_NONE);
  int result = problem ? misuse(problem) : 0;
  fr_arena_free(&arena);
  return result;
}

static int launch(const object *function, unsigned tasks, unsigned width, void *stream,
                  void **parameters) {
  if (!function || !find(STREAM, stream, 0)) return INVALID_VALUE;
  mock_gpu.launches++;
  mock_gpu.last_device = current;
  mock_gpu.last_stream = stream;
  if (function->kernel) return interpret(function->kernel, tasks, width, stream, parameters);
  if (!function->code) return 0;
  unsigned count = function->argument_count;
  work w = {.count = tasks,
            .code =
                (fr_kernel_code *)(uintptr_t)function->code, // NOLINT(performance-no-int-to-ptr)
            .to = *(void **)parameters[count],
            .first_fault = *(uint32_t *)parameters[count + 1]};
  for (unsigned i = 0; i < count; i++) w.arguments[i] = *(int64_t *)parameters[i];
  return find(MEMORY, w.to, sizeof(uint32_t)) ? queue(stream, w) : INVALID_VALUE;
}

int NAMED(cuLaunchKernel, hipModuleLaunchKernel)(void *function, unsigned x, unsigned y, unsigned z,
                                                 unsigned width, unsigned height, unsigned depth,
                                                 unsigned shared_bytes, void *stream,
                                                 void **parameters, void **extra) {
  bool is_plain =
      y * z * height * depth == 1 && width > 0 && width <= 1024 && !shared_bytes && !extra;
  SERVE(true, is_plain ? launch(find(FUNCTION, function, 0), x, width, stream, parameters)
                       : misuse("an odd launch"));
}

// ---- Streams and events

int NAMED(cuStreamCreate, hipStreamCreateWithFlags)(void **stream, unsigned flags) {
  SERVE(true,
        flags ? misuse("a stream that does not wait for the default one") : make(STREAM, stream));
}

int NAMED(cuStreamDestroy_v2, hipStreamDestroy)(void *stream) {
  SERVE(false, discard(find(STREAM, stream, 0)));
}

// A failure comes after the work, as that of a kernel would.
int NAMED(cuStreamSynchronize, hipStreamSynchronize)(void *stream) {
  int refusal = begin(true), result = drain(find(STREAM, stream, 0));
  mock_gpu.waits++;
  return end(refusal ? refusal : result);
}

int NAMED(cuEventCreate, hipEventCreateWithFlags)(void **event, unsigned flags) {
  SERVE(true, flags ? misuse("an event that keeps no time") : make(EVENT, event));
}

int NAMED(cuEventDestroy_v2, hipEventDestroy)(void *event) {
  SERVE(false, discard(find(EVENT, event, 0)));
}

int NAMED(cuEventRecord, hipEventRecord)(void *event, void *stream) {
  SERVE(true, !find(EVENT, event, 0) || !find(STREAM, stream, 0));
}

int NAMED(cuEventElapsedTime, hipEventElapsedTime)(float *milliseconds, void *first, void *second) {
  *milliseconds = 2;
  SERVE(true, !find(EVENT, first, 0) || !find(EVENT, second, 0));
}
