/* The arithmetic on vectors of floats that decoding and training share. */
#pragma once
#include <math.h>
#include <stdlib.h>

#include "instructions.h"
#include "threads.h"

#ifdef __clang__ /* it would take gcc's count for an order, and unroll before it knows the true one */
#define UNROLLED _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed" /* a hint that it cannot follow does no harm */
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#define BLOCK 32
#define PANEL (2 * LANES) /* output rows computed together, and positions in a tile of keys */
#define QUERIES 6         /* rows of attention computed together */

INLINE int larger(int a, int b) { return a > b ? a : b; }
INLINE int smaller(int a, int b) { return a < b ? a : b; }

INLINE floats all(float value) { return value - (floats){0}; }

/* e^x for x of at most 80, to a few parts in ten million: a power of two times a short series. */
INLINE floats exponential(floats x) {
    ints tiny = x < all(-80.0f);
    x = (floats)(((ints)x & ~tiny) | ((ints)all(-80.0f) & tiny));
    floats shifted = x * 1.44269504f + 12582912.0f; /* 1.5 * 2^23 leaves the rounded exponent in the low bits */
    floats whole = shifted - 12582912.0f;
    floats r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
    floats series = 1.0f + r * (1.0f + r * (0.5f + r * (0.166665f + r * (0.0416665f + r * (0.00836f + r * 0.00139f)))));
    return (floats)(((ints)series + ((ints)shifted << 23)) & ~tiny);
}

INLINE floats sigmoid(floats x) {
    ints negative = x < all(0.0f);
    floats small = exponential((floats)((ints)x | INT32_MIN)); /* e^-|x| */
    return (floats)(((ints)small & negative) | ((ints)all(1.0f) & ~negative)) / (1.0f + small);
}

INLINE floats silu(floats x) { return x * sigmoid(x); }

/* Calls `function` with its first argument as a constant, so that its loops unroll and its sums stay in registers. */
#define CASE(n, most, function, ...) \
    case n: if (n <= most) function(n <= most ? n : 1, __VA_ARGS__); break;
#define SPECIALIZED(count, ...) \
    switch (count) { \
        CASE(1, __VA_ARGS__) CASE(2, __VA_ARGS__) CASE(3, __VA_ARGS__) \
        CASE(4, __VA_ARGS__) CASE(5, __VA_ARGS__) CASE(6, __VA_ARGS__) \
    }

INLINE float summed(floats lanes) {
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (int lane = 0; lane < LANES; lane++) total += lanes[lane];
    return total;
}

INLINE float highest(const float *values, int count) {
    float top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int i = 0; i < count; i++) top = values[i] > top ? values[i] : top;
    return top;
}

/* Turns scores into unnormalised softmax weights, with zeros from `seen` to `span`. Returns the weights' sum. */
static inline float soften(float *scores, int seen, int span) {
    for (int i = seen; i < span; i++) scores[i] = -INFINITY;
    float top = highest(scores, span);
    floats sums = {0};
    for (floats *score = (floats *)scores; score < (floats *)(scores + span); score++)
        sums += *score = exponential(*score - top);
    return summed(sums);
}
