/* A few weighted entries that stand for a whole softmax in the backward pass.
 *
 * Entries with at least 1/DRAWS of the total are kept as they are. Each of the others is kept with a chance in
 * proportion to its size, and then weighs 1/DRAWS. So sums over the sample are right on average, and where a few entries
 * have most of the total, their noise is far below that of a batch.
 */
#pragma once
#include "vectors.h"

#define DRAWS 48
#define MOST_DRAWN (2 * DRAWS)

typedef struct {
    float estimated; /* the share of the total that the small entries had */
    int32_t count, places[MOST_DRAWN];
    float weights[MOST_DRAWN];
} Sample;

/* Draws a sample of `count` weights, a multiple of LANES, and stores each as a share of `total`. Negative weights are
 * always kept. The bits of `seed` are the only source of randomness, so the same weights give the same sample. */
static void draw(const float *weights, int count, float total, float seed, Sample *sample) {
    float step = total / DRAWS;
    floats small_total = {0}, owed; /* each lane adds up its small weights, and keeps the one that takes it past a step */
    uint32_t random;
    memcpy(&random, &seed, sizeof random);
    for (int lane = 0; lane < LANES; lane++) {
        random = (random ^ random >> 15) * 0x2c1b3c6du + 0x297a2d39u;
        owed[lane] = step * (random >> 8) / (1 << 24);
    }
    int kept = 0;
    for (int at = 0; at < count; at += LANES) {
        floats weight = *(const floats *)(weights + at);
        ints large = (weight >= all(step)) | (weight < all(0));
        floats small = (floats)((ints)weight & ~large);
        small_total += small;
        owed += small;
        ints due = owed > all(step);
        owed -= (floats)((ints)all(step) & due);
        for (unsigned lanes = lanes_set(large | due); lanes && kept < MOST_DRAWN; lanes &= lanes - 1) {
            int place = at + __builtin_ctz(lanes);
            sample->places[kept] = place;
            sample->weights[kept++] = (weights[place] < 0 || weights[place] > step ? weights[place] : step) / total;
        }
    }
    sample->count = kept;
    sample->estimated = summed(small_total) / total;
}

INLINE void add_scaled(float *to, float factor, const float *from, size_t count) {
    for (size_t at = 0; at < count; at += PANEL) {
        ((floats *)(to + at))[0] += factor * ((const floats *)(from + at))[0];
        ((floats *)(to + at))[1] += factor * ((const floats *)(from + at))[1];
    }
}

INLINE float dot(const float *a, const float *b, size_t count) {
    floats sums = {0};
    for (size_t at = 0; at < count; at += PANEL)
        sums += ((const floats *)(a + at))[0] * ((const floats *)(b + at))[0] +
                ((const floats *)(a + at))[1] * ((const floats *)(b + at))[1];
    return summed(sums);
}
