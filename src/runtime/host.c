// host.c: the clock, and how much of the machine this process may use.
#include "runtime/host.h"

#include "base/integer.h"
#include "runtime/assemble.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int64_t fr_host_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// Number `index` on the first line of a cgroup's file, or 0.
static int64_t cgroup_number(const char *mount, const char *group, const char *name, int index) {
  char path[PATH_MAX], line[64];
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path) return 0;
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  char *next = fgets(line, sizeof line, file);
  (void)fclose(file);
  int64_t number = 0;
  for (int i = 0; next && i <= index; i++) number = strtoll(next, &next, 10);
  return number;
}

// The processors that one cgroup's quota is worth, under version 2 or version 1.
static int64_t cgroup_processors(const char *group) {
  int64_t quota = cgroup_number("/sys/fs/cgroup", group, "cpu.max", 0);
  int64_t period = cgroup_number("/sys/fs/cgroup", group, "cpu.max", 1);
  if (quota <= 0) {
    quota = cgroup_number("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", 0);
    period = cgroup_number("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", 0);
  }
  return quota > 0 && period > 0 ? fr_ceil_div(quota, period) : INT_MAX;
}

// The group in a line "id:controllers:group" if its controllers rule processor time, or NULL.
static char *processor_group(char *line) {
  strsep(&line, ":");
  char *controllers = strsep(&line, ":");
  if (!line) return NULL;
  bool rules = *controllers == '\0'; // version 2 lists none
  while (controllers && !rules) rules = strcmp(strsep(&controllers, ","), "cpu") == 0;
  return rules ? strsep(&line, "\n") : NULL;
}

// The tightest quota of this process's cgroup and those above it.
static int64_t quota_processors(void) {
  int64_t least = INT_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return least;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *group = processor_group(line);
    for (char *slash = group; slash;) {
      least = fr_min64(least, cgroup_processors(group));
      slash = strrchr(group, '/');
      if (slash) *slash = '\0';
    }
  }
  (void)fclose(file);
  return least;
}

int fr_host_threads(void) {
  cpu_set_t allowed;
  int64_t processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
  return (int)fr_max64(1, fr_min64(processors, quota_processors()));
}
