/* The few instructions of AVX-512 and AMX that the kernel uses, in plain C, so that its widest builds run anywhere.
 * They follow the pseudocode in Intel's manual, and abort where the processor would fault. */
#include <stdlib.h>

typedef long long __m512i __attribute__((vector_size(64)));
typedef long long __m256i __attribute__((vector_size(32), aligned(1), may_alias));
typedef float __m512 __attribute__((vector_size(64)));
typedef int32_t emulated_ints __attribute__((vector_size(64)));
typedef _Float16 emulated_halves __attribute__((vector_size(32)));

#define _mm256_loadu_si256(from) (*(const __m256i *)(from))
#define _mm256_storeu_si256(to, value) (*(__m256i *)(to) = (value))
#define _mm512_cvtph_ps(halves) __builtin_convertvector((emulated_halves)(halves), __m512)
#define _mm512_cvtps_ph(values, rounding) ((__m256i)__builtin_convertvector(values, emulated_halves))
#define _cvtss_sh(value, rounding) ((union { _Float16 number; uint16_t bits; }){value}.bits)
#define _mm_getcsr __builtin_ia32_stmxcsr
#define _mm_setcsr __builtin_ia32_ldmxcsr

static unsigned _mm512_movepi32_mask(__m512i mask) {
    unsigned bits = 0;
    for (int lane = 0; lane < 16; lane++) bits |= (((emulated_ints)mask)[lane] < 0) << lane;
    return bits;
}

static __m512i _mm512_dpbusd_epi32(__m512i sums, __m512i without_sign, __m512i with_sign) {
    emulated_ints result = (emulated_ints)sums;
    for (int i = 0; i < 64; i++) result[i / 4] += ((uint8_t *)&without_sign)[i] * ((int8_t *)&with_sign)[i];
    return (__m512i)result;
}

static _Thread_local struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_shapes;
static _Thread_local _Alignas(4) uint8_t tile_bytes[8][16][64];

static void require(int condition) {
    if (!condition) abort();
}

static void _tile_loadconfig(const void *config) {
    memcpy(&tile_shapes, config, 64);
    for (int tile = 0; tile < 16; tile++) {
        require(tile_shapes.rows[tile] <= (tile < 8 ? 16 : 0) && tile_shapes.row_bytes[tile] <= 64);
        require(!tile_shapes.rows[tile] == !tile_shapes.row_bytes[tile]);
    }
}

static void _tile_release(void) { memset(&tile_shapes, 0, 64); }

static int rows_of_tile(int tile) {
    require(tile_shapes.palette == 1 && tile_shapes.rows[tile]);
    return tile_shapes.rows[tile];
}

static void _tile_zero(int tile) { memset(tile_bytes[tile], 0, 64 * rows_of_tile(tile)); }

static void _tile_loadd(int tile, const void *from, size_t stride) {
    for (int row = 0; row < rows_of_tile(tile); row++)
        memcpy(tile_bytes[tile][row], (const char *)from + row * stride, tile_shapes.row_bytes[tile]);
}

static void _tile_stored(int tile, void *to, size_t stride) {
    for (int row = 0; row < rows_of_tile(tile); row++)
        memcpy((char *)to + row * stride, tile_bytes[tile][row], tile_shapes.row_bytes[tile]);
}

static void _tile_dpbsud(int sums, int with_sign, int without_sign) {
    require(rows_of_tile(sums) == rows_of_tile(with_sign));
    require(tile_shapes.row_bytes[with_sign] == 4 * rows_of_tile(without_sign));
    require(tile_shapes.row_bytes[sums] == tile_shapes.row_bytes[without_sign]);
    for (int m = 0; m < rows_of_tile(sums); m++)
        for (int k = 0; k < rows_of_tile(without_sign); k++)
            for (int i = 0; i < tile_shapes.row_bytes[sums]; i++)
                ((int32_t *)tile_bytes[sums][m])[i / 4] +=
                    (int8_t)tile_bytes[with_sign][m][4 * k + i % 4] * tile_bytes[without_sign][k][i];
}
