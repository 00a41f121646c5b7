/* What the kernels for decoding and for training share: vectors, 8-bit blocks and their product. */
#include <math.h>
#include <stdlib.h>

#include "instructions.h"

#define UNROLLED _Pragma("GCC unroll 16")

#define BLOCK 32
#define PANEL (2 * LANES) /* output rows computed together, and positions in a tile of keys */
#define QUERIES 6         /* rows of attention computed together */

/* BLOCK inputs of PANEL output rows. A matrix is [rows / PANEL][columns / BLOCK] of these. */
typedef struct {
    int8_t values[BLOCK / 4][PANEL][4];
    half scales[PANEL];
} Weights;

/* BLOCK activations of one token. */
typedef struct {
    int32_t values[BLOCK / 4];
    int32_t start;
    float scale;
} Block;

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

INLINE void quantize_to(int levels, const float *from, int count, Block *to) {
    for (; count > 0; count -= BLOCK, from += BLOCK, to++) {
        float largest = 0;
#pragma omp simd reduction(max : largest)
        for (int i = 0; i < BLOCK; i++) largest = fabsf(from[i]) > largest ? fabsf(from[i]) : largest;
        float inverse = largest > 1e-30f ? levels / largest : 0;
        int8_t values[BLOCK];
        int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < BLOCK; i++) {
            int32_t value = (int32_t)rintf(from[i] * inverse);
            values[i] = (int8_t)value;
            sum += value;
        }
        memcpy(to->values, values, BLOCK);
        to->start = -OFFSET * sum;
        to->scale = largest / levels;
    }
}

static void quantize(const float *from, int count, Block *to) { quantize_to(LEVELS, from, count, to); }

/* Quantise a [rows][columns] matrix. Rows are a multiple of PANEL, columns of BLOCK. */
static void pack(const float *matrix, int rows, int columns, Weights *to, int threads) {
#pragma omp parallel for num_threads(threads)
    for (int panel = 0; panel < rows / PANEL; panel++)
        for (int row = 0; row < PANEL; row++)
            for (int column = 0; column < columns; column += BLOCK) {
                Block block;
                quantize_to(127, matrix + (size_t)(panel * PANEL + row) * columns + column, BLOCK, &block);
                Weights *weights = to + (size_t)panel * (columns / BLOCK) + column / BLOCK;
                for (int group = 0; group < BLOCK / 4; group++) {
                    uint32_t four = (uint32_t)block.values[group] ^ (OFFSET * 0x01010101u);
                    memcpy(weights->values[group][row], &four, 4);
                }
                weights->scales[row] = narrow(block.scale);
            }
}

typedef enum { STORE, ADD, GATE } Ending;

/* A panel times a few tokens, over `depth` of the `blocks` that each token has. It `streams` if it has to come from
 * memory. */
INLINE void product_tile(int tokens, int streams, const Weights *w, const Block *x, int depth, int blocks,
                         Ending ending, float *y, int width) {
    floats total[TOKENS][2] = {0};
    for (int block = 0; block < depth; block++, w++, x++) {
        ints sum[TOKENS][2];
        UNROLLED for (int t = 0; t < tokens; t++) sum[t][0] = sum[t][1] = x[t * blocks].start - (ints){0};
        UNROLLED for (int group = 0; group < BLOCK / 4; group++) {
            const ints *lanes = (const ints *)w->values[group];
            UNROLLED for (int line = 0; streams && line < PANEL * 4; line += 64)
                __builtin_prefetch((char *)lanes + 4096 + line);
            ints low = lanes[0], high = lanes[1];
            UNROLLED for (int t = 0; t < tokens; t++) {
                ints four = x[t * blocks].values[group] - (ints){0};
                sum[t][0] = dot4(sum[t][0], low, four);
                sum[t][1] = dot4(sum[t][1], high, four);
            }
        }
        UNROLLED for (int side = 0; side < 2; side++) {
            floats scales = widen(w->scales + side * LANES);
            UNROLLED for (int t = 0; t < tokens; t++)
                total[t][side] += __builtin_convertvector(sum[t][side], floats) * (scales * x[t * blocks].scale);
        }
    }
    UNROLLED for (int t = 0; t < tokens; t++) {
        floats *to = (floats *)(y + (size_t)t * width);
        if (ending == GATE) to[0] = silu(total[t][0]) * total[t][1];
        if (ending == STORE) to[0] = total[t][0], to[1] = total[t][1];
        if (ending == ADD) to[0] += total[t][0], to[1] += total[t][1];
    }
}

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

/* Scores become unnormalised weights, and those from `seen` to `span` become zero. Returns their sum. */
static float soften(float *scores, int seen, int span) {
    for (int i = seen; i < span; i++) scores[i] = -INFINITY;
    float top = highest(scores, span);
    floats sums = {0};
    for (floats *score = (floats *)scores; score < (floats *)(scores + span); score++)
        sums += *score = exponential(*score - top);
    return summed(sums);
}
