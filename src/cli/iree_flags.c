// iree_flags.c: iree-compile's target flags pick a target. Its other flags tune passes that Ferrule
// does not have, so they are passed over, and no file that they name is opened.
#include "cli/iree_flags.h"

#include <string.h>

// Each of these lists is of words between blanks.
static const char device_flags[] =
    " iree-hal-target-device iree-hal-target-backends iree-hal-local-target-device-backends ";
static const char amd_chip_flags[] = " iree-rocm-target iree-hip-target iree-rocm-target-chip ";
static const char nvidia_chip_flags[] = " iree-cuda-target iree-hal-cuda-llvm-target-arch ";
static const char processor_flag[] = " iree-llvmcpu-target-cpu ";
static const char features_flag[] = " iree-llvmcpu-target-cpu-features ";
static const char triple_flag[] = " iree-llvmcpu-target-triple ";
static const char driver_flags[] = " compile-from compile-mode output-format ";

static const char cpu_devices[] = " local local-sync local-task llvm-cpu vmvx vmvx-inline ";
static const char amd_devices[] = " hip rocm amdgpu ";
static const char avx2_processors[] =
    " generic x86-64-v3 core-avx2 haswell broadwell skylake alderlake raptorlake meteorlake"
    " arrowlake lunarlake sierraforest znver1 znver2 znver3 ";
static const char avx512_processors[] =
    " x86-64-v4 skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server"
    " tigerlake rocketlake sapphirerapids emeraldrapids graniterapids znver4 znver5 ";

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_listed(const char *list, const char *word, size_t length) {
  for (const char *blank = list; blank; blank = strchr(blank + 1, ' '))
    if (length && strncmp(blank + 1, word, length) == 0 && blank[1 + length] == ' ') return true;
  return false;
}

// `flag` is "name" or "name=value", without dashes.
static bool is_flag_in(const char *list, const char *flag) {
  return is_listed(list, flag, strcspn(flag, "="));
}

static bool picks_target(const char *flag) {
  static const char *const lists[] = {device_flags,   amd_chip_flags, nvidia_chip_flags,
                                      processor_flag, features_flag,  triple_flag};
  for (size_t i = 0; i < FR_COUNT(lists); i++)
    if (is_flag_in(lists[i], flag)) return true;
  return false;
}

bool cli_take_iree_flag(cli_request *request, const char *word, const char **following) {
  const char *flag = word + strspn(word, "-");
  if (flag == word || !(request->command->flags & CLI_BIT(CLI_TARGET))) return false;
  bool takes_value = picks_target(flag) || is_flag_in(driver_flags, flag);
  if (!takes_value && !starts_with(flag, "iree-") && !starts_with(flag, "mlir-")) return false;
  if (takes_value && !strchr(flag, '=') && *following && **following != '-') {
    flag = fr_format(request->arena, "%s=%s", flag, *following);
    *following = NULL;
  }
  FR_PUSH(request->arena, &request->iree_flags, flag);
  return true;
}

// ---- Targets

static const char *value_of(const char *flag) {
  const char *equals = strchr(flag, '=');
  return equals ? equals + 1 : "";
}

// Of the last flag in the list that was given, or "".
static const char *last_value(const cli_request *request, const char *list) {
  const char *value = "";
  FR_EACH (flag, &request->iree_flags)
    if (is_flag_in(list, *flag)) value = value_of(*flag);
  return value;
}

static fr_status refuse(const cli_request *request, const char *kind, const char *name) {
  return fr_fail(request->report, FR_UNSUPPORTED, cli_name,
                 "there is no target for the %s '%.80s'\n"
                 "  hint: add --target=host to compile for this machine",
                 kind, name);
}

static fr_status cpu_target(const cli_request *request, const char **target) {
  const char *triple = last_value(request, triple_flag);
  const char *processor = last_value(request, processor_flag);
  const char *features = last_value(request, features_flag);
  if (strstr(triple, "windows") || strstr(triple, "apple"))
    return refuse(request, "system", triple);
  if (starts_with(triple, "aarch64") || starts_with(triple, "arm64"))
    *target = strstr(features, "+i8mm") ? "aarch64+i8mm" : "aarch64";
  else if (*triple && !starts_with(triple, "x86_64"))
    return refuse(request, "system", triple);
  else if (strcmp(processor, "host") == 0 || strcmp(features, "host") == 0)
    *target = "host";
  else if (is_listed(avx512_processors, processor, strlen(processor)) ||
           strstr(features, "+avx512vl"))
    *target = "x86-64-v4";
  else if (is_listed(avx2_processors, processor, strlen(processor)) || strstr(features, "+avx2"))
    *target = "x86-64-v3";
  else if (*processor)
    return refuse(request, "processor", processor);
  else
    *target = *triple ? "x86-64-v3" : "host";
  return FR_OK;
}

// The compiler knows which chips it has a target for.
static fr_status gpu_target(const cli_request *request, const char *device, const char *chip_flags,
                            const char *prefix, const char **target) {
  *target = last_value(request, chip_flags);
  if (starts_with(*target, prefix)) return FR_OK;
  return **target ? refuse(request, "chip", *target) : refuse(request, "device", device);
}

// A device is written "hip", "local[0]" or "name=cuda".
static fr_status device_target(const cli_request *request, const char *written,
                               const char **target) {
  const char *name = strchr(written, '=') ? value_of(written) : written;
  const char *device = fr_copy_string(request->arena, name, strcspn(name, "["));
  if (!*device) return CLI_REFUSE(request, "an IREE flag that picks a device names none");
  if (is_listed(cpu_devices, device, strlen(device))) return cpu_target(request, target);
  if (is_listed(amd_devices, device, strlen(device)))
    return gpu_target(request, device, amd_chip_flags, "gfx", target);
  if (strcmp(device, "cuda") == 0)
    return gpu_target(request, device, nvidia_chip_flags, "sm_", target);
  return refuse(request, "device", device);
}

// Sets `target` to NULL if the flags say nothing of it.
static fr_status find_target(const cli_request *request, const char **target) {
  *target = NULL;
  FR_EACH (flag, &request->iree_flags) {
    if (!is_flag_in(device_flags, *flag)) continue;
    for (char *rest = fr_format(request->arena, "%s", value_of(*flag)); rest;) {
      const char *found = "";
      FR_TRY(device_target(request, strsep(&rest, ","), &found));
      if (*target && strcmp(*target, found) != 0)
        return fr_fail(request->report, FR_UNSUPPORTED, cli_name,
                       "one module cannot be for both %s and %s", *target, found);
      *target = found;
    }
  }
  if (*target) return FR_OK;
  if (*last_value(request, amd_chip_flags)) return device_target(request, "hip", target);
  if (*last_value(request, nvidia_chip_flags)) return device_target(request, "cuda", target);
  FR_EACH (flag, &request->iree_flags)
    if (picks_target(*flag)) return cpu_target(request, target);
  return FR_OK;
}

fr_status cli_apply_iree_flags(cli_request *request) {
  bool has_target = cli_value(request, CLI_TARGET) != NULL;
  cli_words ignored = {0};
  FR_EACH (flag, &request->iree_flags)
    if (has_target || !picks_target(*flag)) FR_PUSH(request->arena, &ignored, *flag);
  if (ignored.count)
    fr_remark(request->report, FR_NOTE, cli_name,
              "ignoring %d iree-compile flag%s that Ferrule does not need (--%.*s%s)",
              ignored.count, ignored.count > 1 ? "s" : "", (int)strcspn(ignored.items[0], "="),
              ignored.items[0], ignored.count > 1 ? ", ..." : "");
  const char *target = NULL;
  if (!has_target) FR_TRY(find_target(request, &target));
  if (target) FR_PUSH(request->arena, &request->values[CLI_TARGET], target);
  return FR_OK;
}
