// A kernel may keep 256 KiB on the stack. A thread can have less, by `threading.stack_size` or by musl's default, and
// then has its kernels run by a short-lived thread that has enough.
#include <pthread.h>
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "pool.h"

#define LEAST_STACK_BYTES (512 << 10)

// Zero if it is not known. The main thread's grows as it is used, and musl reports only what it has grown to.
static size_t stack_bytes(void) {
  size_t bytes = 0;
#if defined(__linux__)
  pthread_attr_t attributes;
  if (syscall(SYS_gettid) == getpid() || pthread_getattr_np(pthread_self(), &attributes)) return 0;
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
#elif defined(__APPLE__)
  bytes = pthread_get_stacksize_np(pthread_self());
#endif
  return bytes;
}

static int has_small_stack(void) {
  static _Thread_local enum { UNKNOWN, SMALL, ENOUGH } found;
  if (found == UNKNOWN) {
    const size_t bytes = stack_bytes();
    found = bytes && bytes < LEAST_STACK_BYTES ? SMALL : ENOUGH;
  }
  return found == SMALL;
}

// Waits for `job` to end. Returns non-zero if no thread could be started for it.
static int run_on_large_stack(void *(*job)(void *), void *argument) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, POOL_STACK_BYTES);
  const int error = pthread_create(&thread, &attributes, job, argument);
  pthread_attr_destroy(&attributes);
  if (!error) pthread_join(thread, 0);
  return error;
}
