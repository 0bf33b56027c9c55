// vendor_peers.c: times a matmul in cuBLAS or a convolution in cuDNN, and prints JSON.
// Usage: vendor_peers DEVICE RUNS KIND TYPE SIZE..., as workloads.py describes them.
// The headers give each function's type, and the libraries are whichever the host has.
#include <stdio.h>

#if __has_include(<cublas_v2.h>) && __has_include(<cudnn.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WARM_UP_RUNS = 3, MOST_RUNS = 10000 };

static _Noreturn void give_up(const char *what, const char *why) {
  (void)fprintf(stderr, "%s: %s\n", what, why);
  exit(3);
}

static void load(const char *stem, int newest, int oldest) {
  static const char *const folders[] = {"", "/usr/local/cuda/lib64/"};
  char name[128];
  for (int version = newest; version >= oldest; version--) {
    for (int i = 0; i < 2; i++) {
      (void)snprintf(name, sizeof name, "%slib%s.so.%d", folders[i], stem, version);
      if (dlopen(name, RTLD_NOW | RTLD_GLOBAL)) return;
    }
  }
  give_up(stem, "it is not installed");
}

static void *find(const char *symbol) {
  void *function = dlsym(RTLD_DEFAULT, symbol);
  if (!function) give_up(symbol, "no library has it");
  return function;
}

static void check(const char *symbol, int status) {
  char why[32];
  (void)snprintf(why, sizeof why, "failed with %d", status);
  if (status != 0) give_up(symbol, why);
}

// The header's macros give the symbol its version.
#define TEXT(symbol) #symbol
#define FOUND(symbol) ((__typeof__(&(symbol)))find(TEXT(symbol)))
#define CALL(symbol, ...) check(TEXT(symbol), (int)FOUND(symbol)(__VA_ARGS__))

typedef struct {
  const char *name;
  size_t bytes;
  cudaDataType in_cublas;
  cudnnDataType_t in_cudnn;
  uint32_t exponent, fraction; // the bits of 0.5, and those that may vary
} element;

static const element elements[] = {
    {"f16", 2, CUDA_R_16F, CUDNN_DATA_HALF, 0x3800, 0x83ff},
    {"bf16", 2, CUDA_R_16BF, CUDNN_DATA_BFLOAT16, 0x3f00, 0x807f},
    {"f32", 4, CUDA_R_32F, CUDNN_DATA_FLOAT, 0x3f000000, 0x807fffff},
    {"i8", 1, CUDA_R_8I, CUDNN_DATA_INT8, 0, 1},
};

static void *allocate(size_t bytes) {
  CUdeviceptr address;
  CALL(cuMemAlloc, &address, bytes ? bytes : 1);
  return (void *)address; // NOLINT(performance-no-int-to-ptr): the libraries take pointers
}

// Zeros would draw less power, and so run at a higher clock.
static void *draw(const element *type, size_t count) {
  char *values = malloc(count * type->bytes);
  if (!values) give_up("malloc", "out of memory");
  for (size_t i = 0; i < count; i++) {
    uint32_t bits = type->exponent | ((uint32_t)mrand48() & type->fraction);
    memcpy(values + i * type->bytes, &bits, type->bytes);
  }
  void *data = allocate(count * type->bytes);
  CALL(cuMemcpyHtoD, (CUdeviceptr)data, values, count * type->bytes);
  free(values);
  return data;
}

static double milliseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

static double times[WARM_UP_RUNS + MOST_RUNS];

#define TIME(runs, symbol, ...)                                                                    \
  do {                                                                                             \
    __typeof__(&(symbol)) work = FOUND(symbol);                                                    \
    CUresult (*finish)(CUstream) = FOUND(cuStreamSynchronize);                                     \
    for (int run = 0; run < WARM_UP_RUNS + (runs); run++) {                                        \
      double start = milliseconds();                                                               \
      int status = (int)work(__VA_ARGS__), ending = (int)finish(NULL);                             \
      times[run] = milliseconds() - start;                                                         \
      check(TEXT(symbol), status ? status : ending);                                               \
    }                                                                                              \
  } while (0)

// By columns, c = a b is c' = b' a'. For bytes, the fast kernels want b transposed.
static int time_matmul(int runs, const element *type, const int *sizes) {
  int m = sizes[0], n = sizes[1], k = sizes[2], is_integer = type->bytes == 1, version;
  union {
    float real;
    int32_t whole;
  } one = {.real = 1}, zero = {0};
  if (is_integer) one.whole = 1;
  load("cublas", CUBLAS_VER_MAJOR + 1, 11);
  cublasHandle_t handle;
  CALL(cublasCreate, &handle);
  void *a = draw(type, (size_t)m * k), *b = draw(type, (size_t)k * n);
  void *c = allocate((size_t)m * n * 4);
  TIME(runs, cublasGemmEx, handle, is_integer ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, n, m, k,
       &one, b, type->in_cublas, is_integer ? k : n, a, type->in_cublas, k, &zero, c,
       is_integer ? CUDA_R_32I : type->in_cublas, n,
       is_integer ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  CALL(cublasGetVersion, handle, &version);
  return version;
}

static cudnnTensorDescriptor_t picture(const element *type, const int *sizes, int channels) {
  cudnnTensorDescriptor_t made;
  CALL(cudnnCreateTensorDescriptor, &made);
  CALL(cudnnSetTensor4dDescriptor, made, CUDNN_TENSOR_NHWC, type->in_cudnn, sizes[0], channels,
       sizes[1], sizes[1]);
  return made;
}

// With the algorithm that cuDNN finds fastest. f32 is not rounded to TF32.
static int time_convolution(int runs, const element *type, const int *sizes) {
  size_t pixels = (size_t)sizes[0] * sizes[1] * sizes[1];
  int channels = sizes[2], filters = sizes[3], found = 0, best = 0;
  load("cudnn", CUDNN_MAJOR, 8);
  cudnnHandle_t handle;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t convolution;
  cudnnConvolutionFwdAlgoPerf_t ways[16];
  CALL(cudnnCreate, &handle);
  cudnnTensorDescriptor_t in = picture(type, sizes, channels), out = picture(type, sizes, filters);
  CALL(cudnnCreateFilterDescriptor, &filter);
  CALL(cudnnSetFilter4dDescriptor, filter, type->in_cudnn, CUDNN_TENSOR_NHWC, filters, channels, 3,
       3);
  CALL(cudnnCreateConvolutionDescriptor, &convolution);
  CALL(cudnnSetConvolution2dDescriptor, convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
       CUDNN_DATA_FLOAT);
  cudnnMathType_t math = type->bytes == 4 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
  CALL(cudnnSetConvolutionMathType, convolution, math);
  CALL(cudnnFindConvolutionForwardAlgorithm, handle, in, filter, convolution, out, 16, &found,
       ways);
  while (best < found && (ways[best].status != CUDNN_STATUS_SUCCESS ||
                          (math == CUDNN_FMA_MATH && ways[best].mathType != math)))
    best++;
  if (best == found) give_up("cudnn", "it has no algorithm for this");
  CALL(cudnnSetConvolutionMathType, convolution, ways[best].mathType);
  void *x = draw(type, pixels * channels), *w = draw(type, (size_t)9 * filters * channels);
  void *y = allocate(pixels * filters * type->bytes), *room = allocate(ways[best].memory);
  TIME(runs, cudnnConvolutionForward, handle, &(float){1}, in, x, filter, w, convolution,
       ways[best].algo, room, ways[best].memory, &(float){0}, out, y);
  return (int)FOUND(cudnnGetVersion)();
}

static int ascending(const void *a, const void *b) {
  double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

static int number(const char *word) { return (int)strtol(word, NULL, 10); }

int main(int count, char **words) {
  const element *type = NULL;
  for (size_t i = 0; count > 4 && i < sizeof elements / sizeof *elements; i++)
    if (strcmp(words[4], elements[i].name) == 0) type = &elements[i];
  int is_matmul = type && strcmp(words[3], "matmul") == 0, runs = type ? number(words[2]) : 0;
  if (count != (is_matmul ? 8 : 9) || runs < 1 || runs > MOST_RUNS)
    give_up("usage", "vendor_peers DEVICE RUNS matmul|convolution TYPE SIZE...");
  int sizes[4] = {0};
  for (int i = 5; i < count; i++) sizes[i - 5] = number(words[i]);

  CUdevice device;
  CUcontext context;
  load("cuda", 1, 1);
  CALL(cuInit, 0);
  CALL(cuDeviceGet, &device, number(words[1]));
  CALL(cuDevicePrimaryCtxRetain, &context, device);
  CALL(cuCtxSetCurrent, context);
  int version = (is_matmul ? time_matmul : time_convolution)(runs, type, sizes);
  double *timed = times + WARM_UP_RUNS;
  qsort(timed, (size_t)runs, sizeof *timed, ascending);
  printf("{\"median_ms\": %.6f, \"product\": \"%s %d\"}\n",
         (timed[(runs - 1) / 2] + timed[runs / 2]) / 2, is_matmul ? "cuBLAS" : "cuDNN", version);
  return 0;
}
#else
int main(void) {
  (void)fputs("the kit was made without the headers of cuBLAS and cuDNN\n", stderr);
  return 3;
}
#endif
