/* Which instructions this processor has, and its system allows. This file alone is compiled for any processor. */
#define _GNU_SOURCE
#include <string.h>

#include "threads.h"

static int named(const char *feature, const char *name) { return strcmp(feature, name) == 0; }

#ifdef __x86_64__
#include <cpuid.h>
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

enum { EAX, EBX, ECX, EDX };
enum { AVX_STATE = 0x6, AVX512_STATE = 0xe6, TILE_STATE = 0x60000 };

/* A feature is a bit that CPUID gives, and needs registers that the system must save for each thread. */
static const struct {
    const char *name;
    unsigned leaf, subleaf, output, bit, state;
} FEATURES[] = {
    {"fma", 1, 0, ECX, 12, AVX_STATE},           {"f16c", 1, 0, ECX, 29, AVX_STATE},
    {"avx2", 7, 0, EBX, 5, AVX_STATE},           {"avxvnni", 7, 1, EAX, 4, AVX_STATE},
    {"avx512f", 7, 0, EBX, 16, AVX512_STATE},    {"avx512dq", 7, 0, EBX, 17, AVX512_STATE},
    {"avx512bw", 7, 0, EBX, 30, AVX512_STATE},   {"avx512vl", 7, 0, EBX, 31, AVX512_STATE},
    {"avx512vnni", 7, 0, ECX, 11, AVX512_STATE}, {"amx-tile", 7, 0, EDX, 24, TILE_STATE},
    {"amx-int8", 7, 0, EDX, 25, TILE_STATE},
};

static int has_bit(unsigned leaf, unsigned subleaf, unsigned output, unsigned bit) {
    unsigned outputs[4];
    return __get_cpuid_count(leaf, subleaf, outputs, outputs + 1, outputs + 2, outputs + 3) &&
           outputs[output] >> bit & 1;
}

static int is_saved(unsigned state) {
    if (!has_bit(1, 0, ECX, 27)) return 0; /* the system cannot even be asked */
    unsigned saved, more;
    __asm__("xgetbv" : "=a"(saved), "=d"(more) : "c"(0));
    if ((saved & state) != state) return 0;
#ifdef __linux__ /* a process must ask for the tiles: ARCH_REQ_XCOMP_PERM, for XFEATURE_XTILEDATA */
    if (state == TILE_STATE) return syscall(SYS_arch_prctl, 0x1023, 18) == 0;
#endif
    return 1;
}

EXPORTED int probe_has(const char *feature) {
    for (size_t i = 0; i < sizeof FEATURES / sizeof *FEATURES; i++)
        if (named(feature, FEATURES[i].name))
            return has_bit(FEATURES[i].leaf, FEATURES[i].subleaf, FEATURES[i].output, FEATURES[i].bit) &&
                   is_saved(FEATURES[i].state);
    return 0;
}

#elif defined __APPLE__
#include <sys/sysctl.h>

static int is_set(const char *key) {
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(key, &value, &size, NULL, 0) == 0 && value;
}

/* All of Apple's processors have dot products, though older systems do not say so. */
EXPORTED int probe_has(const char *feature) {
    return named(feature, "dotprod") || (named(feature, "i8mm") && is_set("hw.optional.arm.FEAT_I8MM"));
}

#elif defined _WIN32
#include <windows.h>

enum { DOT_PRODUCTS = 43, I8MM = 66 }; /* as winnt.h numbers them */

EXPORTED int probe_has(const char *feature) {
    if (named(feature, "dotprod")) return IsProcessorFeaturePresent(DOT_PRODUCTS);
    return named(feature, "i8mm") && IsProcessorFeaturePresent(I8MM);
}

#else
#include <sys/auxv.h>

enum { DOT_PRODUCTS = 1 << 20, I8MM = 1 << 13 }; /* as asm/hwcap.h numbers them */

EXPORTED int probe_has(const char *feature) {
    if (named(feature, "dotprod")) return (getauxval(AT_HWCAP) & DOT_PRODUCTS) != 0;
    return named(feature, "i8mm") && getauxval(AT_HWCAP2) & I8MM;
}

#endif

/* Returns the processor's name, or "" where it does not give one. */
EXPORTED const char *probe_name(void) {
    static unsigned name[32];
#ifdef __x86_64__
    for (unsigned *part = name; part < name + 12; part += 4)
        __get_cpuid(0x80000002 + (part - name) / 4, part, part + 1, part + 2, part + 3);
#elif defined __APPLE__
    size_t size = sizeof name - 1;
    sysctlbyname("machdep.cpu.brand_string", name, &size, NULL, 0);
#endif
    return (const char *)name;
}
