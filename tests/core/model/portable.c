/* Calls each function of the kernel on the same made-up numbers, whatever it is built for, and writes what comes out.
 * test_portable.py compares a build for another processor or compiler with one that the other tests have checked. */
#include <stdio.h>

#include SOURCE /* the C file under test */

static float *numbers(size_t count, float size) {
    static uint32_t state = 1;
    float *made = calloc(count, sizeof(float));
    for (size_t i = 0; i < count; i++) made[i] = ((state = state * 1664525 + 1013904223) / 2147483648.0f - 1) * size;
    return made;
}

static void show(const char *name, const float *values, size_t count) {
    printf("%s:", name);
    for (size_t i = 0; i < count; i++) printf(" %.7g", values[i]);
    printf("\n");
}

enum { HIDDEN = 64, WIDE = 96, HEADS = 4, KV_HEADS = 2, SIZE = 32, VOCABULARY = 128, COUNT = 70, THREADS = 2 };

static Weights *packed(const float *matrix, int rows, int columns) {
    Weights *to = malloc(sizeof(Weights) * rows / PANEL * columns / BLOCK);
    pack(matrix, rows, columns, to, THREADS);
    return to;
}

#if defined DECODE
static Weights *random_matrix(int rows, int columns) { return packed(numbers(rows * columns, 0.2f), rows, columns); }

int main(void) {
    float *gate = numbers(WIDE * HIDDEN, 0.2f), *up = numbers(WIDE * HIDDEN, 0.2f), *both = calloc(2 * WIDE * HIDDEN, 4);
    for (int row = 0; row < WIDE; row += LANES) {
        memcpy(both + 2 * row * HIDDEN, gate + row * HIDDEN, 4 * LANES * HIDDEN);
        memcpy(both + (2 * row + LANES) * HIDDEN, up + row * HIDDEN, 4 * LANES * HIDDEN);
    }
    Layer layer = {.gate_up = packed(both, 2 * WIDE, HIDDEN)};
    layer.attention_norm = layer.mlp_norm = numbers(HIDDEN, 2);
    layer.qkv_bias = numbers((HEADS + 2 * KV_HEADS) * SIZE, 0.2f);
    layer.qk_norm = numbers((HEADS + KV_HEADS) * SIZE, 2);
    layer.qkv = random_matrix((HEADS + 2 * KV_HEADS) * SIZE, HIDDEN);
    layer.out = random_matrix(HIDDEN, HEADS * SIZE);
    layer.down = random_matrix(HIDDEN, WIDE);
    Model model = {2, HIDDEN, HEADS, KV_HEADS, SIZE, WIDE, VOCABULARY, 1e-5f, (Layer[]){layer, layer}, layer.mlp_norm};
    model.head = random_matrix(VOCABULARY, HIDDEN);
    model.cos = numbers(96 * SIZE, 1);
    model.sin = numbers(96 * SIZE, 1);
    float *state = numbers(COUNT * HIDDEN, 1), *logits = numbers(9 * VOCABULARY, 0);
    half *cache = calloc(2 * 2 * KV_HEADS * 96 * SIZE, sizeof(half));
    Feed feeds[] = {{cache, 96, 0, 61, 0}, {cache, 96, 61, 8, 8}, {cache, 96, 69, 1, 1}};
    for (Feed *feed = feeds; feed < feeds + 3; feed++)
        kernel_forward(&model, feed, 1, state + feed->start * HIDDEN, logits + larger(0, feed->start - 61) * VOCABULARY, THREADS);
    show("rough logits", logits, 9 * VOCABULARY);
}
#elif defined TRAIN
int main(void) {
    float *matrix = numbers(VOCABULARY * HIDDEN, 1), *x = numbers(COUNT * HIDDEN, 1), *y = numbers(COUNT * VOCABULARY, 0);
    float *first = numbers(COUNT * HIDDEN, 0), *second = numbers(COUNT * HIDDEN, 0), *other = numbers(COUNT * HIDDEN, 1);
    int64_t targets[COUNT] = {5, 100};
    kernel_product(packed(matrix, VOCABULARY, HIDDEN), VOCABULARY, HIDDEN, x, COUNT, y, 0, THREADS);
    show("rough product", y, COUNT * VOCABULARY);
    y = numbers(COUNT * VOCABULARY, 20);
    kernel_cross_entropy(y, COUNT, VOCABULARY - 3, VOCABULARY, targets, first, THREADS);
    show("exact losses", first, COUNT);
    kernel_sampled_product(matrix, VOCABULARY, HIDDEN, y, COUNT, first, THREADS);
    show("sampled product", first, COUNT * HIDDEN);
    kernel_gate((floats *)x, (floats *)other, COUNT * HIDDEN, (floats *)first, THREADS);
    show("exact gate", first, COUNT * HIDDEN);
    kernel_gate_back((floats *)x, (floats *)other, COUNT * HIDDEN, (floats *)matrix, (floats *)first, (floats *)second, THREADS);
    show("exact gate's gradient", first, COUNT * HIDDEN);
    kernel_rotate(x, COUNT, 2, SIZE, other, matrix, 1, first, THREADS);
    show("exact rotation", first, COUNT * HIDDEN);
}
#else
int main(void) {
    enum { QUERY = COUNT * HEADS * SIZE, MEMORY = COUNT * 2 * KV_HEADS * SIZE };
    int64_t starts[] = {0, COUNT}, keys[COUNT], seen[COUNT];
    for (int i = 0; i < COUNT; i++) keys[i] = i, seen[i] = i + 1;
    Tree tree = {HEADS, KV_HEADS, SIZE, 1, COUNT, .query_starts = starts, .key_starts = starts, .keys = keys, .seen = seen};
    tree.query = numbers(QUERY, 12);
    tree.memory = numbers(MEMORY, 1);
    float *incoming = numbers(QUERY, 1), *out = numbers(QUERY, 0), *grad_memory = numbers(MEMORY, 0);
    Sample *samples = malloc(sizeof(Sample) * COUNT * HEADS);
    kernel_attend(&tree, NULL, out, NULL, samples, THREADS);
    show("exact attention", out, QUERY);
    kernel_attend(&tree, incoming, out, grad_memory, NULL, THREADS);
    show("exact queries' gradient", out, QUERY);
    show("exact memory's gradient", grad_memory, MEMORY);
    kernel_attend_sampled(&tree, samples, incoming, out = numbers(QUERY, 0), grad_memory = numbers(MEMORY, 0), THREADS);
    show("sampled queries' gradient", out, QUERY);
    show("sampled memory's gradient", grad_memory, MEMORY);
}
#endif
