/* The product of a panel of weights with some tokens' activations.
 *
 * The sums within a block are whole numbers, and the blocks are added up in order. So a token's result is the same
 * whichever of these paths it takes, and whatever other tokens share its step.
 */
#pragma once
#include "blocks.h"

#define PREFETCHED_BYTES 1024
#define STREAMS 8 /* a core fetches from several places at once faster than from one, and then needs no hints */

typedef enum { STORE, ADD, GATE } Ending;

/* What becomes of a panel's totals, which are in the `unit` of their matrix. */
typedef struct {
    Ending ending;
    float unit;
} Output;

#ifdef I8MM
/* Stores one block's sums. A vector has eight weights of each of two rows, and one instruction takes two tokens. */
INLINE void block_sums(int tokens, int bits, const void *w, const Block *x, int blocks, ints sums[][2]) {
    UNROLLED for (int t = 0; t < tokens; t += 2) {
        int is_pair = t + 1 < tokens;
        const int8_t *first = (const int8_t *)x[t * blocks].values;
        const int8_t *second = (const int8_t *)x[(t + is_pair) * blocks].values;
        int32x4_t sum[4] = {0};
        UNROLLED for (int group = 0; group < BLOCK / GROUP; group++) {
            int8x16_t both = vcombine_s8(vld1_s8(first + group * GROUP), vld1_s8(second + group * GROUP));
            UNROLLED for (int rows = 0; rows < 4; rows++) {
                int8x16_t weights = (int8x16_t)vector_of(bits, w, 4 * group + rows);
                sum[rows] = is_pair ? vmmlaq_s32(sum[rows], both, weights) : vdotq_s32(sum[rows], both, weights);
            }
        }
        UNROLLED for (int side = 0; side < 2; side++) {
            int32x4_t low = sum[2 * side], high = sum[2 * side + 1];
            sums[t][side] =
                (ints)(is_pair ? vcombine_s32(vget_low_s32(low), vget_low_s32(high)) : vpaddq_s32(low, high));
            if (is_pair) sums[t + 1][side] = (ints)vcombine_s32(vget_high_s32(low), vget_high_s32(high));
        }
    }
    UNROLLED for (int t = 0; t < 2 * tokens; t++) sums[t / 2][t % 2] += start_of(bits, x + t / 2 * blocks);
}
#else
/* Stores one block's sums. A vector has four weights of each of LANES rows. */
INLINE void block_sums(int tokens, int bits, const void *w, const Block *x, int blocks, ints sums[][2]) {
    UNROLLED for (int t = 0; t < tokens; t++) sums[t][0] = sums[t][1] = start_of(bits, x + t * blocks) - (ints){0};
    UNROLLED for (int group = 0; group < BLOCK / 4; group++) {
        ints low = vector_of(bits, w, 2 * group), high = vector_of(bits, w, 2 * group + 1);
        UNROLLED for (int t = 0; t < tokens; t++) {
            ints four = x[t * blocks].values[group] - (ints){0};
            sums[t][0] = dot4(sums[t][0], low, four);
            sums[t][1] = dot4(sums[t][1], high, four);
        }
    }
}
#endif

INLINE void prefetch(const void *from, size_t size) {
    UNROLLED for (size_t line = 0; line < size; line += 64) __builtin_prefetch((const char *)from + line);
}

INLINE int outputs_of(Ending ending) { return ending == GATE ? LANES : PANEL; } /* of a panel, for a token */

INLINE void finish(const floats total[2], Output output, float *y) {
    floats *to = (floats *)y, low = total[0] * output.unit, high = total[1] * output.unit;
    if (output.ending == GATE) to[0] = silu(low) * high;
    if (output.ending == STORE) to[0] = low, to[1] = high;
    if (output.ending == ADD) to[0] += low, to[1] += high;
}

INLINE void add_blocks(int tokens, int bits, const char *w, const Block *x, int blocks, floats total[][2]) {
    ints sums[TOKENS][2];
    block_sums(tokens, bits, w, x, blocks, sums);
    UNROLLED for (int side = 0; side < 2; side++) {
        const int16_t *scales = scales_of(bits, w) + side * LANES;
        UNROLLED for (int t = 0; t < tokens; t++)
            total[t][side] = add_block(total[t][side], sums[t][side], scales, x[t * blocks].scale);
    }
}

/* Multiplies a panel that is in the cache by a few tokens, over `depth` of the `blocks` that each token has. */
INLINE void product_tile(int tokens, int bits, const char *w, const Block *x, int depth, int blocks, Output output,
                         float *y, size_t width) {
    floats total[TOKENS][2] = {0};
    for (int block = 0; block < depth; block++)
        add_blocks(tokens, bits, w + block * block_bytes(bits), x + block, blocks, total);
    UNROLLED for (int t = 0; t < tokens; t++) finish(total[t], output, y + t * width);
}

/* Multiplies up to STREAMS panels, which have to come from memory, by a few tokens. */
INLINE void streaming_tile(int tokens, int bits, const char *w, int panels, const Block *x, int blocks, Output output,
                           float *y, size_t width) {
    floats total[STREAMS][TOKENS][2];
    for (int panel = 0; panel < panels; panel++) memset(total[panel], 0, sizeof(floats) * 2 * tokens);
    size_t panel_bytes = blocks * block_bytes(bits);
    for (size_t at = 0; at < panel_bytes; at += block_bytes(bits), x++) {
        if (panels == 1) prefetch(w + at + PREFETCHED_BYTES, block_bytes(bits));
        for (int panel = 0; panel < panels; panel++)
            add_blocks(tokens, bits, w + panel * panel_bytes + at, x, blocks, total[panel]);
    }
    for (int panel = 0; panel < panels; panel++)
        for (int t = 0; t < tokens; t++)
            finish(total[panel][t], output, y + t * width + panel * outputs_of(output.ending));
}
