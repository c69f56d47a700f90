/* What emulator.py puts before a translated kernel: its memories, and the threads' turns. */
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <string.h>

typedef float f32;
typedef uint8_t u8, pred;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

enum { NOTHING, SHFL, VOTE, BAR, RET };
enum { WORDS = 1 << 14, SEVERAL = -1 };
typedef struct { b64 r[REGISTERS]; u32 index, stop, waits, offer, other, answer; } Thread;
typedef struct { u64 written, read; int writer, reader; } Use; /* in which phase, and by which thread */

static Thread threads[1024];
static u32 shared[ARRAYS][WORDS], block, blocks;
static Use uses[ARRAYS][WORDS];
static u64 phase, first_phase, *spans; /* a phase lasts from one barrier to the next */
static void **arguments;
static jmp_buf escape;
static const char *fault;

static void fail(const char *why) { fault = why; longjmp(escape, 1); }
static inline f32 as_float(u32 bits) { f32 value; memcpy(&value, &bits, 4); return value; }
static inline u32 as_bits(f32 value) { u32 bits; memcpy(&bits, &value, 4); return bits; }
static f32 rounded_down(double exact) { f32 near = exact; return near > exact ? nextafterf(near, -INFINITY) : near; }

static void *in_global(u64 address, u64 size) {
    if (address & size - 1) fail("a misaligned access");
    for (u64 *span = spans; span[0]; span += 2)
        if (address >= span[0] && address + size <= span[0] + span[1]) return (void *)address;
    fail("an access outside every argument");
}

static void *in_shared(Thread *t, u32 address, u32 size, int writes) {
    u32 array = address >> 16, first = address & 0xFFFF;
    if (array >= ARRAYS || first + size > sizes[array] || first & size - 1) fail("a bad access to shared memory");
    for (Use *use = &uses[array][first / 4]; use < &uses[array][(first + size) / 4]; use++) {
        if (use->written == phase && use->writer != t->index) fail("a race with a write to shared memory");
        if (writes) {
            if (use->read == phase && use->reader != t->index) fail("a race with a read of shared memory");
            use->written = phase, use->writer = t->index;
        } else {
            if (use->written < first_phase) fail("a read of shared memory that was never written");
            use->reader = use->read == phase && use->reader != t->index ? SEVERAL : t->index, use->read = phase;
        }
    }
    return &shared[array][first / 4];
}

static void resume(Thread *t);

/* Up to the next barrier, or the end. */
static void run_warp(Thread *warp, int backwards) {
    for (;;) {
        u32 votes = 0;
        for (int lane = 0; lane < 32; lane++) resume(&warp[backwards ? 31 - lane : lane]);
        for (int lane = 0; lane < 32; lane++) {
            if (warp[lane].stop != warp->stop) fail("a warp's threads wait at different places");
            votes |= (warp[lane].offer & 1) << lane;
        }
        if (warp->waits >= BAR) return;
        for (int lane = 0; lane < 32; lane++)
            warp[lane].answer = warp->waits == VOTE ? votes : warp[lane ^ warp[lane].other].offer;
    }
}

const char *run(int grid, int count, int backwards, void **given, u64 *allowed) {
    blocks = grid, arguments = given, spans = allowed;
    if (setjmp(escape)) return fault;
    for (int turn = 0; turn < grid; turn++) {
        block = backwards ? grid - 1 - turn : turn, first_phase = phase + 1;
        for (int index = 0; index < count; index++) threads[index].index = index, threads[index].stop = 0;
        do {
            phase++;
            for (int first = 0; first < count; first += 32)
                run_warp(&threads[backwards ? count - 32 - first : first], backwards);
            for (int first = 0; first < count; first += 32)
                if (threads[first].stop != threads->stop) fail("a block's warps wait at different places");
        } while (threads->waits != RET);
    }
    return 0;
}
