#include "optics/backend/cgls_tiles.h"
#include "optics/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct cpu_cgls {
    struct cgls cgls;
    struct parallel *parallel;
    struct flat_view *flat_views;
    size_t bytes;
    int bands;
    enum cgls_step step;
    struct cgls_state state;
    double squares[]; /* [image][band], added in order so that threads never show in the bits */
};

static struct cpu_cgls *own(struct backend_cgls *cgls)
{
    return (struct cpu_cgls *)cgls;
}

static void cgls_free(struct backend_cgls *handle)
{
    struct cpu_cgls *cpu = own(handle);
    if (cpu->cgls.images != MAP_FAILED)
        munmap(cpu->cgls.images, cpu->bytes);
    free(cpu->flat_views);
    free(cpu);
}

static struct backend_cgls *cgls_new(struct backend *backend, struct extent extent, int maps,
                                     int flats, struct error *err)
{
    struct cgls cgls = cgls_of(extent, maps, flats);
    int bands = cgls.extent.height / CGLS_TILE;
    struct cpu_cgls *cpu = malloc(sizeof *cpu + sizeof(double) * bands * max_int(maps, flats));
    if (cpu) {
        struct flat_view *flat_views = malloc(sizeof *flat_views * 2 * maps);
        cgls.flat_views = flat_views;
        *cpu = (struct cpu_cgls){cgls, backend->helpers, flat_views, .bands = bands};
        cpu->bytes = sizeof(float) * cgls_size(&cgls) * cgls_images(maps, flats);
        cpu->cgls.images =
            mmap(NULL, cpu->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (flat_views && cpu->cgls.images != MAP_FAILED) {
            madvise(cpu->cgls.images, cpu->bytes, MADV_HUGEPAGE);
            return (struct backend_cgls *)cpu;
        }
        cgls_free((struct backend_cgls *)cpu);
    }
    error_no_memory(err);
    return NULL;
}

static bool cgls_load(struct backend_cgls *handle, int map, const struct frame *frame,
                      struct window window, struct error *err)
{
    (void)err;
    const struct cgls *cgls = &own(handle)->cgls;
    struct patch patch = {cgls_map(cgls, map), {0, 0, cgls->extent.width, cgls->extent.height}};
    patch_copy(&patch, frame, window);
    return true;
}

static bool cgls_aim(struct backend_cgls *handle, const struct flat_view *flat_views,
                     struct cgls_state state, struct error *err)
{
    (void)err;
    struct cpu_cgls *cpu = own(handle);
    memcpy(cpu->flat_views, flat_views, sizeof *flat_views * 2 * cpu->cgls.maps);
    cpu->state = state;
    return true;
}

typedef float tile_sums[CGLS_TILE][CGLS_TILE];

static inline void add_direct(tile_sums sums, const float *first, int across, int down)
{
    for (int y = 0; y < CGLS_TILE; y++) {
        INDEPENDENT
        for (int x = 0; x < CGLS_TILE; x++)
            sums[y][x] += zero_if_nan(first[y * down + x * across]);
    }
}

static inline struct image copy_piece(struct image source, struct tile_view view, float *memory)
{
    bool is_within =
        extent_holds(source.extent, view.start, view.top) &&
        extent_holds(source.extent, view.start + PIECE_WIDTH - 1, view.top + view.rows - 1);
    for (int y = 0; y < view.rows; y++) {
        float *row = memory + y * PIECE_WIDTH;
        if (is_within) {
            INDEPENDENT
            for (int x = 0; x < PIECE_WIDTH; x++)
                row[x] = zero_if_nan(
                    source.pixels[(size_t)(view.top + y) * source.extent.width + view.start + x]);
        } else {
            for (int x = 0; x < PIECE_WIDTH; x++)
                row[x] = image_at(source, view.start + x, view.top + y);
        }
    }
    return (struct image){memory, {PIECE_WIDTH, PIECE_HEIGHT}, true, view.start, view.top};
}

static inline void add_samples(tile_sums sums, enum cgls_step step, struct warp warp,
                               struct image source, int left, int top)
{
    for (int y = 0; y < CGLS_TILE; y++) {
        INDEPENDENT
        for (int x = 0; x < CGLS_TILE; x++)
            sums[y][x] += cgls_sample(step, &warp, source, left + x, top + y);
    }
}

/* The cases are spelt out with constants, so that each is vectorised. Taps that a warp does not
 * need have no weight. */
static inline void add_view(tile_sums sums, const struct cgls *cgls, enum cgls_step step, int index,
                            int left, int top)
{
    struct warp warp = cgls->flat_views[index].warp;
    struct tile_view view = tile_view_of(cgls, step, index, left, top);
    struct image source = image_of(cgls_map(cgls, view.image), cgls->extent);
    float piece[PIECE_HEIGHT * PIECE_WIDTH];
    if (view.direct && view.steps.across == 1) {
        add_direct(sums, source.pixels + view.start, 1, view.steps.down);
    } else if (view.direct && view.steps.across == -1) {
        add_direct(sums, source.pixels + view.start, -1, view.steps.down);
    } else if (view.direct) {
        add_direct(sums, source.pixels + view.start, view.steps.across, view.steps.down);
    } else if (pieces_fit(&warp)) {
        warp.whole = false;
        warp.taps = (struct extent){3, 3};
        add_samples(sums, step, warp, copy_piece(source, view, piece), left, top);
    } else {
        add_samples(sums, step, warp, source, left, top);
    }
}

/* Inlined once for each step, so that no pixel asks which it is. */
static inline double step_tile(const struct cpu_cgls *cpu, enum cgls_step step, int which, int left,
                               int top)
{
    const struct cgls *cgls = &cpu->cgls;
    const struct cgls_state state = cpu->state;
    tile_sums sums = {0};
    float squares[CGLS_TILE] = {0};
    for (int view = 0; view < 2 * cgls->maps; view++)
        if (cgls_source(cgls, step, which, view))
            add_view(sums, cgls, step, view, left, top);
    size_t size = cgls_size(cgls);
    for (int y = 0; y < CGLS_TILE; y++) {
        float *at = cgls_target(cgls, step, which) + (size_t)(top + y) * cgls->extent.width + left;
        INDEPENDENT
        for (int x = 0; x < CGLS_TILE; x++) {
            float value =
                cgls_update(step, &state, cgls_fetch(step, at + x, size), sums[y][x], at + x, size);
            squares[x] += value * value;
        }
    }
    double sum = 0;
    for (int x = 0; x < CGLS_TILE; x++)
        sum += squares[x];
    return sum;
}

/* A band is one row of tiles. */
VECTORISED static void step_band(void *context, int index)
{
    struct cpu_cgls *cpu = context;
    int which = index / cpu->bands, top = index % cpu->bands * CGLS_TILE;
    double squares = 0;
    if (cancelled()) /* cgls_wait reports it */
        return;
    for (int left = 0; left < cpu->cgls.extent.width; left += CGLS_TILE)
        if (cgls_has_tile(&cpu->cgls, left, top))
            squares += cpu->step == STEP_MAPS    ? step_tile(cpu, STEP_MAPS, which, left, top)
                       : cpu->step == STEP_FLATS ? step_tile(cpu, STEP_FLATS, which, left, top)
                                                 : step_tile(cpu, STEP_END, which, left, top);
    cpu->squares[index] = squares;
}

static void cgls_step(struct backend_cgls *handle, enum cgls_step step)
{
    struct cpu_cgls *cpu = own(handle);
    int images = cgls_count(&cpu->cgls, step), count = images * cpu->bands;
    cpu->step = step;
    parallel_for(cpu->parallel, (int)(cgls_size(&cpu->cgls) * images / PIXELS_PER_THREAD), count,
                 step_band, cpu);
    if (cancelled())
        return;
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += cpu->squares[i];
    cgls_advance(&cpu->state, step, squares);
}

static bool cgls_wait(struct backend_cgls *handle, struct cgls_state *state, struct error *err)
{
    *state = own(handle)->state;
    return cancel_check(err);
}

static bool cgls_read(struct backend_cgls *handle, int flat, float *pixels, struct error *err)
{
    (void)err;
    const struct cgls *cgls = &own(handle)->cgls;
    for (int row = 0; row < cgls->loaded.height; row++)
        pixels = mempcpy(pixels, cgls_flat(cgls, flat) + (size_t)row * cgls->extent.width,
                         sizeof *pixels * cgls->loaded.width);
    return true;
}

const struct cgls_ops cpu_cgls_ops = {cgls_new,  cgls_free, cgls_load, cgls_aim,
                                      cgls_step, cgls_wait, cgls_read};
