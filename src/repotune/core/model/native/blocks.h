/* Weights and activations as blocks of 32 small integers with one scale, as in GGUF's Q8_0 and Q4_0. */
#pragma once
#include "vectors.h"

/* The number of a row's weights that stand together, since one instruction multiplies them. */
#ifdef I8MM
#define GROUP 8
#else
#define GROUP 4
#endif

#define NIBBLE_OFFSET 8

/* BLOCK inputs of PANEL output rows. A matrix is [rows / PANEL][columns / BLOCK] of these. */
typedef struct {
    int8_t values[BLOCK / GROUP][PANEL][GROUP];
    int16_t scales[PANEL];
} Weights;

/* The same in four bits. Each weight is stored plus NIBBLE_OFFSET, and two vectors of `Weights` share one here. */
typedef struct {
    int8_t values[BLOCK * PANEL / 2];
    int16_t scales[PANEL];
} Nibbles;

typedef struct {
    const void *blocks;
    int32_t rows, columns, bits; /* rows are a multiple of PANEL, and columns of BLOCK */
    float unit;                  /* the blocks' scales are whole multiples of this, which saves a product for each */
} Matrix;

/* BLOCK activations of one token. */
typedef struct {
    int32_t values[BLOCK / 4];
    int32_t start, nibble_start; /* what a sum starts from, with weights of eight bits and of four */
    float scale;
} Block;

INLINE size_t block_bytes(int bits) { return bits == 8 ? sizeof(Weights) : sizeof(Nibbles); }

INLINE const int16_t *scales_of(int bits, const void *block) {
    return bits == 8 ? ((const Weights *)block)->scales : ((const Nibbles *)block)->scales;
}

INLINE int32_t start_of(int bits, const Block *x) { return bits == 4 ? x->nibble_start : OFFSET ? x->start : 0; }

/* Returns one of the vectors of a block of weights, with a byte for each weight. */
INLINE ints vector_of(int bits, const void *block, int number) {
    if (bits == 8) return ((const ints *)block)[number];
    ints both = ((const ints *)block)[number / 4 * 2 + number % 2];
    return (number % 4 < 2 ? both : both >> 4) & 0x0f0f0f0f;
}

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
/* A sum of 16 bits takes every other pair of a block. It is at most the product of the lengths of those weights and
 * activations, as vectors. So the lengths may be 224 and 146, less the 2 that rounding can add to each. */
#define WEIGHTS_LENGTH 222
#define ACTIVATIONS_LENGTH 144

/* Returns the greater length of a block's two sets of pairs. */
INLINE float length_of(const float *from) {
    __m256 squares = {0};
    for (int at = 0; at < BLOCK; at += 8) squares += _mm256_loadu_ps(from + at) * _mm256_loadu_ps(from + at);
    __m128 four = _mm256_castps256_ps128(squares) + _mm256_extractf128_ps(squares, 1);
    four = _mm_hadd_ps(four, four);
    return sqrtf(_mm_max_ss(four, _mm_movehdup_ps(four))[0]);
}

/* These return the value that 127 stands for: the largest of a block, or more where 16 bits could overflow. */
INLINE float top_of_weights(const float *from) {
    return fmaxf(largest_of(from), length_of(from) * (127.0f / WEIGHTS_LENGTH));
}

INLINE float top_of_activations(const float *from) {
    __m256 tops = _mm256_set1_ps(length_of(from) * (127.0f / ACTIVATIONS_LENGTH)), sign = _mm256_set1_ps(-0.0f);
    for (int at = 0; at < BLOCK; at += 8) { /* a pair meets stored bytes of up to 255, so it may add up to 127 */
        __m256 x = _mm256_loadu_ps(from + at), pairs = x + _mm256_permute_ps(x, _MM_SHUFFLE(2, 3, 0, 1));
        tops = _mm256_max_ps(tops, _mm256_max_ps(_mm256_andnot_ps(sign, x), _mm256_andnot_ps(sign, pairs)));
    }
    __m128 top = _mm_max_ps(_mm256_castps256_ps128(tops), _mm256_extractf128_ps(tops, 1));
    top = _mm_max_ps(top, _mm_movehl_ps(top, top));
    return _mm_max_ss(top, _mm_movehdup_ps(top))[0];
}
#else
#define top_of_weights largest_of
#define top_of_activations largest_of
#endif

/* Returns minus what an `offset` on every weight adds to a block's sums. */
INLINE int32_t start_for(uint32_t offset, const Block *x) {
    ints offsets = (int32_t)(offset * 0x01010101u) - (ints){0}, added = {0};
    UNROLLED for (int group = 0; group < BLOCK / 4; group++) added = dot4(added, offsets, x->values[group] - (ints){0});
    return negated(added)[0];
}

static inline void quantize(const float *from, int count, Block *to) {
    for (; count > 0; count -= BLOCK, from += BLOCK, to++) {
        round_block(from, top_of_activations(from), to);
        to->start = start_for(OFFSET, to);
        to->nibble_start = start_for(NIBBLE_OFFSET, to);
    }
}
