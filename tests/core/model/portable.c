/* Calls each function of the kernel on the same made-up numbers, whatever it is built for, and writes what comes out.
 * test_portable.py compares builds for other processors and compilers, and runs this under sanitizers. So each buffer
 * has exactly the size that the kernel's Python callers give it. The arguments are the sizes below, in order. */
#include <stdio.h>

#include SOURCE /* the C file under test */
#include "join.c"
#include "pack.c"

static int hidden, wide, heads, kv_heads, size, vocabulary, count;
static Team team;

static void read_sizes(char **arguments) {
    int *sizes[] = {&hidden, &wide, &heads, &kv_heads, &size, &vocabulary, &count, &team.threads};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) *sizes[i] = atoi(arguments[i + 1]);
}

static float *numbers(size_t length, float largest) {
    static uint32_t state = 1;
    float *made = calloc(length, sizeof(float));
    for (size_t i = 0; i < length; i++) {
        state = state * 1664525 + 1013904223;
        made[i] = (state / 2147483648.0f - 1) * largest;
    }
    return made;
}

/* Trained weights are mostly far smaller than the largest of their block. */
static float *weights(size_t length) {
    float *made = numbers(length, 1), *factors = numbers(length, 0.3f);
    for (size_t i = 0; i < length; i++) made[i] *= factors[i];
    return made;
}

static void show(const char *name, const float *values, size_t length) {
    printf("%s:", name);
    for (size_t i = 0; i < length; i++) printf(" %.7g", values[i]);
    printf("\n");
}

static Matrix packed(const float *floats, int rows, int columns, int bits) {
    Matrix matrix = {malloc(block_bytes(bits) * rows / PANEL * columns / BLOCK), rows, columns, bits, kernel_unit(1, bits)};
    kernel_pack(floats, &matrix, &team);
    return matrix;
}

static int whole_blocks(int length) { return (length + BLOCK - 1) / BLOCK * BLOCK; }

#if defined DECODE
static Matrix random_matrix(int rows, int columns, int bits) {
    return packed(weights(rows * columns), rows, columns, bits);
}

static Layer random_layer(int bits) {
    float *gate = weights(wide * hidden), *up = weights(wide * hidden), *both = calloc(2 * wide * hidden, 4);
    for (int row = 0; row < wide; row += LANES) {
        memcpy(both + 2 * row * hidden, gate + row * hidden, 4 * LANES * hidden);
        memcpy(both + (2 * row + LANES) * hidden, up + row * hidden, 4 * LANES * hidden);
    }
    Layer layer = {.gate_up = packed(both, 2 * wide, hidden, bits)};
    layer.attention_norm = layer.mlp_norm = numbers(hidden, 2);
    layer.qkv_bias = numbers((heads + 2 * kv_heads) * size, 0.2f);
    layer.qk_norm = numbers((heads + kv_heads) * size, 2);
    layer.qkv = random_matrix((heads + 2 * kv_heads) * size, hidden, bits);
    layer.out = random_matrix(hidden, heads * size, bits);
    layer.down = random_matrix(hidden, wide, bits);
    return layer;
}

static void forward(const Model *model, const Feed *feeds, int feed_count, const char *name) {
    int tokens = 0, outputs = 0;
    for (int f = 0; f < feed_count; f++) tokens += feeds[f].count, outputs += feeds[f].outputs;
    float *logits = numbers(outputs * model->head.rows, 0);
    if (kernel_forward(model, feeds, feed_count, numbers(tokens * hidden, 1), logits, &team, NULL)) abort();
    if (outputs) show(name, logits, outputs * model->head.rows);
}

int main(int argument_count, char **arguments) {
    read_sizes(arguments);
    Layer layers[] = {random_layer(8), {0}};
    layers[1] = random_layer(4);
    layers[1].qkv_bias = layers[1].qk_norm = NULL;
    Model model = {2, hidden, heads, kv_heads, size, vocabulary, 1e-5f, layers, layers->mlp_norm};
    model.head = random_matrix(whole_blocks(vocabulary), hidden, 8);
    int capacity = whole_blocks(count + 9), cached = 2 * 2 * kv_heads * size;
    model.cos = numbers(capacity * size / 2, 1);
    model.sin = numbers(capacity * size / 2, 1);
    half *cache = calloc(cached * capacity, sizeof(half)), *other = calloc(cached * BLOCK, sizeof(half));
    forward(&model, (Feed[]){{cache, capacity, 0, count, 0}}, 1, "");
    forward(&model, (Feed[]){{cache, capacity, count, 8, 8}, {other, BLOCK, 0, BLOCK - 1, 0}}, 2, "rough draft");
    forward(&model, (Feed[]){{other, BLOCK, BLOCK - 1, 1, 1}, {cache, capacity, count + 8, 1, 1}}, 2, "rough step");
    half *joined = calloc(cached * capacity, sizeof(half)); /* off the tiles' bounds, and up to each cache's end */
    kernel_join(&model, &(Feed){joined, capacity, 0, 3}, &(Feed){other, BLOCK, BLOCK - 3, 3}, &team);
    kernel_join(&model, &(Feed){joined, capacity, 3, capacity - 3}, &(Feed){cache, capacity, 1, capacity - 3}, &team);
    forward(&model, (Feed[]){{joined, capacity, count + 8, 1, 1}}, 1, "rough join");
    if (vocabulary < CLASSES) return 0;
    float *rows = numbers(model.head.rows * hidden, 0.2f);
    half *true_rows = calloc(vocabulary * hidden, sizeof(half));
    for (int i = 0; i < vocabulary * hidden; i++) true_rows[i] = narrow(rows[i]);
    model.head = packed(rows, model.head.rows, hidden, 4);
    model.head_rows = true_rows;
    model.head_mean = numbers(hidden, 0);
    forward(&model, (Feed[]){{joined, capacity, count + 6, 3, 3}}, 1, "rough shortlist");
}
#elif defined TRAIN
int main(int argument_count, char **arguments) {
    read_sizes(arguments);
    int width = whole_blocks(vocabulary), length = count * hidden, turned = count * heads * size;
    float *matrix = numbers(width * hidden, 1), *x = numbers(length, 1), *y = numbers(count * width, 0);
    float *first = numbers(length, 0), *second = numbers(length, 0), *other = numbers(length, 1), *losses = numbers(count, 0);
    int64_t *targets = calloc(count, sizeof(int64_t));
    targets[count / 2] = vocabulary - 1;
    for (int add = 0; add < 2; add++)
        kernel_product((Matrix[]){packed(matrix, width, hidden, 8)}, x, count, y, add, &team);
    show("rough product", y, count * width);
    y = numbers(count * width, 20);
    kernel_cross_entropy(y, count, vocabulary, width, targets, losses, &team);
    show("exact losses", losses, count);
    kernel_sampled_product(matrix, width, hidden, y, count, first, &team);
    show("sampled product", first, length);
    kernel_gate((floats *)x, (floats *)other, length, (floats *)first, &team);
    show("exact gate", first, length);
    kernel_gate_back((floats *)x, (floats *)other, length, (floats *)numbers(length, 1), (floats *)first, (floats *)second, &team);
    show("exact gate's gradient", first, length);
    float *unturned = numbers(turned, 1), *cos = numbers(count * size, 1), *sin = numbers(count * size, 1);
    kernel_rotate(unturned, count, heads, size, cos, sin, 1, first = numbers(turned, 0), &team);
    show("exact rotation", first, turned);
}
#else
int main(int argument_count, char **arguments) {
    read_sizes(arguments);
    /* A trunk of `count` tokens, and a branch of three that sees the first half of it. */
    int shared = count / 2, tokens = count + 3, query = tokens * heads * size, memory = tokens * 2 * kv_heads * size;
    int64_t query_starts[] = {0, count, tokens}, key_starts[] = {0, count, tokens + shared};
    int64_t *keys = calloc(tokens + shared, sizeof(int64_t)), *seen = calloc(tokens, sizeof(int64_t));
    for (int i = 0; i < count; i++) keys[i] = i, seen[i] = i + 1;
    for (int i = 0; i < shared; i++) keys[count + i] = i;
    for (int i = 0; i < 3; i++) keys[count + shared + i] = count + i, seen[count + i] = shared + i + 1;
    Tree tree = {heads, kv_heads, size, 2, larger(count, shared + 3), NULL, NULL, query_starts, key_starts, keys, seen};
    tree.query = numbers(query, 12);
    tree.memory = numbers(memory, 1);
    float *incoming = numbers(query, 1), *out = numbers(query, 0), *grad_memory = numbers(memory, 0);
    Sample *samples = malloc(sizeof(Sample) * tokens * heads);
    kernel_attend(&tree, NULL, out, NULL, samples, &team);
    show("exact attention", out, query);
    kernel_attend(&tree, incoming, out, grad_memory, NULL, &team);
    show("exact queries' gradient", out, query);
    show("exact memory's gradient", grad_memory, memory);
    kernel_attend_sampled(&tree, samples, incoming, out = numbers(query, 0), grad_memory = numbers(memory, 0), &team);
    show("sampled queries' gradient", out, query);
    show("sampled memory's gradient", grad_memory, memory);
}
#endif
