/* What the kernels for decoding and for training share: vectors, 8-bit blocks and their product.
 *
 * They are compiled once for each instruction set. Only the first section here differs between the builds.
 */
#include <immintrin.h>
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#ifdef __AVX512BW__
#define LANES 16
#define TOKENS 6 /* rows of a product's tile: as many as the registers hold */
#else
#define LANES 8
#define TOKENS 3
#endif

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint16_t half;

INLINE floats widen(const half *from) {
#if LANES == 16
    return (floats)_mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
#else
    return (floats)_mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
#endif
}

/* dot4 adds to each lane the dot product of its four weights with four activations. One side must be unsigned. With
 * VNNI the weights are stored plus OFFSET, and each sum starts from minus what that adds. Without, pairs would then
 * overflow their 16 bits, so one side hands its signs to the other. */
#if defined __AVX512VNNI__
#define OFFSET 128
INLINE ints dot4(ints sum, ints w, ints x) { return (ints)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)w, (__m512i)x); }
#elif defined __AVX512BW__
#define OFFSET 0
INLINE ints dot4(ints sum, ints w, ints x) {
    __m512i flipped = _mm512_mask_sub_epi8((__m512i)x, _mm512_movepi8_mask((__m512i)w), (__m512i){0}, (__m512i)x);
    __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8((__m512i)w), flipped);
    return sum + (ints)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
}
#elif defined __AVXVNNI__
#define OFFSET 128
INLINE ints dot4(ints sum, ints w, ints x) {
    return (ints)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)w, (__m256i)x);
}
#else
#define OFFSET 0
INLINE ints dot4(ints sum, ints w, ints x) {
    __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)x), _mm256_sign_epi8((__m256i)w, (__m256i)x));
    return sum + (ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}
#endif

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

static void quantize(const float *from, int count, Block *to) {
    for (; count > 0; count -= BLOCK, from += BLOCK, to++) {
        float largest = 0;
#pragma omp simd reduction(max : largest)
        for (int i = 0; i < BLOCK; i++) largest = fabsf(from[i]) > largest ? fabsf(from[i]) : largest;
        float inverse = largest > 1e-30f ? 127 / largest : 0;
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
        to->scale = largest / 127;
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
    for (floats *each = (floats *)scores; each < (floats *)(scores + span); each++)
        sums += *each = exponential(*each - top);
    return summed(sums);
}
