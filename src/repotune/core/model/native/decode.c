/* One forward pass of Llama, Qwen2 or Qwen3 with 8-bit weights. decoders/kernel.py calls it.
 *
 * Weights and activations are quantised in blocks of 32 with a scale each, as in GGUF's Q8_0. A step of a few tokens
 * reads each weight once, so it costs little more than a step of one: that is what makes drafts pay. No sum depends on
 * how many tokens share a step, so drafts and caching never change a result.
 */
#include "vectors.h"

typedef struct {
    const float *attention_norm, *qkv_bias, *qk_norm, *mlp_norm;
    const Weights *qkv, *out, *gate_up, *down; /* a panel of gate_up is LANES gate rows, then their up rows */
} Layer;

typedef struct {
    int32_t depth, hidden, heads, kv_heads, head_size, intermediate, vocabulary;
    float epsilon;
    const Layer *layers;
    const float *final_norm;
    const Weights *head;
    const float *cos, *sin; /* [position][head_size / 2] */
} Model;

typedef struct {
    half *cache; /* [layer][keys, values][kv_head][capacity * head_size]; keys as [tile][head_size][PANEL] */
    int32_t capacity, start, count, outputs;
} Feed;

enum { OUT_OF_MEMORY = 1, INTERRUPTED = 2 };

int kernel_panel(void) { return PANEL; }

int kernel_threaded(void) { return THREADED; }

void kernel_pack(const float *matrix, int rows, int columns, Weights *to, int threads) {
    pack(matrix, rows, columns, to, threads);
}

static void normalize(const float *from, const float *weight, int count, float epsilon, float *to) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int i = 0; i < count; i++) squares += from[i] * from[i];
    float scale = 1 / sqrtf(squares / count + epsilon);
    for (int i = 0; i < count; i++) to[i] = from[i] * scale * weight[i];
}

static void normalize_and_quantize(const Model *model, const float *state, const float *weight, Block *to) {
    float normal[model->hidden];
    normalize(state, weight, model->hidden, model->epsilon, normal);
    quantize(normal, model->hidden, to);
}

/* y[tokens][rows] from x[tokens][columns] and w[rows][columns]. The threads share out the panels. */
static void product(const Weights *w, int rows, int columns, const Block *x, int tokens, Ending ending, float *y) {
    int blocks = columns / BLOCK, step = ending == GATE ? LANES : PANEL, width = rows / PANEL * step;
    int tiles = (tokens + TOKENS - 1) / TOKENS;
#pragma omp for schedule(static)
    for (int panel = 0; panel < rows / PANEL; panel++)
        for (int tile = 0; tile < tiles; tile++) {
            int first = tokens * tile / tiles, count = tokens * (tile + 1) / tiles - first;
            SPECIALIZED(count, TOKENS, product_tile, 1, w + (size_t)panel * blocks, x + (size_t)first * blocks,
                        blocks, blocks, ending, y + (size_t)first * width + panel * step, width)
        }
}

/* to[rows][PANEL] = a[rows][depth] times b[depth][PANEL], each with its own stride. */
INLINE void mix_tile(int rows, const float *a, int a_stride, const half *b, int b_stride, int depth, float *to,
                     int to_stride) {
    floats sum[QUERIES][2] = {0};
    for (int k = 0; k < depth; k++, b += b_stride) {
        __builtin_prefetch(b + 32 * b_stride);
        floats low = widen(b), high = widen(b + LANES);
        UNROLLED for (int row = 0; row < rows; row++) {
            sum[row][0] += low * a[row * a_stride + k];
            sum[row][1] += high * a[row * a_stride + k];
        }
    }
    UNROLLED for (int row = 0; row < rows; row++) memcpy(to + row * to_stride, sum[row], sizeof sum[row]);
}

static half *keys_of(const Model *model, const Feed *feed, int layer, int kv_head) {
    return feed->cache + ((size_t)layer * 2 * model->kv_heads + kv_head) * feed->capacity * model->head_size;
}

static half *values_of(const Model *model, const Feed *feed, int layer, int kv_head) {
    return keys_of(model, feed, layer, model->kv_heads + kv_head);
}

/* Finish one token's queries, keys and values, and put the last two in the cache. */
static void remember(const Model *model, int number, const Feed *feed, int position, float *qkv) {
    const Layer *layer = model->layers + number;
    int size = model->head_size, turned = model->heads + model->kv_heads;
    const float *cos = model->cos + (size_t)position * size / 2, *sin = model->sin + (size_t)position * size / 2;
    if (layer->qkv_bias)
        for (int i = 0; i < (turned + model->kv_heads) * size; i++) qkv[i] += layer->qkv_bias[i];
    for (int head = 0; head < turned; head++) {
        float *low = qkv + head * size, *high = low + size / 2;
        if (layer->qk_norm) normalize(low, layer->qk_norm + head * size, size, model->epsilon, low);
#pragma omp simd
        for (int i = 0; i < size / 2; i++) {
            float first = low[i], second = high[i];
            low[i] = first * cos[i] - second * sin[i];
            high[i] = second * cos[i] + first * sin[i];
        }
    }
    for (int head = 0; head < model->kv_heads; head++) {
        half *key = keys_of(model, feed, number, head) + (size_t)(position / PANEL) * PANEL * size + position % PANEL;
        half *value = values_of(model, feed, number, head) + (size_t)position * size;
        for (int i = 0; i < size; i++) {
            key[i * PANEL] = narrow(qkv[(model->heads + head) * size + i]);
            value[i] = narrow(qkv[(turned + head) * size + i]);
        }
    }
}

/* Computes attention for `rows` of one key head's queries, which are numbered token by token, then head by head. */
static void attend(const Model *model, int layer, const Feed *feed, int kv_head, int first, int rows, const float *qkv,
                   float *scores, Block *to) {
    int size = model->head_size, group = model->heads / model->kv_heads, slots = model->heads + 2 * model->kv_heads;
    int seen = feed->start + (first + rows - 1) / group + 1, span = (seen + PANEL - 1) / PANEL * PANEL;
    const half *keys = keys_of(model, feed, layer, kv_head), *values = values_of(model, feed, layer, kv_head);
    float queries[QUERIES * size], mixed[QUERIES * size], totals[QUERIES], scale = 1 / sqrtf(size);
    for (int row = 0; row < rows; row++) {
        const float *query = qkv + ((size_t)((first + row) / group) * slots + kv_head * group + (first + row) % group) * size;
        for (int i = 0; i < size; i++) queries[row * size + i] = query[i] * scale;
    }
    for (int at = 0; at < span; at += PANEL)
        SPECIALIZED(rows, QUERIES, mix_tile, queries, size, keys + (size_t)at * size, PANEL, size, scores + at, span)
    for (int row = 0; row < rows; row++)
        totals[row] = soften(scores + row * span, feed->start + (first + row) / group + 1, span);
    for (int at = 0; at < size; at += PANEL)
        SPECIALIZED(rows, QUERIES, mix_tile, scores, span, values + at, size, seen, mixed + at, size)
    for (int row = 0; row < rows; row++) {
        for (int i = 0; i < size; i++) mixed[row * size + i] /= totals[row];
        size_t head = (size_t)((first + row) / group) * model->heads + kv_head * group + (first + row) % group;
        quantize(mixed + row * size, size, to + head * size / BLOCK);
    }
}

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

/* Copies the `count` tokens from `from->start` on to `to->start` in another cache. */
void kernel_join(const Model *model, const Feed *to, const Feed *from, int threads) {
    size_t size = model->head_size;
#pragma omp parallel for collapse(2) num_threads(threads)
    for (int layer = 0; layer < model->depth; layer++)
        for (int head = 0; head < model->kv_heads; head++) {
            move_keys(model, keys_of(model, from, layer, head), from->start, from->count,
                      keys_of(model, to, layer, head), to->start);
            memcpy(values_of(model, to, layer, head) + to->start * size,
                   values_of(model, from, layer, head) + from->start * size, sizeof(half) * from->count * size);
        }
}

/* `state` holds the feeds' embeddings, [tokens][hidden], and is overwritten. If `interrupt` is given, another thread may
 * set it to end the pass at the next layer. Returns 0, OUT_OF_MEMORY or INTERRUPTED. */
int kernel_forward(const Model *model, const Feed *feeds, int feed_count, float *state, float *logits, int threads,
                   const volatile int32_t *interrupt) {
    int hidden = model->hidden, wide = model->intermediate, attended = model->heads * model->head_size;
    int projected = attended + 2 * model->kv_heads * model->head_size, group = model->heads / model->kv_heads;
    int tokens = 0, wanted = 0, span = 0, offsets[feed_count];
    for (int f = 0; f < feed_count; f++) {
        offsets[f] = tokens;
        tokens += feeds[f].count;
        wanted += feeds[f].outputs;
        span = larger(span, feeds[f].start + feeds[f].count + PANEL);
    }
    float *buffer = malloc(sizeof(float) * tokens * larger(wide, projected));
    float *scores = malloc(sizeof(float) * threads * QUERIES * span);
    Block *blocks = malloc(sizeof(Block) * tokens * larger(wide, larger(hidden, attended)) / BLOCK);
    int failure = buffer && scores && blocks ? 0 : OUT_OF_MEMORY;

    if (!failure)
#pragma omp parallel num_threads(threads)
    {
        for (int number = 0; number < model->depth; number++) {
            const Layer *layer = model->layers + number;
            if (interrupt) {
#pragma omp single
                failure = *interrupt ? INTERRUPTED : 0;
                if (failure) break;
            }
#pragma omp for
            for (size_t t = 0; t < (size_t)tokens; t++)
                normalize_and_quantize(model, state + t * hidden, layer->attention_norm, blocks + t * hidden / BLOCK);
            product(layer->qkv, projected, hidden, blocks, tokens, STORE, buffer);
            for (int f = 0; f < feed_count; f++) {
                const Feed *feed = feeds + f;
                float *qkv = buffer + (size_t)offsets[f] * projected;
#pragma omp for
                for (int t = 0; t < feed->count; t++)
                    remember(model, number, feed, feed->start + t, qkv + (size_t)t * projected);
                if (number == model->depth - 1 && !wanted) continue;
                int rows = feed->count * group; /* a task gets fewer rows where threads would otherwise stand idle */
                int tasks = larger((rows + QUERIES - 1) / QUERIES, threads / model->kv_heads);
                tasks = tasks > rows ? rows : tasks;
#pragma omp for collapse(2) schedule(dynamic) nowait
                for (int head = 0; head < model->kv_heads; head++)
                    for (int task = 0; task < tasks; task++) {
                        int first = (int64_t)rows * task / tasks, last = (int64_t)rows * (task + 1) / tasks;
                        attend(model, number, feed, head, first, last - first, qkv,
                               scores + (size_t)thread_number() * QUERIES * span,
                               blocks + (size_t)offsets[f] * attended / BLOCK);
                    }
            }
#pragma omp barrier
            if (number == model->depth - 1 && !wanted) break; /* the keys and values are all that is kept */
            product(layer->out, hidden, attended, blocks, tokens, ADD, state);
#pragma omp for
            for (size_t t = 0; t < (size_t)tokens; t++)
                normalize_and_quantize(model, state + t * hidden, layer->mlp_norm, blocks + t * hidden / BLOCK);
            product(layer->gate_up, 2 * wide, hidden, blocks, tokens, GATE, buffer);
#pragma omp for
            for (size_t t = 0; t < (size_t)tokens; t++) quantize(buffer + t * wide, wide, blocks + t * wide / BLOCK);
            product(layer->down, hidden, wide, blocks, tokens, ADD, state);
        }
        size_t outputs = 0;
        for (int f = 0; f < feed_count && !failure; outputs += feeds[f++].outputs) {
            const float *first = state + (size_t)(offsets[f] + feeds[f].count - feeds[f].outputs) * hidden;
#pragma omp for
            for (size_t t = 0; t < (size_t)feeds[f].outputs; t++)
                normalize_and_quantize(model, first + t * hidden, model->final_norm,
                                       blocks + (outputs + t) * hidden / BLOCK);
        }
        product(model->head, model->vocabulary, hidden, blocks, outputs, STORE, logits);
    }
    free(buffer);
    free(scores);
    free(blocks);
    return failure;
}
