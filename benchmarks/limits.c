/* The two limits of a processor that kernel.py measures: how fast it reads memory, and how fast it multiplies bytes. */
#include "vectors.h"

#define SUMS 10

typedef struct {
    const char *memory;
    size_t step_bytes;
    int streams, prefetched_bytes;
} Reading;

static void read_steps(const void *job, int first, int last, int thread) {
    Reading r = *(const Reading *)job;
    size_t stream_bytes = (last - first) * r.step_bytes / r.streams;
    const char *start = r.memory + first * r.step_bytes;
    ints sum = {0};
    for (size_t at = 0; at < stream_bytes; at += 64)
        for (int stream = 0; stream < r.streams; stream++) {
            const char *line = start + stream * stream_bytes + at;
            if (r.prefetched_bytes) __builtin_prefetch(line + r.prefetched_bytes);
            sum ^= *(const ints *)line;
        }
    volatile int32_t kept = sum[0];
}

EXPORTED void read_memory(const char *memory, int megabytes, int streams, int prefetched_bytes, const Team *team) {
    parallel(team, megabytes, 16, read_steps, &(Reading){memory, 1 << 20, streams, prefetched_bytes});
}

static void multiply_steps(const void *job, int first, int last, int thread) {
    ints sums[SUMS] = {0}, w = first - (ints){0}, x = last - (ints){0};
    for (int round = 0; round < (last - first) * 1000; round++)
        UNROLLED for (int i = 0; i < SUMS; i++) {
#ifdef __aarch64__ /* so that no product is worked out only once */
            __asm__ volatile("" : "+w"(w));
#else
            __asm__ volatile("" : "+v"(w));
#endif
            sums[i] = dot4(sums[i], w, x);
        }
    UNROLLED for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
    volatile int32_t kept = sums[0][0];
}

/* Returns the number of products of two bytes that it has added up, all in registers. AMX and i8mm can do more. */
EXPORTED double multiply_bytes(int steps, const Team *team) {
    parallel(team, steps, 100, multiply_steps, NULL);
    return 1000.0 * steps * SUMS * 4 * LANES;
}
