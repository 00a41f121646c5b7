/* A model and its caches, as decoders/kernel.py hands them over. */
#pragma once
#include "blocks.h"

typedef struct {
    const float *attention_norm, *qkv_bias, *qk_norm, *mlp_norm;
    Matrix qkv, out, gate_up, down;
} Layer;

typedef struct {
    int32_t depth, hidden, heads, kv_heads, head_size, vocabulary;
    float epsilon;
    const Layer *layers;
    const float *final_norm;
    Matrix head;
    /* These are null unless `head` only finds the tokens that are worth scoring. It then holds the true rows less their
     * mean, with each column divided by its scale. */
    const half *head_rows;
    const float *head_mean, *head_scales;
    const float *cos, *sin; /* [position][head_size / 2] */
} Model;

typedef struct {
    half *cache; /* [layer][keys, values][kv_head][capacity * head_size]; keys as [tile][head_size][PANEL] */
    int32_t capacity, start, count, outputs;
    /* Unless `parents` is null, the slots from `trunk` on hold a tree. Each has its parent's number in it, or -1. */
    int32_t trunk;
    const int32_t *parents;
} Feed;

/* Returns the position in the text of the token in a slot. */
INLINE int position_of(const Feed *feed, int slot) {
    if (!feed->parents) return slot;
    int position = feed->trunk;
    for (int node = feed->parents[slot - feed->trunk]; node >= 0; node = feed->parents[node]) position++;
    return position;
}

INLINE half *keys_of(const Model *model, const Feed *feed, int layer, int kv_head) {
    return feed->cache + ((size_t)layer * 2 * model->kv_heads + kv_head) * feed->capacity * model->head_size;
}

INLINE half *values_of(const Model *model, const Feed *feed, int layer, int kv_head) {
    return keys_of(model, feed, layer, model->kv_heads + kv_head);
}
