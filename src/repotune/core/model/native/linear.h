/* A linear layer in decoding: a whole matrix times all the tokens of a step, shared out among threads. */
#pragma once
#include "products.h"
#ifdef AMX
#include "amx.h"
#endif

#define TOKENS_AT_ONCE 96   /* their blocks stay in the cache while the panels pass */
#define NARROW_TOKENS 16    /* a step of so few waits for memory, and not for arithmetic */
#define STEPS_OF_A_THREAD 4 /* at least, so that a slow thread can leave some to the others */

/* With the ending GATE, a panel is LANES rows of the gate and then their rows of the up projection. The results are
 * then quantised at once, and go to `gated` in place of `y`. */
typedef struct {
    const Matrix *w;
    const Block *x; /* [tokens][columns / BLOCK] */
    int tokens;
    Ending ending;
    float *y;     /* [tokens][rows] */
    Block *gated; /* [tokens][rows / 2 / BLOCK] */
    int panels_in_a_step;
} Linear;

/* Calls a tile's function with its number of tokens and its bits as constants. */
#define FOR_EITHER_BITS(count, bits, function, ...) \
    if (bits == 8) SPECIALIZED(count, TOKENS, function, 8, __VA_ARGS__) \
    else SPECIALIZED(count, TOKENS, function, 4, __VA_ARGS__)

/* The first few tokens fetch the panels from memory, and the others find them in the cache. */
static void multiply_tiles(int bits, const char *w, int panels, const Block *x, int tokens, size_t blocks,
                           Output output, float *y, size_t width) {
    int outputs = outputs_of(output.ending);
#ifdef AMX
    for (; bits == 8 && tokens >= AMX_TOKENS; tokens -= AMX_TOKENS, x += AMX_TOKENS * blocks, y += AMX_TOKENS * width)
        for (int panel = 0; panel < panels; panel++)
            amx_tile((const Weights *)w + panel * blocks, x, blocks, output, y + panel * outputs, width);
#endif
    int tiles = (tokens + TOKENS - 1) / TOKENS;
    for (int tile = 0; tile < tiles; tile++) {
        int first = tokens * tile / tiles, count = tokens * (tile + 1) / tiles - first;
        if (tile == 0) {
            FOR_EITHER_BITS(count, bits, streaming_tile, w, panels, x, blocks, output, y, width)
        }
        for (int panel = 0; tile > 0 && panel < panels; panel++) {
            FOR_EITHER_BITS(count, bits, product_tile, w + panel * blocks * block_bytes(bits), x + first * blocks,
                            blocks, blocks, output, y + first * width + panel * outputs, width)
        }
    }
}

static void multiply_panels(const Linear *linear, size_t first, int panels, const Block *x, int tokens, float *y,
                            size_t width) {
    const Matrix *w = linear->w;
    size_t blocks = w->columns / BLOCK;
    int at_once = tokens <= NARROW_TOKENS ? STREAMS : 1;
    for (int done = 0; done < panels; done += at_once)
        multiply_tiles(w->bits, (const char *)w->blocks + (first + done) * blocks * block_bytes(w->bits),
                       smaller(at_once, panels - done), x, tokens, blocks, (Output){linear->ending, w->unit},
                       y + done * outputs_of(linear->ending), width);
}

INLINE int steps_of_a_batch(const Linear *linear) {
    return (linear->w->rows / PANEL + linear->panels_in_a_step - 1) / linear->panels_in_a_step;
}

/* A step is some panels for a batch of tokens. The steps go through all the panels before they take the next batch. */
static void take_step(const Linear *linear, int step) {
    size_t rows = linear->w->rows, panel = step % steps_of_a_batch(linear) * linear->panels_in_a_step;
    size_t token = step / steps_of_a_batch(linear) * TOKENS_AT_ONCE;
    int tokens = smaller(TOKENS_AT_ONCE, linear->tokens - token);
    int panels = smaller(linear->panels_in_a_step, rows / PANEL - panel);
    const Block *x = linear->x + token * (linear->w->columns / BLOCK);
    if (linear->ending != GATE) {
        multiply_panels(linear, panel, panels, x, tokens, linear->y + token * rows + panel * PANEL, rows);
        return;
    }
    float results[TOKENS_AT_ONCE][STREAMS * LANES];
    multiply_panels(linear, panel, panels, x, tokens, (float *)results, STREAMS * LANES);
    for (int t = 0; t < tokens; t++)
        quantize(results[t], panels * LANES, linear->gated + ((token + t) * rows / 2 + panel * LANES) / BLOCK);
}

static void take_steps(const void *job, int first, int last, int thread) {
    const Linear *linear = job;
#ifdef AMX
    if (linear->tokens >= AMX_TOKENS) configure_tiles();
#endif
    for (int step = first; step < last; step++) take_step(linear, step);
#ifdef AMX
    if (linear->tokens >= AMX_TOKENS) _tile_release();
#endif
}

static void apply(const Team *team, Linear linear) {
    int fair_panels = larger(1, linear.w->rows / PANEL / (STEPS_OF_A_THREAD * team->threads));
    linear.panels_in_a_step = linear.tokens <= NARROW_TOKENS ? smaller(STREAMS, fair_panels) : 1;
    int unit = linear.ending == GATE ? BLOCK / LANES : 1; /* gated results are quantised in whole blocks */
    linear.panels_in_a_step = (linear.panels_in_a_step + unit - 1) / unit * unit;
    int batches = (linear.tokens + TOKENS_AT_ONCE - 1) / TOKENS_AT_ONCE;
    parallel(team, batches * steps_of_a_batch(&linear), 1, take_steps, &linear);
}
