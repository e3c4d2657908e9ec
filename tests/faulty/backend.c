/* Either back end, made to misbehave on frames of certain widths. */
#include "tests/faulty/control.h"

#include "gpu/device/gpu.h"
#include "optics/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* tests/support/faulty.py has the same numbers. */
enum { SEGFAULTS = 101, ABORTS, LOSES_CONTEXT, NEEDS_ROOM, NEVER_FITS, FILLS_THE_GPU };
enum { SELF_TEST_WIDTH = 96 };
enum { HOLD_SOLVES = -1, CRASH_SOLVES = -2 };

/* device.cu, in a build with CUDA. */
__attribute__((weak)) void device_poison(void);
__attribute__((weak)) void device_fill(void);

static struct backend real;
static atomic_bool crowded;

static bool take_pass(void)
{
    int passes = control->passes;
    return passes > 0 && atomic_compare_exchange_strong(&control->passes, &passes, passes - 1);
}

static bool load(struct backend_lane *lane, const struct frame *frame, struct error *err)
{
    bool on_gpu = strcmp(real.name, "cuda") == 0;
    while (frame->width != SELF_TEST_WIDTH && control->hold > (frame->width >= SEGFAULTS) &&
           !take_pass())
        usleep(1000);
    if (frame->width == SEGFAULTS)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
    if (frame->width == ABORTS)
        abort();
    if (frame->width == LOSES_CONTEXT && !on_gpu)
        return error_set(err, ERR_BACKEND_LOST, "CUDA error 719: unspecified launch failure");
    if (frame->width == LOSES_CONTEXT)
        device_poison();
    if (frame->width == FILLS_THE_GPU && on_gpu)
        device_fill();
    if (frame->width == NEVER_FITS || (frame->width == NEEDS_ROOM && crowded))
        return error_set(err, ERR_OUT_OF_MEMORY, "CUDA error 2: out of memory");
    crowded = true;
    return real.fit.load(lane, frame, err);
}

static bool cgls_aim(struct backend_cgls *cgls, const struct flat_view *flat_views,
                     struct cgls_state state, struct error *err)
{
    while (control->hold == HOLD_SOLVES)
        usleep(1000);
    if (control->hold == CRASH_SOLVES)
        abort();
    return real.cgls.aim(cgls, flat_views, state, err);
}

static void lane_release_memory(struct backend_lane *lane)
{
    crowded = false;
    real.lane_release_memory(lane);
}

static struct backend *make_faulty(struct backend *backend)
{
    if (backend) {
        real = *backend;
        backend->fit.load = load;
        backend->cgls.aim = cgls_aim;
        backend->lane_release_memory = lane_release_memory;
    }
    return backend;
}

__typeof__(cpu_backend_new) __real_cpu_backend_new, __wrap_cpu_backend_new;
__typeof__(cuda_backend_new) __real_cuda_backend_new, __wrap_cuda_backend_new;

struct backend *__wrap_cpu_backend_new(enum simd simd, int threads, struct error *err)
{
    return make_faulty(__real_cpu_backend_new(simd, threads, err));
}

struct backend *__wrap_cuda_backend_new(int device, struct error *err)
{
    return make_faulty(__real_cuda_backend_new(device, err));
}
