// progress.c: a thread redraws the line, so that its clock moves during one long step too.
#include "cli/progress.h"

#include "cli/output.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { REDRAW_NANOSECONDS = 100 * 1000 * 1000, SECOND = 1000 * 1000 * 1000, USUAL_WIDTH = 80 };

static struct {
  pthread_mutex_t lock;
  pthread_cond_t ended;
  pthread_t thread;
  bool is_running, is_drawn;
  double start; // of the first piece of work
  char text[256];
} line = {PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

static _Thread_local bool is_hidden;

void cli_hide_progress(void) { is_hidden = true; }

static bool is_watched(void) {
  const char *terminal = getenv("TERM");
  if (!terminal || strcmp(terminal, "dumb") == 0 || !isatty(STDERR_FILENO)) return false;
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground <= 0 || foreground == getpgrp();
}

// A line that wrapped could not be erased.
static void draw(double seconds) {
  struct winsize window = {0};
  (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  char text[sizeof line.text + 32];
  (void)snprintf(text, sizeof text, "[%4.1f s] %s", seconds, line.text);
  for (char *c = text; *c; c++)
    if (*c < ' ' || *c > '~') *c = '?';
  (void)fprintf(stderr, "\r%.*s\033[K", (window.ws_col ? window.ws_col : USUAL_WIDTH) - 1, text);
  line.is_drawn = true;
}

static void *redraw(void *unused) {
  pthread_mutex_lock(&line.lock);
  while (line.is_running) {
    double seconds = cli_seconds() - line.start;
    if (seconds >= 1) draw(seconds);
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    next.tv_sec += (next.tv_nsec + REDRAW_NANOSECONDS) / SECOND;
    next.tv_nsec = (next.tv_nsec + REDRAW_NANOSECONDS) % SECOND;
    pthread_cond_clockwait(&line.ended, &line.lock, CLOCK_MONOTONIC, &next);
  }
  pthread_mutex_unlock(&line.lock);
  return unused;
}

void cli_show_progress(const char *format, ...) {
  if (is_hidden || (!line.is_running && !is_watched())) return;
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&line.lock);
  (void)vsnprintf(line.text, sizeof line.text, format, arguments);
  if (line.start == 0) line.start = cli_seconds();
  if (!line.is_running) line.is_running = pthread_create(&line.thread, NULL, redraw, NULL) == 0;
  pthread_mutex_unlock(&line.lock);
  va_end(arguments);
}

fr_status cli_end_progress(fr_status status) {
  if (is_hidden || !line.is_running) return status;
  pthread_mutex_lock(&line.lock);
  line.is_running = false;
  pthread_cond_signal(&line.ended);
  pthread_mutex_unlock(&line.lock);
  pthread_join(line.thread, NULL);
  if (line.is_drawn) (void)fputs("\r\033[K", stderr);
  line.is_drawn = false;
  return status;
}
