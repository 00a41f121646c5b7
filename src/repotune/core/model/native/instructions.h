/* The instructions that differ between the kernel's builds. builds.toml lists them.
 *
 * dot4 adds to each lane the dot product of its four weights with four activations. Weights are stored plus OFFSET, and
 * each sum starts from minus what that adds.
 * `add_block` adds a block's sums to a total, times the scales of its weights and of its activations.
 */
#pragma once
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#if defined __aarch64__
#include <arm_neon.h>
#define LANES 4
#define TOKENS 6 /* rows of a product's tile: about as many as the registers hold */
#elif defined __AVX512BW__
#include <immintrin.h>
#define LANES 16
#define TOKENS 6
#else
#include <immintrin.h>
#define LANES 8
#ifdef __AVXVNNI__
#define TOKENS 3
#else
#define TOKENS 4
#endif
#endif

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int16_t shorts __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef uint16_t half;

#ifdef __aarch64__

#define OFFSET 0
INLINE ints dot4(ints sum, ints w, ints x) { return (ints)vdotq_s32((int32x4_t)sum, (int8x16_t)w, (int8x16_t)x); }
INLINE floats widen(const half *from) { return (floats)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE half narrow(float value) { return vget_lane_u16(vreinterpret_u16_f16(vcvt_f16_f32(vdupq_n_f32(value))), 0); }
INLINE void narrow_all(floats values, half *to) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)values)));
}
INLINE unsigned lanes_set(ints mask) { return vaddvq_s32((int32x4_t)(mask & (ints){1, 2, 4, 8})); }
#ifdef __ARM_FEATURE_MATMUL_INT8
#define I8MM
#endif
#define FLUSHING /* subnormal numbers cost nothing here */

#else

#if LANES == 16
#define X86(name) _mm512_##name
typedef __m512i bytes;
INLINE floats widen(const half *from) { return (floats)_mm512_cvtph_ps(_mm256_loadu_si256((const void *)from)); }
INLINE void narrow_all(floats values, half *to) { _mm256_storeu_si256((void *)to, _mm512_cvtps_ph((__m512)values, 0)); }
INLINE unsigned lanes_set(ints mask) { return _mm512_movepi32_mask((bytes)mask); }
#else
#define X86(name) _mm256_##name
typedef __m256i bytes;
INLINE floats widen(const half *from) { return (floats)_mm256_cvtph_ps(_mm_loadu_si128((const void *)from)); }
INLINE void narrow_all(floats values, half *to) { _mm_storeu_si128((void *)to, _mm256_cvtps_ph((__m256)values, 0)); }
INLINE unsigned lanes_set(ints mask) { return _mm256_movemask_ps((__m256)mask); }
#endif

INLINE half narrow(float value) { return _cvtss_sh(value, 0); }

#define OFFSET 128 /* x86 wants one side unsigned */

#if defined __AMX_INT8__ || defined __AMXINT8__
#define AMX
#endif

#if defined __AVX512VNNI__
INLINE ints dot4(ints sum, ints w, ints x) { return (ints)_mm512_dpbusd_epi32((bytes)sum, (bytes)w, (bytes)x); }
#elif defined __AVXVNNI__
INLINE ints dot4(ints sum, ints w, ints x) { return (ints)_mm256_dpbusd_avx_epi32((bytes)sum, (bytes)w, (bytes)x); }
#else
/* Each lane is two sums of 16 bits, one for each pair of the four. Widening them only after a whole block saves nearly
 * half of the multiplications. They may wrap around on the way, and blocks.h chooses scales that make them end within
 * range. */
#define SHORT_SUMS
INLINE bytes each_twice(const int16_t *from) {
#if LANES == 16
    bytes each = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
    return each | _mm512_slli_epi32(each, 16);
#else
    bytes order = _mm256_setr_epi16(0x100, 0x100, 0x302, 0x302, 0x504, 0x504, 0x706, 0x706, 0x908, 0x908, 0xb0a, 0xb0a,
                                    0xd0c, 0xd0c, 0xf0e, 0xf0e);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from)), order);
#endif
}
INLINE ints dot4(ints sum, ints w, ints x) {
    sum = (ints)X86(add_epi16)((bytes)sum, X86(maddubs_epi16)((bytes)w, (bytes)x));
    __asm__("" : "+v"(sum)); /* or gcc would reorder the sums, and run out of registers */
    return sum;
}
INLINE floats add_block(floats total, ints sums, const int16_t *weight_scales, float scale) {
    bytes products = X86(madd_epi16)((bytes)sums, each_twice(weight_scales));
    return total + __builtin_convertvector((ints)products, floats) * scale;
}
INLINE ints negated(ints sum) { return (ints)X86(sub_epi16)((bytes){0}, (bytes)sum); }
#endif

/* Products of tiny attention weights would be subnormal, which is a hundred times slower. */
#define FLUSHING \
    for (unsigned before = _mm_getcsr(), go = (_mm_setcsr(before | 0x8040), 1); go; go = 0, _mm_setcsr(before))

#endif

#ifndef SHORT_SUMS
INLINE floats add_block(floats total, ints sums, const int16_t *weight_scales, float scale) {
    floats scales = __builtin_convertvector(__builtin_convertvector(*(const shorts *)weight_scales, ints), floats);
    return total + __builtin_convertvector(sums, floats) * (scales * scale);
}
INLINE ints negated(ints sum) { return -sum; }
#endif
