/* The product of a panel of 8-bit weights with sixteen tokens, in AMX's tiles.
 *
 * Each block has scales of its own, so its sums must leave the tiles. They are scaled while the next block's are made.
 */
#pragma once
#include "products.h"

#define AMX_TOKENS 16

/* Tiles 0 and 1 hold the sums of a panel's two sides, 2 and 3 their weights, and 4 the activations. */
static const struct {
    _Alignas(64) uint8_t palette;
    uint8_t reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} TILES = {1, {0}, {64, 64, 64, 64, BLOCK}, {AMX_TOKENS, AMX_TOKENS, BLOCK / 4, BLOCK / 4, AMX_TOKENS}};

/* A thread must call this before its products, and `_tile_release` after them. */
INLINE void configure_tiles(void) { _tile_loadconfig(&TILES); }

INLINE void tile_sums(const Weights *w, const Block *x, int blocks, ints sums[AMX_TOKENS][2]) {
    _tile_loadd(4, x->values, sizeof(Block) * blocks);
    _tile_loadd(2, w->values[0][0], sizeof w->values[0]);
    _tile_loadd(3, w->values[0][LANES], sizeof w->values[0]);
    _tile_zero(0);
    _tile_zero(1);
    _tile_dpbsud(0, 4, 2);
    _tile_dpbsud(1, 4, 3);
    _tile_stored(0, &sums[0][0], sizeof sums[0]);
    _tile_stored(1, &sums[0][1], sizeof sums[0]);
}

static void amx_tile(const Weights *w, const Block *x, int blocks, Output output, float *y, size_t width) {
    _Alignas(64) ints sums[2][AMX_TOKENS][2];
    floats total[AMX_TOKENS][2] = {0};
    tile_sums(w, x, blocks, sums[0]);
    for (int block = 0; block < blocks; block++, w++, x++) {
        if (block + 1 < blocks) tile_sums(w + 1, x + 1, blocks, sums[(block + 1) % 2]);
        prefetch(w + 4, sizeof *w);
        UNROLLED for (int side = 0; side < 2; side++) {
            const int16_t *scales = w->scales + side * LANES;
            UNROLLED for (int t = 0; t < AMX_TOKENS; t++) {
                ints sum = sums[block % 2][t][side] + x[t * blocks].start;
                total[t][side] = add_block(total[t][side], sum, scales, x[t * blocks].scale);
            }
        }
    }
    for (int t = 0; t < AMX_TOKENS; t++) finish(total[t], output, y + t * width);
}
