// old_libc.c: the one function that LLVM would take from glibc 2.36. With this in its place, a
// compiler built on Debian 12 also loads on Ubuntu 22.04, which many GPU hosts run.
#include <stdint.h>
#include <sys/random.h>

uint32_t arc4random(void);

// LLVM draws only the names of temporary files from it.
uint32_t arc4random(void) {
  uint32_t number = 0;
  return getrandom(&number, sizeof number, 0) == sizeof number ? number : 0;
}
