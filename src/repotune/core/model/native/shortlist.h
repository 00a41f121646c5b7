/* A large output head in two steps. Four bits give every token a rough logit, and the best then get their true ones. */
#pragma once
#include "model.h"

#define CLASSES 96 /* of tokens, by the remainder of their number */

/* Returns the lowest of the classes' best logits. About five tokens of each class lie above it, and they include the
 * best CLASSES of all. */
static float shortlist_bar(const float *logits, int count) {
    float best[CLASSES];
    memcpy(best, logits, sizeof best);
    for (const float *next = logits + CLASSES; next + CLASSES <= logits + count; next += CLASSES)
#pragma omp simd
        for (int i = 0; i < CLASSES; i++) best[i] = next[i] > best[i] ? next[i] : best[i];
    for (int i = 0; i < CLASSES; i++) best[i] = -best[i];
    return -highest(best, CLASSES);
}

static float true_logit(const Model *model, const float *state, size_t token) {
    const half *row = model->head_rows + token * model->hidden;
    floats sums[2] = {0};
    for (int i = 0; i < model->hidden; i += PANEL)
        UNROLLED for (int side = 0; side < 2; side++)
            sums[side] += ((const floats *)(state + i))[side] * widen(row + i + side * LANES);
    return summed(sums[0] + sums[1]);
}

/* `state` is after the final norm. The logits are padded to whole vectors. */
static void rescore(const Model *model, const float *state, float *logits) {
    floats sums = {0};
    for (int i = 0; i < model->hidden; i += LANES)
        sums += *(const floats *)(state + i) * *(const floats *)(model->head_mean + i);
    float mean_logit = summed(sums), bar = shortlist_bar(logits, model->vocabulary);
    for (int at = 0; at < model->vocabulary; at += LANES) {
        floats *rough = (floats *)(logits + at);
        unsigned lanes = lanes_set(*rough >= all(bar));
        *rough += mean_logit;
        for (; lanes; lanes &= lanes - 1) {
            int token = at + __builtin_ctz(lanes);
            if (token < model->vocabulary) logits[token] = true_logit(model, state, token);
        }
    }
}
