// The thread pool that runs the chunks of one CPU kernel.
#ifndef SKIPZERO_POOL_H
#define SKIPZERO_POOL_H

#include <stdint.h>

#define POOL_MAX_THREADS 256
#define POOL_STACK_BYTES (1 << 20)

typedef void (*pool_kernel)(const void *operands, int64_t chunk);

// Asked by the calling thread between chunks of a long job. A non-zero answer abandons the job.
typedef int (*pool_poll)(void *context);

// Runs kernel(operands, c) for every c below `chunks` (at most 2^31). Returns non-zero if `poll` stopped it.
// If `may_borrow`, it runs on the threads of the OpenMP runtime that `pool_borrow` named, if there is one.
int pool_run(pool_kernel kernel, const void *operands, int64_t chunks, int may_borrow, pool_poll poll, void *context);

// The entry points of an OpenMP runtime that is already in the process: GOMP_parallel, omp_get_thread_num and
// omp_get_max_threads.
struct openmp {
  void (*parallel)(void (*body)(void *), void *argument, unsigned threads, unsigned flags);
  int (*thread_number)(void);
  int (*max_threads)(void);
};

// The first one named is kept, since a job may be running on it. Only one thread at a time may call this.
void pool_borrow(struct openmp openmp);

void pool_init(void);
void pool_set_threads(int threads);
int pool_get_threads(void);

#endif
