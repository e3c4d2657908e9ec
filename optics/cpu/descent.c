#include "optics/cpu/descent.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { BAND_ROWS = 16 };

struct cpu_descent {
    struct descent descent;
    struct team *team;
    struct sight *sights;
    size_t bytes;
    int bands;
    enum descent_step step;
    float amount;
    double squares[]; /* [image][band], added in order so that threads never show in the bits */
};

static struct cpu_descent *own(struct backend_descent *descent)
{
    return (struct cpu_descent *)descent;
}

static size_t image_bytes(const struct descent *descent)
{
    return sizeof(float) * descent->extent.width * descent->extent.height;
}

static void descent_free(struct backend_descent *handle)
{
    struct cpu_descent *cpu = own(handle);
    if (cpu->descent.images != MAP_FAILED)
        munmap(cpu->descent.images, cpu->bytes);
    free(cpu->sights);
    free(cpu);
}

struct backend_descent *cpu_descent_new(struct team *team, struct extent extent, int maps,
                                        int flats, struct error *err)
{
    int bands = (extent.height + BAND_ROWS - 1) / BAND_ROWS;
    struct cpu_descent *cpu = malloc(sizeof *cpu + sizeof(double) * bands * max_int(maps, flats));
    if (cpu) {
        struct sight *sights = malloc(sizeof *sights * 2 * maps);
        *cpu = (struct cpu_descent){
            {extent, maps, flats, .sights = sights}, team, sights, .bands = bands};
        cpu->bytes = image_bytes(&cpu->descent) * descent_images(maps, flats);
        cpu->descent.images =
            mmap(NULL, cpu->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (sights && cpu->descent.images != MAP_FAILED) {
            madvise(cpu->descent.images, cpu->bytes, MADV_HUGEPAGE);
            return (struct backend_descent *)cpu;
        }
        descent_free((struct backend_descent *)cpu);
    }
    error_no_memory(err);
    return NULL;
}

static bool descent_load(struct backend_descent *handle, int map, const float *pixels,
                         struct error *err)
{
    (void)err;
    const struct descent *descent = &own(handle)->descent;
    memcpy(descent_map(descent, map), pixels, image_bytes(descent));
    return true;
}

static bool descent_aim(struct backend_descent *handle, const struct sight *sights, float damping,
                        struct error *err)
{
    (void)err;
    struct cpu_descent *cpu = own(handle);
    memcpy(cpu->sights, sights, sizeof *sights * 2 * cpu->descent.maps);
    cpu->descent.damping = damping;
    return true;
}

/* Inlined once for each step, so that no pixel asks which it is. */
__attribute__((always_inline)) static inline double sweep_band(const struct cpu_descent *cpu,
                                                               enum descent_step step, int index)
{
    const struct descent descent = cpu->descent;
    int which = index / cpu->bands, first = index % cpu->bands * BAND_ROWS;
    float amount = cpu->amount;
    double squares = 0;
    for (int row = first; row < min_int(first + BAND_ROWS, descent.extent.height); row++)
        for (int column = 0; column < descent.extent.width; column++) {
            double value = descent_pixel(&descent, step, amount, which, column, row);
            squares += value * value;
        }
    return squares;
}

static void run_band(void *context, int index)
{
    struct cpu_descent *cpu = context;
    cpu->squares[index] = cpu->step == STEP_GRADIENT    ? sweep_band(cpu, STEP_GRADIENT, index)
                          : cpu->step == STEP_DIRECTION ? sweep_band(cpu, STEP_DIRECTION, index)
                          : cpu->step == STEP_PROJECT   ? sweep_band(cpu, STEP_PROJECT, index)
                                                        : sweep_band(cpu, STEP_RESIDUAL, index);
}

static bool descent_step(struct backend_descent *handle, enum descent_step step, float amount,
                         double *squares, struct error *err)
{
    (void)err;
    struct cpu_descent *cpu = own(handle);
    int images = descent_count(&cpu->descent, step), count = images * cpu->bands;
    cpu->step = step;
    cpu->amount = amount;
    team_run(cpu->team,
             (int)(image_bytes(&cpu->descent) / sizeof(float) * images / PIXELS_PER_THREAD), count,
             run_band, cpu);
    *squares = 0;
    for (int i = 0; i < count; i++)
        *squares += cpu->squares[i];
    return true;
}

static bool descent_read(struct backend_descent *handle, int flat, float *pixels, struct error *err)
{
    (void)err;
    const struct descent *descent = &own(handle)->descent;
    memcpy(pixels, descent_flat(descent, flat), image_bytes(descent));
    return true;
}

void cpu_descent_offer(struct backend *backend)
{
    backend->descent_free = descent_free;
    backend->descent_load = descent_load;
    backend->descent_aim = descent_aim;
    backend->descent_step = descent_step;
    backend->descent_read = descent_read;
}
