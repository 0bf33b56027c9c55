// embed.c: reads a handwritten digit with a compiled module and the runtime library alone.
//   build/ferrule compile examples/digits/model.onnx -o digits.frl && build/embed digits.frl
#include <ferrule/runtime.h>
#include <stdio.h>

static fr_status read_digit(fr_context *context, fr_report *report) {
  const char *drawing[8] = {".######.", ".....##.", "....##..", "..#####.",
                            "...##...", "...#....", "..##....", "..#....."};
  float ink[64];
  for (int i = 0; i < 64; i++) ink[i] = drawing[i / 8][i % 8] == '#' ? 1.0F : 0.0F;

  const int64_t shape[] = {1, 1, 8, 8};
  fr_tensor input = {.dtype = FR_F32, .rank = 4, .shape = shape, .data = ink, .bytes = sizeof ink};
  float probabilities[10] = {0};
  fr_tensor result = {.data = probabilities, .bytes = sizeof probabilities};
  fr_status status = fr_call(context, 0, &input, 1, &result, 1, report);
  if (status != FR_OK) return status;

  for (int digit = 0; digit < 10; digit++) printf("%d: %.4f\n", digit, probabilities[digit]);
  return FR_OK;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: embed DIGITS.frl\n", stderr);
    return 2;
  }
  fr_report *report = fr_report_create();
  fr_module *module = NULL;
  fr_context *context = NULL;
  fr_status status = report ? fr_module_load(argv[1], &module, report) : FR_NO_MEMORY;
  if (status == FR_OK) status = fr_context_create(module, NULL, &context, report);
  if (status == FR_OK) status = read_digit(context, report);
  if (status != FR_OK) fputs(report ? fr_report_text(report) : "out of memory\n", stderr);

  fr_context_destroy(context);
  fr_module_destroy(module);
  fr_report_destroy(report);
  return status == FR_OK ? 0 : 1;
}
