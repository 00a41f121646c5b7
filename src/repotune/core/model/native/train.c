/* The parts of a training step that torch is slow at on a CPU. training.py, its only caller, checks all bounds.
 *
 * All is float32 but the product with a frozen matrix. No sum depends on the number of threads or on their timing, so a
 * resumed run repeats an unbroken one. A function that returns 1 has run out of memory.
 */
#define TRAINING
#include "sampling.h"

#define TOKENS_AT_ONCE 192 /* their blocks stay in the second-level cache while the panels pass */
#define DEPTH_AT_ONCE 24   /* blocks of a panel, which stay in the first-level cache while the tokens pass */

int kernel_sample_floats(void) { return sizeof(Sample) / sizeof(float); }

/* Stores x[tokens][columns] times the transpose of w[rows][columns] in y[tokens][rows], or adds it if `add`. */
int kernel_product(const Weights *w, int rows, int columns, const float *x, int tokens, float *y, int add, int threads) {
    int blocks = columns / BLOCK;
    Block *quantized = malloc(sizeof(Block) * TOKENS_AT_ONCE * blocks);
    if (!quantized) return 1;
#pragma omp parallel num_threads(threads)
    FLUSHING for (size_t done = 0; done < (size_t)tokens; done += TOKENS_AT_ONCE) {
        int count = smaller(TOKENS_AT_ONCE, tokens - done);
#pragma omp for
        for (size_t t = 0; t < (size_t)count; t++) quantize(x + (done + t) * columns, columns, quantized + t * blocks);
        for (int block = 0; block < blocks; block += DEPTH_AT_ONCE) {
#pragma omp for schedule(static) nowait /* each thread has the same panels in every round */
            for (size_t panel = 0; panel < (size_t)rows / PANEL; panel++)
                for (size_t t = 0; t < (size_t)count; t += TOKENS)
                    SPECIALIZED(smaller(TOKENS, count - t), TOKENS, product_tile, 0, w + panel * blocks + block,
                                quantized + t * blocks + block, smaller(DEPTH_AT_ONCE, blocks - block), blocks,
                                add || block ? ADD : STORE, y + (done + t) * rows + panel * PANEL, rows)
        }
#pragma omp barrier
    }
    free(quantized);
    return 0;
}

/* Estimates x[tokens][width] times w[width][columns] from a sample of each row of x. Such a row is the gradient of a
 * softmax's loss: at most one entry is negative, and the others add up to one at most. */
int kernel_sampled_product(const float *w, int width, int columns, const float *x, int tokens, float *y, int threads) {
#pragma omp parallel num_threads(threads)
    FLUSHING {
#pragma omp for
        for (size_t t = 0; t < (size_t)tokens; t++) {
            Sample sample;
            draw(x + t * width, width, 1, highest(x + t * width, width), &sample);
            memset(y + t * columns, 0, sizeof(float) * columns);
            for (int i = 0; i < sample.count; i++)
                add_scaled(y + t * columns, sample.weights[i], w + (size_t)sample.places[i] * columns, columns);
        }
    }
    return 0;
}

/* Computes each row's loss, and overwrites its logits with their gradient. Columns from `used` on are padding. */
int kernel_cross_entropy(float *logits, int tokens, int used, int width, const int64_t *targets, float *losses,
                         int threads) {
#pragma omp parallel num_threads(threads)
    FLUSHING {
#pragma omp for
        for (size_t t = 0; t < (size_t)tokens; t++) {
            float *row = logits + t * width, chosen = row[targets[t]], top = highest(row, used);
            float total = soften(row, used, width), inverse = 1 / total;
            for (int i = 0; i < width; i++) row[i] *= inverse;
            row[targets[t]] -= 1;
            losses[t] = top - chosen + logf(total);
        }
    }
    return 0;
}

/* silu(gate) * up, for `count` numbers in whole blocks. */
int kernel_gate(const floats *gate, const floats *up, int64_t count, floats *result, int threads) {
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < count / LANES; i++) result[i] = silu(gate[i]) * up[i];
    return 0;
}

int kernel_gate_back(const floats *gate, const floats *up, int64_t count, const floats *grad_result, floats *grad_gate,
                     floats *grad_up, int threads) {
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < count / LANES; i++) {
        floats open = sigmoid(gate[i]), passed = grad_result[i] * open;
        grad_up[i] = passed * gate[i];
        grad_gate[i] = passed * up[i] * (1.0f + gate[i] * (1.0f - open));
    }
    return 0;
}

/* Turn x[tokens][heads][size] by each token's angles, forward or, with a `direction` of -1, back. The tables are
 * [tokens][size], and the plain sines are their second half. */
int kernel_rotate(const float *x, int tokens, int heads, int size, const float *cos, const float *sin, int direction,
                  float *to, int threads) {
    size_t pairs = size / 2;
#pragma omp parallel for num_threads(threads)
    for (size_t row = 0; row < (size_t)tokens * heads; row++) {
        const float *from = x + row * size, *c = cos + row / heads * size, *s = sin + row / heads * size + pairs;
#pragma omp simd
        for (size_t i = 0; i < pairs; i++) {
            to[row * size + i] = from[i] * c[i] - from[pairs + i] * s[i] * direction;
            to[row * size + pairs + i] = from[pairs + i] * c[i] + from[i] * s[i] * direction;
        }
    }
    return 0;
}
