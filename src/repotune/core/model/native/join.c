/* Moves cached tokens to other positions, for block attention. */
#include "model.h"

typedef struct {
    const Model *model;
    const Feed *to, *from;
} Joining;

/* Rotates one tile of keys, [head_size][PANEL], by the angles of `shift` positions, which may be negative. */
static void shift_tile(const Model *model, int shift, half *tile) {
    int pairs = model->head_size / 2;
    const float *cos = model->cos + (size_t)abs(shift) * pairs, *sin = model->sin + (size_t)abs(shift) * pairs;
    for (int at = 0; at < pairs * PANEL; at += LANES) {
        float cosine = cos[at / PANEL], sine = shift < 0 ? -sin[at / PANEL] : sin[at / PANEL];
        floats first = widen(tile + at), second = widen(tile + pairs * PANEL + at);
        narrow_all(first * cosine - second * sine, tile + at);
        narrow_all(second * cosine + first * sine, tile + pairs * PANEL + at);
    }
}

/* Copies `count` keys from one cache's head to another's, and rotates them to their new positions. */
static void move_keys(const Model *model, const half *from, int start, int count, half *to, int position) {
    size_t size = model->head_size;
    half tile[size * PANEL], row[2 * PANEL];
    for (int done = 0; done < count;) {
        int source = start + done, target = position + done, lane = target % PANEL;
        int width = smaller(PANEL - lane, count - done);
        const half *left = from + (size_t)(source / PANEL) * PANEL * size;
        const half *right = source % PANEL + width > PANEL ? left + PANEL * size : left;
        for (size_t i = 0; i < size; i++) {
            memcpy(row, left + i * PANEL, sizeof(half) * PANEL);
            memcpy(row + PANEL, right + i * PANEL, sizeof(half) * PANEL);
            memcpy(tile + i * PANEL, row + source % PANEL, sizeof(half) * PANEL);
        }
        shift_tile(model, position - start, tile);
        half *into = to + (size_t)(target / PANEL) * PANEL * size;
        if (width == PANEL) memcpy(into, tile, sizeof tile);
        else
            for (size_t i = 0; i < size; i++) memcpy(into + i * PANEL + lane, tile + i * PANEL, sizeof(half) * width);
        done += width;
    }
}

static void join_heads(const void *job, int first, int last, int thread) {
    const Joining *joining = job;
    const Model *model = joining->model;
    const Feed *to = joining->to, *from = joining->from;
    size_t size = model->head_size;
    for (int step = first; step < last; step++) {
        int layer = step / model->kv_heads, head = step % model->kv_heads;
        move_keys(model, keys_of(model, from, layer, head), from->start, from->count, keys_of(model, to, layer, head),
                  to->start);
        memcpy(values_of(model, to, layer, head) + to->start * size,
               values_of(model, from, layer, head) + from->start * size, sizeof(half) * from->count * size);
    }
}

/* Copies the `count` tokens from `from->start` on to `to->start` in another cache. */
EXPORTED void kernel_join(const Model *model, const Feed *to, const Feed *from, const Team *team) {
    parallel(team, model->depth * model->kv_heads, 1, join_heads, &(Joining){model, to, from});
}
