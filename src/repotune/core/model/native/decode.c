/* One forward pass of Llama, Qwen2 or Qwen3 with quantised weights. decoders/kernel.py calls it.
 *
 * A step of a few tokens reads each weight once, so it costs little more than a step of one: that is what makes drafts
 * pay. No sum depends on how many tokens share a step, or on the threads, so drafts and caching never change a result.
 */
#include "linear.h"
#include "model.h"
#include "shortlist.h"

#define TOKENS_IN_A_TASK 4 /* of the work that is done token by token */

enum { OUT_OF_MEMORY = 1, INTERRUPTED = 2 };

static void normalize(const float *from, const float *weight, int count, float epsilon, float *to) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int i = 0; i < count; i++) squares += from[i] * from[i];
    float scale = 1 / sqrtf(squares / count + epsilon);
    for (int i = 0; i < count; i++) to[i] = from[i] * scale * weight[i];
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

/* Finish one token's queries, keys and values, and put the last two in the cache. */
static void remember(const Model *model, int number, const Feed *feed, int slot, float *qkv) {
    const Layer *layer = model->layers + number;
    int size = model->head_size, turned = model->heads + model->kv_heads, position = position_of(feed, slot);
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
        half *key = keys_of(model, feed, number, head) + (size_t)(slot / PANEL) * PANEL * size + slot % PANEL;
        half *value = values_of(model, feed, number, head) + (size_t)slot * size;
        for (int i = 0; i < size; i++) {
            key[i * PANEL] = narrow(qkv[(model->heads + head) * size + i]);
            value[i] = narrow(qkv[(turned + head) * size + i]);
        }
    }
}

/* Turns the scores of the token in a slot into weights, and returns their sum. In a tree, those of its ancestors are
 * summed where they would lie in a plain run, so that the rounding is the same. */
static float soften_for(const Feed *feed, int slot, float *scores, int span) {
    if (!feed->parents) return soften(scores, slot + 1, span);
    int depth = position_of(feed, slot) - feed->trunk + 1, path[depth];
    for (int d = depth - 1, node = slot - feed->trunk; d >= 0; d--, node = feed->parents[node]) path[d] = node;
    float *tree = scores + feed->trunk;
    for (int d = 0; d < depth; d++) tree[d] = tree[path[d]];
    float total = soften(scores, feed->trunk + depth, span);
    for (int d = depth - 1; d >= 0 && path[d] > d; d--) {
        tree[path[d]] = tree[d];
        tree[d] = 0;
    }
    return total;
}

/* Computes attention for `rows` of one key head's queries, which are numbered token by token, then head by head. */
static void attend(const Model *model, int layer, const Feed *feed, int kv_head, int first, int rows, const float *qkv,
                   float *scores, Block *to) {
    int size = model->head_size, group = model->heads / model->kv_heads, slots = model->heads + 2 * model->kv_heads;
    int seen = feed->start + (first + rows - 1) / group + 1, span = (seen + PANEL - 1) / PANEL * PANEL;
    const half *keys = keys_of(model, feed, layer, kv_head), *values = values_of(model, feed, layer, kv_head);
    float queries[QUERIES * size], mixed[QUERIES * size], totals[QUERIES], scale = 1 / sqrtf(size);
    for (int row = 0; row < rows; row++) {
        const float *query =
            qkv + ((size_t)((first + row) / group) * slots + kv_head * group + (first + row) % group) * size;
        for (int i = 0; i < size; i++) queries[row * size + i] = query[i] * scale;
    }
    for (int at = 0; at < span; at += PANEL)
        SPECIALIZED(rows, QUERIES, mix_tile, queries, size, keys + (size_t)at * size, PANEL, size, scores + at, span)
    for (int row = 0; row < rows; row++)
        totals[row] = soften_for(feed, feed->start + (first + row) / group, scores + row * span, span);
    for (int at = 0; at < size; at += PANEL)
        SPECIALIZED(rows, QUERIES, mix_tile, scores, span, values + at, size, seen, mixed + at, size)
    for (int row = 0; row < rows; row++) {
        for (int i = 0; i < size; i++) mixed[row * size + i] /= totals[row];
        size_t head = (size_t)((first + row) / group) * model->heads + kv_head * group + (first + row) % group;
        quantize(mixed + row * size, size, to + head * size / BLOCK);
    }
}

/* The state of a pass. The tokens of all its feeds lie end to end. */
typedef struct {
    const Model *model;
    const Feed *feeds;
    int feed_count, tokens, layer;
    int span;           /* the most positions that a token attends to, and room for a panel more */
    int rows_in_a_task; /* of attention */
    const float *norm;  /* the weights of the norm that comes next */
    float *state, *qkv, *scores, *logits;
    Block *blocks, *gated;
} Pass;

static void normalize_tokens(const void *job, int first, int last, int thread) {
    const Pass *pass = job;
    size_t hidden = pass->model->hidden;
    float normal[hidden];
    for (int t = first; t < last; t++) {
        normalize(pass->state + t * hidden, pass->norm, hidden, pass->model->epsilon, normal);
        quantize(normal, hidden, pass->blocks + t * hidden / BLOCK);
    }
}

static void remember_tokens(const void *job, int first, int last, int thread) {
    const Pass *pass = job;
    size_t width = pass->model->layers->qkv.rows;
    for (int t = first; t < last; t++) {
        const Feed *feed = pass->feeds;
        int own = t;
        while (own >= feed->count) own -= feed++->count;
        remember(pass->model, pass->layer, feed, feed->start + own, pass->qkv + t * width);
    }
}

/* Returns the number of tasks that attention takes for each key head of a feed. */
static int tasks_of(const Pass *pass, const Feed *feed) {
    int rows = feed->count * (pass->model->heads / pass->model->kv_heads);
    return (rows + pass->rows_in_a_task - 1) / pass->rows_in_a_task;
}

static void attend_tasks(const void *job, int first, int last, int thread) {
    const Pass *pass = job;
    const Model *model = pass->model;
    for (int step = first; step < last; step++) {
        const Feed *feed = pass->feeds;
        size_t offset = 0;
        int own = step;
        for (; own >= tasks_of(pass, feed) * model->kv_heads; offset += feed++->count)
            own -= tasks_of(pass, feed) * model->kv_heads;
        int64_t tasks = tasks_of(pass, feed), task = own % tasks, rows = feed->count * (model->heads / model->kv_heads);
        int first_row = rows * task / tasks, last_row = rows * (task + 1) / tasks;
        attend(model, pass->layer, feed, own / tasks, first_row, last_row - first_row,
               pass->qkv + offset * model->layers->qkv.rows, pass->scores + (size_t)thread * QUERIES * pass->span,
               pass->blocks + offset * model->layers->out.columns / BLOCK);
    }
}

static void rescore_tokens(const void *job, int first, int last, int thread) {
    const Pass *pass = job;
    const Model *model = pass->model;
    for (size_t t = first; t < (size_t)last; t++)
        rescore(model, pass->state + t * model->hidden, pass->logits + t * model->head.rows);
}

static void fill_caches(Pass *pass, const Team *team) {
    const Layer *layer = pass->model->layers + pass->layer;
    pass->norm = layer->attention_norm;
    parallel(team, pass->tokens, TOKENS_IN_A_TASK, normalize_tokens, pass);
    apply(team, (Linear){&layer->qkv, pass->blocks, pass->tokens, STORE, pass->qkv});
    parallel(team, pass->tokens, TOKENS_IN_A_TASK, remember_tokens, pass);
}

static void finish_layer(Pass *pass, const Team *team) {
    const Layer *layer = pass->model->layers + pass->layer;
    int tasks = 0;
    for (int f = 0; f < pass->feed_count; f++) tasks += tasks_of(pass, pass->feeds + f) * pass->model->kv_heads;
    parallel(team, tasks, 1, attend_tasks, pass);
    apply(team, (Linear){&layer->out, pass->blocks, pass->tokens, ADD, pass->state});
    pass->norm = layer->mlp_norm;
    parallel(team, pass->tokens, TOKENS_IN_A_TASK, normalize_tokens, pass);
    apply(team, (Linear){&layer->gate_up, pass->blocks, pass->tokens, GATE, NULL, pass->gated});
    apply(team, (Linear){&layer->down, pass->gated, pass->tokens, ADD, pass->state});
}

/* Moves the wanted tokens' states, after the final norm, to the front, and computes their logits. */
static void predict(Pass *pass, const Team *team) {
    const Model *model = pass->model;
    size_t hidden = model->hidden, outputs = 0, end = 0;
    float scaled[hidden];
    for (const Feed *feed = pass->feeds; feed < pass->feeds + pass->feed_count; feed++) {
        end += feed->count;
        for (size_t t = end - feed->outputs; t < end; t++, outputs++) {
            float *normal = pass->state + outputs * hidden;
            normalize(pass->state + t * hidden, model->final_norm, hidden, model->epsilon, normal);
            for (size_t i = 0; i < hidden; i++)
                scaled[i] = normal[i] * (model->head_scales ? model->head_scales[i] : 1);
            quantize(scaled, hidden, pass->blocks + outputs * hidden / BLOCK);
        }
    }
    apply(team, (Linear){&model->head, pass->blocks, outputs, STORE, pass->logits});
    if (model->head_rows) parallel(team, outputs, 1, rescore_tokens, pass);
}

static int run(Pass *pass, int has_outputs, const Team *team, const volatile int32_t *interrupt) {
    for (; pass->layer < pass->model->depth; pass->layer++) {
        if (interrupt && *interrupt) return INTERRUPTED;
        fill_caches(pass, team);
        if (pass->layer == pass->model->depth - 1 && !has_outputs) return 0; /* the caches are all that is kept */
        finish_layer(pass, team);
    }
    predict(pass, team);
    return 0;
}

/* `state` starts as the feeds' embeddings, [tokens][hidden], and ends with the wanted tokens' final states in its first
 * rows. If `interrupt` is given, another thread may set it to end the pass at the next layer. Returns 0, OUT_OF_MEMORY
 * or INTERRUPTED. */
EXPORTED int kernel_forward(const Model *model, const Feed *feeds, int feed_count, float *state, float *logits,
                            const Team *team, const volatile int32_t *interrupt) {
    Pass pass = {model, feeds, feed_count, .state = state, .logits = logits};
    int outputs = 0;
    for (const Feed *feed = feeds; feed < feeds + feed_count; feed++) {
        pass.tokens += feed->count;
        pass.span = larger(pass.span, feed->start + feed->count + PANEL);
        outputs += feed->outputs;
    }
    /* A task gets fewer rows where threads would otherwise stand idle. */
    pass.rows_in_a_task = larger(1, smaller(QUERIES, (pass.tokens * model->heads + team->threads - 1) / team->threads));
    const Layer *layer = model->layers;
    pass.qkv = malloc(sizeof(float) * pass.tokens * layer->qkv.rows);
    pass.scores = malloc(sizeof(float) * team->threads * QUERIES * pass.span);
    pass.blocks = malloc(sizeof(Block) * pass.tokens * larger(model->hidden, layer->out.columns) / BLOCK);
    pass.gated = malloc(sizeof(Block) * pass.tokens * layer->down.columns / BLOCK);
    int has_memory = pass.qkv && pass.scores && pass.blocks && pass.gated;
    int failure = has_memory ? run(&pass, outputs > 0, team, interrupt) : OUT_OF_MEMORY;
    free(pass.qkv);
    free(pass.scores);
    free(pass.blocks);
    free(pass.gated);
    return failure;
}
