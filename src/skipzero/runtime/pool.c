// A pool in which the caller works too, and waits for chunks rather than for workers: a worker that is asleep or
// has lost its core to another library's threads delays nothing.
//
// Each thread starts on its own share of the chunks, so that repeated products find their part of the matrix in
// that core's cache, and then steals from the far end of the other shares.
//
// torch's OpenMP threads spin for milliseconds after each of its operators, and would keep our workers from their
// cores. Beside torch, those threads are the workers.
#define _GNU_SOURCE  // for the threads' CPUs
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "placement.h"

// Long enough to bridge the gap between a solver's products, short enough not to starve BLAS threads in between.
#define SPIN_NANOSECONDS 50000
#define POLL_NANOSECONDS 50000000

// The unclaimed chunks of one share: the first in the low half of the word, the end in the high half.
struct share {
  _Alignas(128) _Atomic uint64_t range;
  _Atomic int is_working;  // its member is looking for chunks or running one
};

static struct {
  struct share shares[POOL_MAX_THREADS];
  _Alignas(128) _Atomic int64_t unfinished;
  _Alignas(128) _Atomic uint64_t generation;
  _Atomic int team;  // the threads that take part in the current job, the caller included
  // Read only by a thread that holds a chunk, so they cannot change under it.
  pool_kernel kernel;
  const void *operands;
  _Alignas(128) _Atomic int busy;
  _Atomic int threads, sleepers;
  int workers;
  pthread_t handles[POOL_MAX_THREADS];  // by member; the caller is member 0
  struct placement placements[MOST_PLACED_THREADS];
  struct openmp openmp;
  _Atomic int has_openmp;  // set once `openmp` is, which then never changes
  pthread_mutex_t lock;
  pthread_cond_t wake;
} pool = {.threads = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

struct watch {
  pool_poll poll;
  void *context;
  int64_t due;
  int stopped;
};

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void look_up(struct watch *watch) {
  if (watch->stopped || now() < watch->due) return;
  watch->stopped = watch->poll(watch->context);
  watch->due = now() + POLL_NANOSECONDS;
}

static int64_t claim(struct share *share, int from_front) {
  uint64_t range = atomic_load(&share->range);
  for (;;) {
    uint64_t first = range & 0xffffffff, end = range >> 32;
    if (first >= end) return -1;
    uint64_t rest = from_front ? range + 1 : range - ((uint64_t)1 << 32);
    if (atomic_compare_exchange_weak(&share->range, &range, rest)) return from_front ? first : end - 1;
  }
}

// `watch` is the caller's; workers have none. Once it is stopped the caller claims chunks without running them.
static void work(int member, int team, struct watch *watch) {
  int64_t finished = 0, chunk;
  for (int i = 0; i < team; i++) {
    struct share *share = &pool.shares[(member + i) % team];
    while ((chunk = claim(share, i == 0)) >= 0) {
      if (!watch || !watch->stopped) pool.kernel(pool.operands, chunk);
      if (watch) look_up(watch);
      finished++;
    }
  }
  if (finished) atomic_fetch_sub(&pool.unfinished, finished);
}

static void await_job(uint64_t seen, int spin) {
  for (int64_t deadline = now() + SPIN_NANOSECONDS; spin && now() < deadline; relax())
    if (atomic_load(&pool.generation) != seen) return;
  pthread_mutex_lock(&pool.lock);
  atomic_fetch_add(&pool.sleepers, 1);
  while (atomic_load(&pool.generation) == seen) pthread_cond_wait(&pool.wake, &pool.lock);
  atomic_fetch_sub(&pool.sleepers, 1);
  pthread_mutex_unlock(&pool.lock);
}

static void *worker(void *argument) {
  int member = (int)(intptr_t)argument;
  for (;;) {
    uint64_t seen = atomic_load(&pool.generation);
    int team = atomic_load(&pool.team);
    if (member < team) {
      atomic_store_explicit(&pool.shares[member].is_working, 1, memory_order_relaxed);
      work(member, team, 0);
      atomic_store_explicit(&pool.shares[member].is_working, 0, memory_order_relaxed);
    }
    await_job(seen, member < team);
  }
  return 0;
}

// Starts the workers that a team lacks, and returns the size of team that can be had. Signals stay with Python.
static int hire(int team) {
  if (pool.workers + 1 >= team) return team;
  sigset_t all, before;
  pthread_attr_t attributes;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, POOL_STACK_BYTES);
  while (pool.workers + 1 < team &&
         !pthread_create(&pool.handles[pool.workers + 1], &attributes, worker, (void *)(intptr_t)(pool.workers + 1)))
    pool.workers++;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, 0);
  return pool.workers + 1;
}

static void borrowed_worker(void *watch) {
  int member = pool.openmp.thread_number(), team = atomic_load(&pool.team);
  if (member < team) work(member, team, member ? 0 : watch);
}

static void wake_workers(int team) {
  for (int member = 1; member < team && member < MOST_PLACED_THREADS; member++)
    keep_off_this_cpu(pool.handles[member], &pool.placements[member], atomic_load(&pool.threads));
  atomic_fetch_add(&pool.generation, 1);
  if (atomic_load(&pool.sleepers)) {
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
  }
}

// The caller's CPU is lent to one worker at most, since several would only queue for it.
static void await_chunks(int team) {
  int is_lent = 0;
  for (int64_t deadline = now() + SPIN_NANOSECONDS; atomic_load(&pool.unfinished) && now() < deadline;) relax();
  for (; atomic_load(&pool.unfinished); sched_yield())
    for (int member = 1; member < team && member < MOST_PLACED_THREADS && !is_lent; member++)
      if (atomic_load(&pool.shares[member].is_working))
        is_lent = lend_this_cpu(pool.handles[member], &pool.placements[member]);
}

int pool_run(pool_kernel kernel, const void *operands, int64_t chunks, int may_borrow, pool_poll poll, void *context) {
  if (chunks <= 1) {
    if (chunks == 1) kernel(operands, 0);
    return 0;
  }
  struct watch watch = {poll, context, now() + POLL_NANOSECONDS, 0};
  int team = atomic_load(&pool.threads);
  if (team > chunks) team = (int)chunks;
  if (team == 1 || atomic_exchange(&pool.busy, 1)) {
    for (int64_t chunk = 0; chunk < chunks && !watch.stopped; chunk++) {
      kernel(operands, chunk);
      look_up(&watch);
    }
    return watch.stopped;
  }

  int lent = may_borrow && atomic_load(&pool.has_openmp) ? pool.openmp.max_threads() : 0;
  team = lent > 1 ? (lent < team ? lent : team) : hire(team);
  pool.kernel = kernel;
  pool.operands = operands;
  atomic_store(&pool.unfinished, chunks);
  atomic_store(&pool.team, team);
  for (int member = 0; member < team; member++) {
    uint64_t first = chunks * member / team, end = chunks * (member + 1) / team;
    atomic_store(&pool.shares[member].range, first | end << 32);
  }
  if (lent > 1) {
    // Always its whole team, since GNU OpenMP ends the threads that a smaller one leaves out.
    pool.openmp.parallel(borrowed_worker, &watch, 0, 0);
  } else {
    wake_workers(team);
    work(0, team, &watch);
  }
  await_chunks(lent > 1 ? 0 : team);
  atomic_store(&pool.busy, 0);
  return watch.stopped;
}

// A forked child has none of the workers, and may have been copied in the middle of another thread's job.
static void forget_workers(void) {
  pthread_mutex_init(&pool.lock, 0);
  pthread_cond_init(&pool.wake, 0);
  for (int member = 0; member < POOL_MAX_THREADS; member++)
    atomic_store(&pool.shares[member].range, 0), atomic_store(&pool.shares[member].is_working, 0);
  memset(pool.placements, 0, sizeof pool.placements);
  pool.workers = 0;
  atomic_store(&pool.has_openmp, 0);  // GNU OpenMP would wait for ever for the parent's threads
  atomic_store(&pool.sleepers, 0);
  atomic_store(&pool.team, 0);
  atomic_store(&pool.unfinished, 0);
  atomic_store(&pool.busy, 0);
}

void pool_init(void) { pthread_atfork(0, 0, forget_workers); }

void pool_borrow(struct openmp openmp) {
  if (atomic_load(&pool.has_openmp)) return;
  pool.openmp = openmp;
  atomic_store(&pool.has_openmp, 1);
}

void pool_set_threads(int threads) {
  atomic_store(&pool.threads, threads < 1 ? 1 : threads > POOL_MAX_THREADS ? POOL_MAX_THREADS : threads);
}

int pool_get_threads(void) { return atomic_load(&pool.threads); }
