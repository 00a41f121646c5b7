/* The parts of a training step that torch is slow at on a CPU. training.py, its only caller, checks all bounds.
 *
 * All is float32 but the product with a frozen matrix. No sum depends on the number of threads or on their timing, so a
 * resumed run repeats an unbroken one. A function that returns 1 has run out of memory.
 */
#include "products.h"
#include "sampling.h"

#define TOKENS_AT_ONCE 192 /* their blocks stay in the second-level cache while the panels pass */
#define DEPTH_AT_ONCE 24   /* blocks of a panel, which stay in the first-level cache while the tokens pass */
#define PANELS_AT_ONCE 4
#define VECTORS_AT_ONCE 2048 /* in work that is done number by number */

EXPORTED int kernel_sample_floats(void) { return sizeof(Sample) / sizeof(float); }

typedef struct {
    const Weights *w;
    float unit;
    size_t rows, blocks;
    const float *x;
    Block *quantized;
    int tokens, add;
    float *y;
} Product;

static void quantize_tokens(const void *job, int first, int last, int thread) {
    const Product *p = job;
    FLUSHING for (int t = first; t < last; t++)
        quantize(p->x + t * p->blocks * BLOCK, p->blocks * BLOCK, p->quantized + t * p->blocks);
}

static void multiply_panels(const void *job, int first, int last, int thread) {
    const Product *p = job;
    int blocks = p->blocks;
    FLUSHING for (int block = 0; block < blocks; block += DEPTH_AT_ONCE)
        for (size_t panel = first; panel < (size_t)last; panel++)
            for (size_t t = 0; t < (size_t)p->tokens; t += TOKENS)
                SPECIALIZED(smaller(TOKENS, p->tokens - t), TOKENS, product_tile, 8,
                            (const char *)(p->w + panel * blocks + block), p->quantized + t * blocks + block,
                            smaller(DEPTH_AT_ONCE, blocks - block), blocks,
                            (Output){p->add || block ? ADD : STORE, p->unit},
                            p->y + t * p->rows + panel * PANEL, p->rows)
}

/* Stores x[tokens][columns] times the transpose of the 8-bit w[rows][columns] in y[tokens][rows], or adds it. */
EXPORTED int kernel_product(const Matrix *w, const float *x, int tokens, float *y, int add, const Team *team) {
    int rows = w->rows, columns = w->columns;
    Block *quantized = malloc(sizeof(Block) * TOKENS_AT_ONCE * columns / BLOCK);
    if (!quantized) return 1;
    int grain = larger(1, smaller(PANELS_AT_ONCE, rows / PANEL / team->threads / 4)); /* each thread gets several */
    for (size_t done = 0; done < (size_t)tokens; done += TOKENS_AT_ONCE) {
        int count = smaller(TOKENS_AT_ONCE, tokens - done);
        Product product = {w->blocks, w->unit, rows, columns / BLOCK, x + done * columns, quantized, count, add};
        product.y = y + done * rows;
        parallel(team, count, 8, quantize_tokens, &product);
        parallel(team, rows / PANEL, grain, multiply_panels, &product);
    }
    free(quantized);
    return 0;
}

typedef struct {
    const float *w, *x;
    size_t width, columns;
    float *y;
} SampledProduct;

static void multiply_samples(const void *job, int first, int last, int thread) {
    const SampledProduct *p = job;
    FLUSHING for (int t = first; t < last; t++) {
        const float *row = p->x + t * p->width;
        float *to = p->y + t * p->columns;
        Sample sample;
        draw(row, p->width, 1, highest(row, p->width), &sample);
        memset(to, 0, sizeof(float) * p->columns);
        for (int i = 0; i < sample.count; i++)
            add_scaled(to, sample.weights[i], p->w + sample.places[i] * p->columns, p->columns);
    }
}

/* Estimates x[tokens][width] times w[width][columns] from a sample of each row of x. Such a row is the gradient of a
 * softmax's loss: at most one entry is negative, and the others add up to one at most. */
EXPORTED int kernel_sampled_product(const float *w, int width, int columns, const float *x, int tokens, float *y,
                                    const Team *team) {
    parallel(team, tokens, 1, multiply_samples, &(SampledProduct){w, x, width, columns, y});
    return 0;
}

typedef struct {
    float *logits, *losses;
    const int64_t *targets;
    int used, width;
} CrossEntropy;

static void score_tokens(const void *job, int first, int last, int thread) {
    const CrossEntropy *c = job;
    int width = c->width;
    FLUSHING for (size_t t = first; t < (size_t)last; t++) {
        float *row = c->logits + t * width, chosen = row[c->targets[t]], top = highest(row, c->used);
        float total = soften(row, c->used, width), inverse = 1 / total;
        for (int i = 0; i < width; i++) row[i] *= inverse;
        row[c->targets[t]] -= 1;
        c->losses[t] = top - chosen + logf(total);
    }
}

/* Computes each row's loss, and overwrites its logits with their gradient. Columns from `used` on are padding. */
EXPORTED int kernel_cross_entropy(float *logits, int tokens, int used, int width, const int64_t *targets, float *losses,
                                  const Team *team) {
    parallel(team, tokens, 1, score_tokens, &(CrossEntropy){logits, losses, targets, used, width});
    return 0;
}

typedef struct {
    const floats *gate, *up, *grad_result;
    floats *result, *grad_gate, *grad_up;
} Gating;

static void gate_vectors(const void *job, int first, int last, int thread) {
    Gating g = *(const Gating *)job;
    for (int i = first; i < last; i++) g.result[i] = silu(g.gate[i]) * g.up[i];
}

static void gate_vectors_back(const void *job, int first, int last, int thread) {
    Gating g = *(const Gating *)job;
    for (int i = first; i < last; i++) {
        floats open = sigmoid(g.gate[i]), passed = g.grad_result[i] * open;
        g.grad_up[i] = passed * g.gate[i];
        g.grad_gate[i] = passed * g.up[i] * (1.0f + g.gate[i] * (1.0f - open));
    }
}

/* silu(gate) * up, for `count` numbers in whole blocks. */
EXPORTED int kernel_gate(const floats *gate, const floats *up, int64_t count, floats *result, const Team *team) {
    parallel(team, count / LANES, VECTORS_AT_ONCE, gate_vectors, &(Gating){gate, up, .result = result});
    return 0;
}

EXPORTED int kernel_gate_back(const floats *gate, const floats *up, int64_t count, const floats *grad_result,
                              floats *grad_gate, floats *grad_up, const Team *team) {
    Gating gating = {gate, up, grad_result, NULL, grad_gate, grad_up};
    parallel(team, count / LANES, VECTORS_AT_ONCE, gate_vectors_back, &gating);
    return 0;
}

typedef struct {
    const float *x, *cos, *sin;
    size_t heads, size;
    int direction;
    float *to;
} Rotation;

static void rotate_tokens(const void *job, int first, int last, int thread) {
    Rotation r = *(const Rotation *)job;
    size_t pairs = r.size / 2;
    for (size_t row = first * r.heads; row < last * r.heads; row++) {
        const float *from = r.x + row * r.size, *c = r.cos + row / r.heads * r.size;
        const float *s = r.sin + row / r.heads * r.size + pairs;
        float *to = r.to + row * r.size;
#pragma omp simd
        for (size_t i = 0; i < pairs; i++) {
            to[i] = from[i] * c[i] - from[pairs + i] * s[i] * r.direction;
            to[pairs + i] = from[pairs + i] * c[i] + from[i] * s[i] * r.direction;
        }
    }
}

/* Turn x[tokens][heads][size] by each token's angles, forward or, with a `direction` of -1, back. The tables are
 * [tokens][size], and the plain sines are their second half. */
EXPORTED int kernel_rotate(const float *x, int tokens, int heads, int size, const float *cos, const float *sin,
                           int direction, float *to, const Team *team) {
    parallel(team, tokens, 32, rotate_tokens, &(Rotation){x, cos, sin, heads, size, direction, to});
    return 0;
}
