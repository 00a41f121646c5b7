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

/* Rounds a block to sixteen levels. The largest weight lies near the lowest of them, at whichever scale leaves the
 * least squared error. */
static void round_to_nibbles(const float *from, Block *to) {
    float extreme = largest_of(from);
    if (highest(from, BLOCK) < extreme) extreme = -extreme;
    float best_inverse = 0, best_fit = 0;
    to->scale = 0;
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
        best_inverse = inverse;
        to->scale = products / squares;
    }
    int8_t values[BLOCK];
#pragma omp simd
    for (int i = 0; i < BLOCK; i++)
        values[i] = (int8_t)((int32_t)nearest_nibble(from[i] * best_inverse) + NIBBLE_OFFSET);
    memcpy(to->values, values, BLOCK);
}

static void round_to_bytes(const float *from, Block *to) {
    round_block(from, top_of_weights(from), to);
    for (int i = 0; i < BLOCK / 4; i++) to->values[i] ^= (int32_t)(OFFSET * 0x01010101u);
}

static void pack_block(const float *from, int columns, int bits, Weights *to) {
    for (size_t row = 0; row < PANEL; row++) {
        Block block;
        if (bits == 8) round_to_bytes(from + row * columns, &block);
        else round_to_nibbles(from + row * columns, &block);
        for (int group = 0; group < BLOCK / GROUP; group++)
            memcpy(to->values[group][row], (char *)block.values + group * GROUP, GROUP);
        to->scales[row] = narrow(block.scale);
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
        pack_block(from, matrix->columns, matrix->bits, &weights);
        if (matrix->bits == 8) ((Weights *)matrix->blocks)[number] = weights;
        else pair_up_nibbles(&weights, (Nibbles *)matrix->blocks + number);
    }
}

/* Fills a matrix's blocks from floats[rows][columns]. */
EXPORTED void kernel_pack(const float *floats, const Matrix *to, const Team *team) {
    parallel(team, to->rows / PANEL, 1, pack_panels, &(Packing){floats, to});
}

EXPORTED int kernel_panel(void) { return PANEL; }
