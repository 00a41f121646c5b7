/* The kernel's own threads.
 *
 * The caller of a loop works on it too, and helpers join in if they can. Each thread starts on a share of its own, so
 * that it reads memory in order, and then takes what is left of the others'. So the caller never waits for a helper
 * that is asleep or has no core, but only for steps that are under way.
 */
#define _GNU_SOURCE
#define STACK_BYTES (4 << 20)

#include "threads.h"

#include <stdatomic.h>

#include "system.h"

#define SPIN_MICROSECONDS 200 /* longer than the gaps within a pass, which are too short to sleep in */
#define OPEN (1 << 30)

typedef struct {
    _Alignas(128) atomic_int next;
    int end;
} Share;

typedef struct {
    Task task;
    const void *job;
    int threads, grain;
    Share *shares;
    atomic_int arrived; /* numbers the threads of a fork */
} Loop;

/* Threads that wait for a number to change. They spin for a while, and then sleep. */
typedef struct {
    _Alignas(128) atomic_uint value;
    atomic_int has_sleepers;
    Lock lock;
    Condition changed;
} Watched;

typedef struct {
    Watched round;  /* counts the loops */
    Watched inside; /* the number of helpers in the loop, plus OPEN while more may enter */
    Loop *loop;
    atomic_int is_taken;
    int helpers;
} Pool;

#define NEW_POOL {{0, 0, NEW_LOCK, NEW_CONDITION}, {0, 0, NEW_LOCK, NEW_CONDITION}}

static Pool pool = NEW_POOL;
static int32_t fast_cpus[MAX_THREADS];
static int fast_cpu_count;

/* Keeps the helpers that are started from now on to these processors. */
EXPORTED void kernel_keep_to(const int32_t *cpus, int count) {
    fast_cpu_count = count < MAX_THREADS ? count : MAX_THREADS;
    for (int i = 0; i < fast_cpu_count; i++) fast_cpus[i] = cpus[i];
}

static void relax(void) {
#ifdef __aarch64__
    __asm__ volatile("isb");
#else
    __builtin_ia32_pause();
#endif
}

/* Waits until the value is another than `old`, and returns it. */
static unsigned wait_for_change(Watched *watched, unsigned old) {
    int64_t deadline = 0;
    for (unsigned spins = 1; watched->value == old; spins++) {
        relax();
        if (spins % 64) continue;
        if (!deadline) deadline = microseconds() + SPIN_MICROSECONDS;
        if (microseconds() < deadline) continue;
        acquire(&watched->lock);
        watched->has_sleepers = 1;
        if (watched->value == old) sleep_on(&watched->changed, &watched->lock);
        release(&watched->lock);
    }
    return watched->value;
}

static void announce_change(Watched *watched) {
    if (!watched->has_sleepers || !atomic_exchange(&watched->has_sleepers, 0)) return;
    acquire(&watched->lock); /* a thread that is about to sleep holds it until it does */
    release(&watched->lock);
    wake_all(&watched->changed);
}

static void work_on(Loop *loop, int thread) {
    for (int turn = 0; turn < loop->threads; turn++) {
        Share *share = loop->shares + (thread + turn) % loop->threads;
        while (share->next < share->end) {
            int first = atomic_fetch_add(&share->next, loop->grain);
            int last = first + loop->grain < share->end ? first + loop->grain : share->end;
            if (first < last) loop->task(loop->job, first, last, thread);
        }
    }
}

static int try_to_enter(void) {
    unsigned inside = pool.inside.value;
    while (inside & OPEN)
        if (atomic_compare_exchange_weak(&pool.inside.value, &inside, inside + 1)) return 1;
    return 0;
}

static void help(int number) {
    keep_to(fast_cpus, fast_cpu_count);
    for (unsigned round = 0;;) {
        round = wait_for_change(&pool.round, round);
        if (!try_to_enter()) continue;
        if (number < pool.loop->threads) work_on(pool.loop, number);
        if (atomic_fetch_sub(&pool.inside.value, 1) == 1) announce_change(&pool.inside);
    }
}

static void forget_helpers(void) { pool = (Pool)NEW_POOL; }

static void work_with_helpers(Loop *loop) {
    if (!pool.helpers) in_a_forked_child(forget_helpers);
    while (pool.helpers < loop->threads - 1)
        start_helper(++pool.helpers); /* the others do the work of one that fails */
    pool.loop = loop;
    pool.inside.value = OPEN;
    pool.round.value++;
    announce_change(&pool.round);
    work_on(loop, 0);
    unsigned inside = atomic_fetch_sub(&pool.inside.value, OPEN) - OPEN;
    while (inside) inside = wait_for_change(&pool.inside, inside);
}

static void work_in_fork(void *loop) { work_on(loop, atomic_fetch_add(&((Loop *)loop)->arrived, 1)); }

void parallel(const Team *team, int count, int grain, Task task, const void *job) {
    int threads = count <= grain ? 1 : team->threads < MAX_THREADS ? team->threads : MAX_THREADS;
    Share shares[threads];
    for (int64_t thread = 0; thread < threads; thread++) {
        atomic_init(&shares[thread].next, count * thread / threads);
        shares[thread].end = count * (thread + 1) / threads;
    }
    Loop loop = {task, job, threads, grain, shares};
    if (threads > 1 && team->fork) {
        team->fork(work_in_fork, &loop, threads, 0);
    } else if (threads > 1 && !atomic_exchange(&pool.is_taken, 1)) {
        work_with_helpers(&loop);
        pool.is_taken = 0;
    } else {
        work_on(&loop, 0);
    }
}
