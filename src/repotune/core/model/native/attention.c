/* Attention in training, over a tree of tokens. As in train.c, no sum depends on the number of threads, and a
 * function that returns 1 has run out of memory. */
#include "sampling.h"

#define ROWS_AT_ONCE 48 /* of attention weights */
#define STRIP 8         /* steps of a float product's loop that are unrolled */

/* Keeps a pointer in a register of its own. gcc would rather add an index to each address, which costs a step more. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* A pack's queries, in blocks. Each block has a list of keys, of which each query sees the first few. */
typedef struct {
    int32_t heads, kv_heads, size, blocks, most_keys;
    const float *query;  /* [queries][heads][size] */
    const float *memory; /* [tokens][key, value][kv_heads][size] */
    const int64_t *query_starts, *key_starts; /* where each block starts, and then where the last one ends */
    const int64_t *keys, *seen;
} Tree;

/* Stores a[rows][depth] times b[depth][PANEL] in to[rows][PANEL], or adds it if `add`. STRIP must divide `depth`. */
INLINE void float_tile(int rows, const float *a, size_t row_stride, size_t depth_stride, const float *b, int depth,
                       int add, float *to, size_t to_stride) {
    floats sum[QUERIES][2] = {0};
    const float *from[QUERIES];
    UNROLLED for (int row = 0; row < rows; row++) from[row] = a + row * row_stride;
    for (const float *end = b + depth * PANEL; b < end;) {
        UNROLLED for (int k = 0; k < STRIP; k++, b += PANEL, a += depth_stride) {
            floats low = ((const floats *)b)[0], high = ((const floats *)b)[1];
            if (row_stride == 1) OPAQUE(a);
            UNROLLED for (int row = 0; row < rows; row++) {
                const float *factor = row_stride == 1 ? a + row : from[row] + k;
                sum[row][0] += low * *factor;
                sum[row][1] += high * *factor;
            }
        }
        UNROLLED for (int row = 0; row < rows && row_stride != 1; row++) {
            from[row] += STRIP;
            OPAQUE(from[row]);
        }
    }
    UNROLLED for (int row = 0; row < rows; row++) UNROLLED for (int side = 0; side < 2; side++) {
        floats *target = (floats *)(to + row * to_stride) + side;
        if (add) sum[row][side] += *target;
        *target = sum[row][side];
    }
}

/* Does what float_tile does, for any number of rows, and for columns in whole panels. b is [panel][b_depth][PANEL]. */
static void multiply(const float *a, size_t stride, int rows, int depth, const float *b, size_t b_depth, int columns,
                     int add, float *to, size_t to_stride) {
    if (stride == 1) __builtin_unreachable();
    for (int column = 0; column < columns; column += PANEL)
        for (int row = 0; row < rows; row += QUERIES)
            SPECIALIZED(smaller(QUERIES, rows - row), QUERIES, float_tile, a + row * stride, stride, 1,
                        b + column * b_depth, depth, add, to + row * to_stride + column, to_stride)
}

/* Adds the transpose of a[ROWS_AT_ONCE][count] times b[panel][ROWS_AT_ONCE][PANEL] to to[count][size]. */
static void gather_up(const float *a, size_t stride, int count, const float *b, int size, float *to, size_t to_stride) {
    for (int row = 0; row < count; row += QUERIES)
        for (int column = 0; column < size; column += PANEL)
            SPECIALIZED(smaller(QUERIES, count - row), QUERIES, float_tile, a + row, 1, stride,
                        b + column * ROWS_AT_ONCE, ROWS_AT_ONCE, 1, to + row * to_stride + column, to_stride)
}

/* put_row stores row `number` of a [count][size] matrix as [panel][count][PANEL], which is how the products above read
 * b. put_column stores it as a column of the transposed matrix, [panel][size][PANEL]. */
INLINE void put_row(const float *from, size_t size, size_t number, size_t count, float *to) {
    for (size_t at = 0; at < size; at += LANES)
        *(floats *)(to + (at / PANEL * count + number) * PANEL + at % PANEL) = *(const floats *)(from + at);
}

INLINE void put_column(const float *from, size_t size, size_t number, float *to) {
    for (size_t i = 0; i < size; i++) to[(number / PANEL * size + i) * PANEL + number % PANEL] = from[i];
}

INLINE int whole_panels(int count) { return (count + PANEL - 1) / PANEL * PANEL; }

/* Computes one key head's part of one block. Where `incoming` is null, `out` gets the attended values. Otherwise
 * `incoming` is the gradient of those values: `out` then gets the gradient of the queries, and the gradient of the keys
 * and values is added to `grad_pairs`, [keys][key, value][size]. */
static void attend(const Tree *tree, int block, int head, const float *incoming, float *out, float *grad_pairs,
                   Sample *samples, float *scratch) {
    size_t size = tree->size;
    int group = tree->heads / tree->kv_heads;
    int count = tree->key_starts[block + 1] - tree->key_starts[block];
    size_t room = whole_panels(count), few = ROWS_AT_ONCE * size;
    size_t stride = room + LANES; /* an odd stride spreads over the cache */
    float *key_columns = scratch, *rows_of = key_columns + room * size, *value_columns = rows_of + room * size;
    float *weights = value_columns + room * size, *grad_scores = weights + ROWS_AT_ONCE * stride;
    float *queries = grad_scores + ROWS_AT_ONCE * stride, *arrived = queries + few, *result = arrived + few;
    float *query_rows = result + few, *arrived_rows = query_rows + few, scale = 1 / sqrtf(size);

    memset(query_rows, 0, sizeof(float) * 2 * few);
    for (size_t k = 0; k < room; k++) { /* the last key fills up its panel, and gets no weight there */
        int64_t token = tree->keys[tree->key_starts[block] + smaller(k, count - 1)];
        const float *key = tree->memory + (token * 2 * tree->kv_heads + head) * size,
                    *value = key + tree->kv_heads * size;
        put_column(key, size, k, key_columns);
        put_row(incoming ? key : value, size, k, room, rows_of);
        if (incoming) put_column(value, size, k, value_columns);
    }
    int end = tree->query_starts[block + 1] * group; /* rows are numbered query by query, then head by head */
    for (int first = tree->query_starts[block] * group; first < end; first += ROWS_AT_ONCE) {
        int rows = smaller(ROWS_AT_ONCE, end - first), seen = tree->seen[(first + rows - 1) / group];
        int span = whole_panels(seen);
        size_t places[ROWS_AT_ONCE];
        float inverses[ROWS_AT_ONCE];
        for (int row = 0; row < rows; row++) {
            places[row] = ((size_t)(first + row) / group * tree->heads + head * group + (first + row) % group) * size;
            for (size_t i = 0; i < size; i++) queries[row * size + i] = tree->query[places[row] + i] * scale;
        }
        multiply(queries, size, rows, size, key_columns, size, span, 0, weights, stride);
        for (int row = 0; row < rows; row++) /* the weights stay unnormalised: dividing the results is less work */
            inverses[row] = 1 / soften(weights + row * stride, tree->seen[(first + row) / group], span);
        for (int row = 0; samples && row < rows; row++) {
            Sample *sample = samples + places[row] / size;
            draw(weights + row * stride, span, 1 / inverses[row], inverses[row], sample);
            for (int i = 0; i < sample->count; i++)
                sample->places[i] = tree->keys[tree->key_starts[block] + sample->places[i]];
        }
        if (incoming) {
            for (int row = 0; row < rows; row++) {
                for (size_t i = 0; i < size; i++) arrived[row * size + i] = incoming[places[row] + i] * inverses[row];
                put_row(arrived + row * size, size, row, ROWS_AT_ONCE, arrived_rows);
                put_row(queries + row * size, size, row, ROWS_AT_ONCE, query_rows);
            }
            multiply(arrived, size, rows, size, value_columns, size, span, 0, grad_scores, stride);
            for (int row = 0; row < rows; row++) {
                floats *weight = (floats *)(weights + row * stride), *by = (floats *)(grad_scores + row * stride),
                       sums = {0};
                for (int i = 0; i < span / LANES; i++) sums += weight[i] * by[i];
                float mean = summed(sums) * inverses[row];
                for (int i = 0; i < span / LANES; i++) by[i] = weight[i] * (by[i] - mean);
            }
            for (int row = rows; row < ROWS_AT_ONCE; row++) {
                memset(weights + row * stride, 0, sizeof(float) * span);
                memset(grad_scores + row * stride, 0, sizeof(float) * span);
            }
            gather_up(grad_scores, stride, seen, query_rows, size, grad_pairs, 2 * size);
            gather_up(weights, stride, seen, arrived_rows, size, grad_pairs + size, 2 * size);
        }
        for (int at = 0; at < span; at += 128) /* as much of a panel as the first-level cache holds */
            multiply((incoming ? grad_scores : weights) + at, stride, rows, smaller(128, span - at),
                     rows_of + at * PANEL, room, size, at > 0, result, size);
        for (int row = 0; row < rows; row++)
            for (size_t i = 0; i < size; i++)
                out[places[row] + i] = result[row * size + i] * (incoming ? scale : inverses[row]);
    }
}

/* The arguments of one call. `out` is the gradient of the queries wherever there is an `incoming` one. */
typedef struct {
    const Tree *tree;
    const float *incoming;
    float *out, *grad_memory;
    Sample *samples;
    float *scratch; /* `own_floats` for each thread */
    size_t own_floats;
    float *grad_pairs;                /* [kv_heads][keys of all blocks][key, value][size] */
    float (*grad_scores)[MOST_DRAWN]; /* for each row's sample */
} Attention;

static void attend_blocks(const void *job, int first, int last, int thread) {
    const Attention *call = job;
    const Tree *tree = call->tree;
    size_t size = tree->size, keys = tree->key_starts[tree->blocks];
    FLUSHING for (int step = first; step < last; step++) {
        int head = step / tree->blocks, block = tree->blocks - 1 - step % tree->blocks; /* the long ones first */
        const int64_t *own = tree->key_starts + block;
        float *grad_own = call->incoming ? call->grad_pairs + (head * keys + own[0]) * 2 * size : NULL;
        if (grad_own) memset(grad_own, 0, sizeof(float) * (own[1] - own[0]) * 2 * size);
        attend(tree, block, head, call->incoming, call->out, grad_own, call->samples,
               call->scratch + thread * call->own_floats);
    }
}

/* A step is the keys or the values of one head. */
static void add_up_pairs(const void *job, int first, int last, int thread) {
    const Attention *call = job;
    const Tree *tree = call->tree;
    size_t size = tree->size, keys = tree->key_starts[tree->blocks];
    FLUSHING for (int step = first; step < last; step++) {
        int side = step / tree->kv_heads, head = step % tree->kv_heads;
        for (size_t k = 0; k < keys; k++) {
            const float *from = call->grad_pairs + ((head * keys + k) * 2 + side) * size;
            float *to = call->grad_memory + ((tree->keys[k] * 2 + side) * tree->kv_heads + head) * size;
#pragma omp simd
            for (size_t i = 0; i < size; i++) to[i] += from[i];
        }
    }
}

/* Where `incoming` is null, runs the forward pass, and fills `samples`, [queries][heads], if they are given. Otherwise
 * runs the exact backward pass, which also adds to `grad_memory`. */
EXPORTED int kernel_attend(const Tree *tree, const float *incoming, float *out, float *grad_memory, Sample *samples,
                           const Team *team) {
    size_t size = tree->size, room = whole_panels(tree->most_keys), keys = tree->key_starts[tree->blocks];
    size_t own_floats = 3 * room * size + ROWS_AT_ONCE * (2 * (room + LANES) + 5 * size);
    size_t floats_needed = team->threads * own_floats + (incoming ? tree->kv_heads * keys * 2 * size : 0);
    char *memory = malloc(sizeof(float) * floats_needed + 63);
    if (!memory) return 1;
    float *scratch = (float *)(memory + -(uintptr_t)memory % 64); /* at the start of a cache line */
    Attention call = {tree, incoming, out, grad_memory, samples, scratch, own_floats};
    call.grad_pairs = scratch + team->threads * own_floats;
    parallel(team, tree->kv_heads * tree->blocks, 1, attend_blocks, &call);
    if (incoming) parallel(team, 2 * tree->kv_heads, 1, add_up_pairs, &call);
    free(memory);
    return 0;
}

/* A step is one query of one key head. */
static void sampled_query_gradients(const void *job, int first, int last, int thread) {
    const Attention *call = job;
    const Tree *tree = call->tree;
    size_t size = tree->size, queries = tree->query_starts[tree->blocks], side_size = tree->kv_heads * size;
    size_t group = tree->heads / tree->kv_heads;
    float scale = 1 / sqrtf(size);
    FLUSHING for (int step = first; step < last; step++)
        for (size_t member = 0; member < group; member++) {
            size_t head = step / queries, row = step % queries * tree->heads + head * group + member;
            const Sample *sample = call->samples + row;
            const float *keys = tree->memory + head * size, *values = keys + side_size;
            float *by = call->grad_scores[row], total = 0, mean = 0;
            for (int i = 0; i < sample->count; i++) {
                by[i] = dot(call->incoming + row * size, values + sample->places[i] * 2 * side_size, size);
                total += sample->weights[i];
                mean += sample->weights[i] * by[i];
            }
            /* With the sample's own mean these add up to zero, and what all keys have in common cancels. */
            for (int i = 0; i < sample->count; i++) {
                by[i] = sample->weights[i] * (by[i] - mean / total) * scale;
                add_scaled(call->out + row * size, by[i], keys + sample->places[i] * 2 * side_size, size);
            }
        }
}

/* A step is the keys or the values of one head. */
static void sampled_memory_gradients(const void *job, int first, int last, int thread) {
    const Attention *call = job;
    const Tree *tree = call->tree;
    size_t size = tree->size, rows = tree->query_starts[tree->blocks] * tree->heads, side_size = tree->kv_heads * size;
    size_t group = tree->heads / tree->kv_heads;
    FLUSHING for (int step = first; step < last; step++) {
        size_t side = step / tree->kv_heads, head = step % tree->kv_heads;
        float *to = call->grad_memory + side * side_size + head * size;
        for (size_t first_row = head * group; first_row < rows; first_row += tree->heads)
            for (size_t row = first_row; row < first_row + group; row++) {
                const Sample *sample = call->samples + row;
                const float *factors = side ? sample->weights : call->grad_scores[row];
                const float *from = (side ? call->incoming : tree->query) + row * size;
                for (int i = 0; i < sample->count; i++)
                    add_scaled(to + sample->places[i] * 2 * side_size, factors[i], from, size);
            }
    }
}

/* The backward pass over each row's sample of its keys. It adds to `grad_query` and `grad_memory`. */
EXPORTED int kernel_attend_sampled(const Tree *tree, Sample *samples, const float *incoming, float *grad_query,
                                   float *grad_memory, const Team *team) {
    size_t queries = tree->query_starts[tree->blocks];
    Attention call = {tree, incoming, grad_query, grad_memory, samples};
    call.grad_scores = malloc(sizeof *call.grad_scores * queries * tree->heads);
    if (!call.grad_scores) return 1;
    parallel(team, tree->kv_heads * queries, 64, sampled_query_gradients, &call);
    parallel(team, 2 * tree->kv_heads, 1, sampled_memory_gradients, &call);
    free(call.grad_scores);
    return 0;
}
