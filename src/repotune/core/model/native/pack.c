/* Quantises a matrix of floats, and lays it out for this build's products. */
#include "blocks.h"

#define TRIED_SCALES 7

typedef struct {
    const float *floats;
    const Matrix *to;
} Packing;

INLINE float nearest_nibble(float value) {
    float rounded = rintf(value);
    rounded = rounded < -8 ? -8 : rounded;
    return rounded > 7 ? 7 : rounded;
}

/* Returns a scale as a whole number of units, rounded up. The scales of the blocks below are in such numbers. */
INLINE float in_units(float scale, float unit) { return fminf(fmaxf(ceilf(scale / unit), 1), INT16_MAX); }

/* Rounds a block to sixteen levels. The largest weight lies near the lowest of them, at whichever scale leaves the
 * least squared error. */
static void round_to_nibbles(const float *from, float unit, Block *to) {
    float extreme = largest_of(from);
    if (highest(from, BLOCK) < extreme) extreme = -extreme;
    float best_scale = 0, best_fit = 0;
    for (int tried = 0; tried < TRIED_SCALES && fabsf(extreme) > 1e-15f; tried++) {
        float inverse = -(7.1f + 0.3f * tried) / extreme, products = 0, squares = 0;
#pragma omp simd reduction(+ : products, squares)
        for (int i = 0; i < BLOCK; i++) {
            float level = nearest_nibble(from[i] * inverse);
            products += level * from[i];
            squares += level * level;
        }
        if (products * products / squares <= best_fit) continue;
        best_fit = products * products / squares;
        best_scale = products / squares;
    }
    to->scale = copysignf(in_units(fabsf(best_scale), unit), best_scale);
    float inverse = 1 / (to->scale * unit);
    int8_t values[BLOCK];
#pragma omp simd
    for (int i = 0; i < BLOCK; i++)
        values[i] = (int8_t)((int32_t)nearest_nibble(from[i] * inverse) + NIBBLE_OFFSET);
    memcpy(to->values, values, BLOCK);
}

/* Tries the finest scale that fits and a few just above it, since the weights may lie nearer to the levels of one. */
static void round_to_bytes(const float *from, float unit, Block *to) {
    float finest = top_of_weights(from) / 127, best_units = 1, least_error = INFINITY;
    for (int tried = 0; tried < TRIED_SCALES; tried++) {
        float units = in_units(finest * (1 + 0.005f * tried), unit);
        float scale = units * unit, inverse = 1 / scale, error = 0;
#pragma omp simd reduction(+ : error)
        for (int i = 0; i < BLOCK; i++) {
            float difference = from[i] - rintf(from[i] * inverse) * scale;
            error += difference * difference;
        }
        if (error >= least_error) continue;
        least_error = error;
        best_units = units;
    }
    round_block(from, best_units * unit * 127, to);
    to->scale = best_units;
    for (int i = 0; i < BLOCK / 4; i++) to->values[i] ^= (int32_t)(OFFSET * 0x01010101u);
}

static void pack_block(const float *from, const Matrix *matrix, Weights *to) {
    for (size_t row = 0; row < PANEL; row++) {
        Block block;
        (matrix->bits == 8 ? round_to_bytes : round_to_nibbles)(from + row * matrix->columns, matrix->unit, &block);
        for (int group = 0; group < BLOCK / GROUP; group++)
            memcpy(to->values[group][row], (char *)block.values + group * GROUP, GROUP);
        to->scales[row] = (int16_t)block.scale;
    }
}

/* This is the reverse of `vector_of`. */
static void pair_up_nibbles(const Weights *from, Nibbles *to) {
    int pair_bytes = 2 * sizeof(ints);
    const uint8_t *nibbles = (const uint8_t *)from->values;
    for (int at = 0; at < BLOCK * PANEL / 2; at += pair_bytes, nibbles += 2 * pair_bytes)
        for (int i = 0; i < pair_bytes; i++) to->values[at + i] = (int8_t)(nibbles[i] | nibbles[pair_bytes + i] << 4);
    memcpy(to->scales, from->scales, sizeof to->scales);
}

static void pack_panels(const void *job, int first, int last, int thread) {
    const Packing *packing = job;
    const Matrix *matrix = packing->to;
    size_t blocks = matrix->columns / BLOCK;
    for (size_t number = first * blocks; number < last * blocks; number++) {
        const float *from = packing->floats + number / blocks * PANEL * matrix->columns + number % blocks * BLOCK;
        Weights weights;
        pack_block(from, matrix, &weights);
        if (matrix->bits == 8) ((Weights *)matrix->blocks)[number] = weights;
        else pair_up_nibbles(&weights, (Nibbles *)matrix->blocks + number);
    }
}

/* Returns a unit that is large enough for any block of a matrix whose weights are at most `largest` in size. It is a
 * power of two, so that multiplying by it is exact, whether or not the compiler fuses that with the next addition. */
EXPORTED float kernel_unit(float largest, int bits) {
    return exp2f(ceilf(log2f(fmaxf(largest, 1e-12f) / (bits == 8 ? 54 : 4) / INT16_MAX)));
}

/* Fills a matrix's blocks from floats[rows][columns]. */
EXPORTED void kernel_pack(const float *floats, const Matrix *to, const Team *team) {
    parallel(team, to->rows / PANEL, 1, pack_panels, &(Packing){floats, to});
}

EXPORTED int kernel_panel(void) { return PANEL; }
