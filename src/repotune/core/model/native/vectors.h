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
    int32_t starts[BLOCK / RUN];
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

INLINE float largest_of(const float *from) {
    float largest = 0;
#pragma omp simd reduction(max : largest)
    for (int i = 0; i < BLOCK; i++) largest = fabsf(from[i]) > largest ? fabsf(from[i]) : largest;
    return largest;
}

/* Rounds a block to signed bytes, at a scale where 127 stands for `top`. */
INLINE void round_block(const float *from, float top, Block *to) {
    float inverse = top > 1e-30f ? 127 / top : 0;
    int8_t values[BLOCK];
#pragma omp simd
    for (int i = 0; i < BLOCK; i++) values[i] = (int8_t)(int32_t)rintf(from[i] * inverse);
    memcpy(to->values, values, BLOCK);
    to->scale = top / 127;
}

#ifdef SHORT_SUMS
/* Returns the value that 127 stands for: the largest activation, or more where some weights could otherwise overflow
 * 16 bits. A pair of activations meets stored bytes of up to 255, so the pair may add up to 127. The RUN / 2 activations
 * of one sum meet weights of up to 127, so their sizes may add up to 258, less a half for each that rounding can add. */
INLINE float top_of(const float *from) {
    __m256 tops = {0}, sign = _mm256_set1_ps(-0.0f);
    for (int run = 0; run < BLOCK; run += RUN) {
        __m256 sizes = {0};
        for (int at = run; at < run + RUN; at += 8) {
            __m256 x = _mm256_loadu_ps(from + at), size = _mm256_andnot_ps(sign, x);
            __m256 pairs = x + _mm256_permute_ps(x, _MM_SHUFFLE(2, 3, 0, 1));
            tops = _mm256_max_ps(tops, _mm256_max_ps(size, _mm256_andnot_ps(sign, pairs)));
            sizes += size;
        }
        sizes += _mm256_permute2f128_ps(sizes, sizes, 1);
        tops = _mm256_max_ps(tops, _mm256_hadd_ps(sizes, sizes) * (127.0f / (258 - RUN / 4)));
    }
    __m128 top = _mm_max_ps(_mm256_castps256_ps128(tops), _mm256_extractf128_ps(tops, 1));
    top = _mm_max_ps(top, _mm_movehl_ps(top, top));
    return _mm_max_ss(top, _mm_movehdup_ps(top))[0];
}
#else
#define top_of largest_of
#endif

static inline void quantize(const float *from, int count, Block *to) {
    ints offsets = (int32_t)(OFFSET * 0x01010101u) - (ints){0};
    for (; count > 0; count -= BLOCK, from += BLOCK, to++) {
        round_block(from, top_of(from), to);
        ints added[BLOCK / RUN] = {0};
        UNROLLED for (int group = 0; group < BLOCK / 4; group++)
            added[4 * group / RUN] = dot4(added[4 * group / RUN], offsets, to->values[group] - (ints){0});
        UNROLLED for (int run = 0; run < BLOCK / RUN; run++) to->starts[run] = negated(added[run])[0];
    }
}

/* Quantise a [rows][columns] matrix. Rows are a multiple of PANEL, columns of BLOCK. */
static inline void pack(const float *matrix, int rows, int columns, Weights *to, int threads) {
#pragma omp parallel for num_threads(threads)
    for (int panel = 0; panel < rows / PANEL; panel++)
        for (int row = 0; row < PANEL; row++)
            for (int column = 0; column < columns; column += BLOCK) {
                const float *from = matrix + (size_t)(panel * PANEL + row) * columns + column;
                Block block;
                round_block(from, largest_of(from), &block);
                Weights *weights = to + (size_t)panel * (columns / BLOCK) + column / BLOCK;
                for (int group = 0; group < BLOCK / 4; group++) {
                    uint32_t four = (uint32_t)block.values[group] ^ (OFFSET * 0x01010101u);
                    memcpy(weights->values[group][row], &four, 4);
                }
                weights->scales[row] = narrow(block.scale);
            }
}

typedef enum { STORE, ADD, GATE } Ending;

/* Adds a panel times one run of each token's block to `sums`. The panel `streams` if it has to come from memory. */
INLINE void add_run(int tokens, int streams, const Weights *w, const Block *x, int blocks, int run, ints sums[][2]) {
    ints sum[TOKENS][2];
    UNROLLED for (int t = 0; t < tokens; t++) sum[t][0] = sum[t][1] = x[t * blocks].starts[run] - (ints){0};
    UNROLLED for (int group = run * RUN / 4; group < (run + 1) * RUN / 4; group++) {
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
    UNROLLED for (int t = 0; t < tokens; t++) sums[t][0] += whole(sum[t][0]), sums[t][1] += whole(sum[t][1]);
}

/* Multiplies a panel by a few tokens, over `depth` of the `blocks` that each token has. */
INLINE void product_tile(int tokens, int streams, const Weights *w, const Block *x, int depth, int blocks,
                         Ending ending, float *y, int width) {
    floats total[TOKENS][2] = {0};
    for (int block = 0; block < depth; block++, w++, x++) {
        ints sum[TOKENS][2] = {0};
        UNROLLED for (int run = 0; run < BLOCK / RUN; run++) add_run(tokens, streams, w, x, blocks, run, sum);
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

/* Turns scores into unnormalised softmax weights, with zeros from `seen` to `span`. Returns the weights' sum. */
static float soften(float *scores, int seen, int span) {
    for (int i = seen; i < span; i++) scores[i] = -INFINITY;
    float top = highest(scores, span);
    floats sums = {0};
    for (floats *score = (floats *)scores; score < (floats *)(scores + span); score++)
        sums += *score = exponential(*score - top);
    return summed(sums);
}
