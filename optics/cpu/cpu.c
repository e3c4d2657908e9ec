/* The CPU back end's table and its fit passes. Rows go to threads in fixed batches, and the
 * batches' results are added in order, so the number of threads never shows in the bits. */
#include "optics/cpu/cpu.h"

#include "optics/backend/dense_ops.h"
#include "optics/backend/image_ops.h"
#include "optics/backend/mask_ops.h"
#include "optics/backend/phase_ops.h"
#include "optics/cpu/kernels.h"
#include "optics/map/encoding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A calibration's patches have a margin beyond the largest frame. */
enum {
    LONGEST_SIDE = FRAME_MAX_SIDE + HARMONICS_BATCH,
    MOST_BATCHES = LONGEST_SIDE / HARMONICS_BATCH
};

const char *const simd_names[] = {"auto", "plain", "avx2", "avx512"};

struct cpu_backend {
    struct backend backend;
    const struct kernels *kernels;
};

struct cpu_lane {
    const struct cpu_backend *cpu;
    struct frame frame;
    struct mask *valid, *next_valid; /* the last valid mask, and room for another; or NULL */
    struct stats batch_stats[MOST_BATCHES][BACKEND_POLYNOMIALS];
};

/* The arguments of one operation, for each of its batches. */
struct pass {
    struct cpu_lane *lane;
    const struct pass_args *args;
    parallel_body *task;
    int degree;
    bool with_heights;
    double *moments; /* [batch][harmonic] */
    const struct polynomial *polynomials;
    double weight;
    float *map;
};

struct batch {
    int first_row, count;
    struct chord chords[HARMONICS_BATCH];
    struct row rows[HARMONICS_BATCH];
};

static struct cpu_lane *own(struct backend_lane *lane)
{
    return (struct cpu_lane *)lane;
}

static int batch_count(const struct cpu_lane *lane)
{
    return ceil_div(lane->frame.height, HARMONICS_BATCH);
}

static int helper_count(const struct cpu_lane *lane)
{
    return (int)(frame_size(&lane->frame) / PIXELS_PER_THREAD) - 1;
}

static void run_unless_cancelled(void *context, int index)
{
    struct pass *pass = context;
    if (!cancelled())
        pass->task(pass, index);
}

static bool run(struct pass *pass, parallel_body *task, struct error *err)
{
    const struct cpu_lane *lane = pass->lane;
    pass->task = task;
    parallel_for(lane->cpu->backend.helpers, helper_count(lane), batch_count(lane),
                 run_unless_cancelled, pass);
    return cancel_check(err);
}

static const struct row_passes *row_passes(const struct pass *pass)
{
    const struct cpu_backend *cpu = pass->lane->cpu;
    return pass->args->single && cpu->backend.has_single ? &cpu->kernels->in_single
                                                         : &cpu->kernels->in_double;
}

static const float *row_or_zeros(const struct frame *frame, int row)
{
    static const float zeros[LONGEST_SIDE];
    return frame->pixels ? frame_row(frame, row) : zeros;
}

static void lay_out(const struct pass *pass, int index, struct batch *batch)
{
    const struct frame *frame = &pass->lane->frame;
    const struct pass_args *args = pass->args;
    batch->first_row = index * HARMONICS_BATCH;
    batch->count = min_int(HARMONICS_BATCH, frame->height - batch->first_row);
    for (int i = 0; i < batch->count; i++) {
        int row = batch->first_row + i;
        batch->chords[i] = chord_at(&args->disc, row);
        batch->rows[i] = (struct row){
            .pixels = row_or_zeros(frame, row),
            .ahead = row_or_zeros(frame, min_int(row + 1, frame->height - 1)),
            .bits = bitmask_row(args->mask, row),
            .span = bitmask_extent(args->mask, row),
            .centre = args->disc.cx,
            .t_per_column = chord_t_per_column(&args->disc, batch->chords[i]),
            .pivot = args->pivot,
        };
    }
}

/* Fills series[i * stride] for each row of the batch. */
static void expand(const struct batch *batch, const struct polynomial *polynomial,
                   struct series *series, size_t stride)
{
    chebyshev_rows rows;
    harmonics_expand(polynomial->degree, batch->chords, batch->count, polynomial->coefficients,
                     rows);
    for (int i = 0; i < batch->count; i++, series += stride) {
        series->degree = polynomial->degree;
        for (int k = 0; k <= polynomial->degree; k++)
            series->coefficients[k] = rows[k][i];
    }
}

static struct stats join_batches(const struct cpu_lane *lane, int which)
{
    struct stats whole = {0};
    for (int i = 0; i < batch_count(lane); i++)
        whole = stats_join(whole, lane->batch_stats[i][which]);
    return whole;
}

static void valid_mask_batch(void *context, int index)
{
    const struct pass *pass = context;
    const struct frame *frame = &pass->lane->frame;
    const struct bitmask *mask = &pass->lane->next_valid->bits;
    const struct kernels *kernels = pass->lane->cpu->kernels;
    int end = min_int((index + 1) * HARMONICS_BATCH, frame->height);
    for (int row = index * HARMONICS_BATCH; row < end; row++) {
        const float *pixels = frame_row(frame, row);
        for (int column = 0; column < 64 * mask->stride; column += 64) {
            uint64_t bits = 0;
            if (column + 64 <= frame->width)
                bits = kernels->valid_mask(pixels + column, frame->marker);
            else
                for (int i = 0; column + i < frame->width; i++)
                    bits |= (uint64_t)pixel_has_data(pixels[column + i], frame->marker) << i;
            bitmask_row(mask, row)[column / 64] = bits;
        }
    }
}

static struct mask *valid_mask(struct backend_lane *handle, bool *changed, struct error *err)
{
    struct cpu_lane *lane = own(handle);
    struct extent size = {lane->frame.width, lane->frame.height};
    struct mask *next = lane->next_valid;
    if (!next || next->bits.width != size.width || next->bits.height != size.height) {
        mask_release(next);
        next = lane->next_valid = cpu_mask_ops.create(handle, size, err);
    }
    if (!next || !run(&(struct pass){.lane = lane}, valid_mask_batch, err))
        return NULL;
    if ((*changed = !lane->valid || !bitmask_equal(&lane->valid->bits, &next->bits))) {
        cpu_mask_ops.measure(handle, next, err);
        mask_release(lane->valid);
        lane->valid = next;
        lane->next_valid = NULL;
    }
    return lane->valid;
}

/* Of the pixels of a row's chord that the mask lacks. */
static void sum_missing(const struct pass *pass, int index, struct row row, double *sums)
{
    const struct bitmask *mask = pass->args->mask;
    uint64_t words[(LONGEST_SIDE + BITMASK_ROW_BITS) / 64];
    int missing = 0;
    row.span = chord_span(&pass->args->disc, index, mask->width);
    for (int i = 0; i < mask->stride; i++) {
        words[i] = ~row.bits[i] & span_word(row.span, i);
        missing += __builtin_popcountll(words[i]);
    }
    row.bits = words;
    if (missing < span_length(row.span) / 4)
        scattered_sums(&row, pass->degree, sums);
    else
        pass->lane->cpu->kernels->mask_sums(&row, pass->degree, sums);
}

static void moments_batch(void *context, int index)
{
    struct pass *pass = context;
    struct batch batch;
    lay_out(pass, index, &batch);
    struct stats heights = {0};
    chebyshev_rows sums;
    for (int i = 0; i < batch.count; i++) {
        double row_sums[HARMONICS_MAX_DEGREE + 1];
        if (pass->with_heights)
            row_passes(pass)->height_sums(&batch.rows[i], pass->degree, row_sums, &heights);
        else if (pass->args->missing)
            sum_missing(pass, batch.first_row + i, batch.rows[i], row_sums);
        else
            pass->lane->cpu->kernels->mask_sums(&batch.rows[i], pass->degree, row_sums);
        for (int k = 0; k <= pass->degree; k++)
            sums[k][i] = row_sums[k];
    }
    pass->lane->batch_stats[index][0] = heights;
    harmonics_project(pass->degree, batch.chords, batch.count, sums,
                      pass->moments + (size_t)index * harmonics_count(pass->degree));
}

/* Of the mask alone when `heights` is NULL. */
static bool height_moments(struct backend_lane *handle, const struct pass_args *args, int degree,
                           double *moments, struct stats *heights, struct error *err)
{
    struct cpu_lane *lane = own(handle);
    size_t count = harmonics_count(degree);
    struct pass pass = {.lane = lane, .args = args, .degree = degree, .with_heights = heights};
    pass.moments = calloc(batch_count(lane) * count, sizeof *moments);
    if (!pass.moments)
        return error_no_memory(err);
    bool ok = run(&pass, moments_batch, err);
    memset(moments, 0, count * sizeof *moments);
    for (int batch = 0; batch < batch_count(lane); batch++)
        for (size_t i = 0; i < count; i++)
            moments[i] += pass.moments[batch * count + i];
    free(pass.moments);
    if (heights)
        *heights = join_batches(lane, 0);
    return ok;
}

static bool mask_moments(struct backend_lane *lane, const struct pass_args *args, int degree,
                         double *moments, struct error *err)
{
    return height_moments(lane, args, degree, moments, NULL, err);
}

static void deviations_batch(void *context, int index)
{
    struct pass *pass = context;
    struct batch batch;
    lay_out(pass, index, &batch);
    struct series series[HARMONICS_BATCH * BACKEND_POLYNOMIALS];
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        expand(&batch, &pass->polynomials[i], series + i, BACKEND_POLYNOMIALS);
    struct stats stats[BACKEND_POLYNOMIALS] = {0};
    for (int i = 0; i < batch.count; i++)
        row_passes(pass)->deviations(&batch.rows[i], series + (size_t)i * BACKEND_POLYNOMIALS,
                                     stats);
    memcpy(pass->lane->batch_stats[index], stats, sizeof stats);
}

static bool deviations(struct backend_lane *lane, const struct pass_args *args,
                       const struct polynomial *polynomials, struct stats *stats, struct error *err)
{
    struct pass pass = {.lane = own(lane), .args = args, .polynomials = polynomials};
    if (!run(&pass, deviations_batch, err))
        return false;
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        stats[i] = join_batches(pass.lane, i);
    return true;
}

static void render_batch(void *context, int index)
{
    struct pass *pass = context;
    struct batch batch;
    lay_out(pass, index, &batch);
    struct series series[HARMONICS_BATCH];
    expand(&batch, pass->polynomials, series, 1);
    int width = pass->lane->frame.width;
    for (int i = 0; i < batch.count; i++) {
        float *map = pass->map + (size_t)(batch.first_row + i) * width;
        fill_pixels(map, width, NAN);
        pass->lane->cpu->kernels->render(&batch.rows[i], pass->weight, &series[i], map);
    }
}

static bool render(struct backend_lane *lane, const struct pass_args *args, double weight,
                   const struct polynomial *polynomial, float *map, struct error *err)
{
    struct pass pass = {
        .lane = own(lane), .args = args, .polynomials = polynomial, .weight = weight};
    pass.map = map;
    return run(&pass, render_batch, err);
}

static void decode_band(void *encoding, int band)
{
    encoding_convert_band(encoding, band);
}

static bool load(struct backend_lane *handle, const struct frame *frame, struct error *err)
{
    (void)err;
    struct cpu_lane *lane = own(handle);
    lane->frame = *frame;
    if (frame->encoded) {
        parallel_for(lane->cpu->backend.helpers, (int)(frame_size(frame) / PIXELS_PER_THREAD),
                     encoding_bands(frame->encoded), decode_band, (void *)frame->encoded);
        lane->frame.pixels = frame->encoded->room;
        lane->frame.encoded = NULL;
    }
    return true;
}

static struct frame held(struct backend_lane *lane)
{
    return own(lane)->frame;
}

static bool pixel(struct backend_lane *lane, struct position at, float *value, struct error *err)
{
    (void)err;
    *value = frame_row(&own(lane)->frame, at.row)[at.column];
    return true;
}

static struct backend_lane *lane_new(struct backend *backend, struct error *err)
{
    struct cpu_lane *lane = alloc_zeroed(sizeof *lane, err);
    if (lane)
        lane->cpu = CONTAINER_OF(backend, struct cpu_backend, backend);
    return (struct backend_lane *)lane;
}

static void lane_release_memory(struct backend_lane *lane)
{
    mask_release(own(lane)->valid);
    mask_release(own(lane)->next_valid);
    own(lane)->valid = own(lane)->next_valid = NULL;
}

static void lane_free(struct backend_lane *lane)
{
    lane_release_memory(lane);
    free(lane);
}

static void destroy(struct backend *backend)
{
    struct cpu_backend *cpu = CONTAINER_OF(backend, struct cpu_backend, backend);
    parallel_free(cpu->backend.helpers);
    free(cpu);
}

/* NULL when this processor cannot run them. */
static const struct kernels *kernels_for(enum simd simd)
{
#ifdef __x86_64__
    if (simd == SIMD_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &kernels_avx512;
    if (simd == SIMD_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &kernels_avx2;
#endif
    return simd == SIMD_PLAIN ? &kernels_plain : NULL;
}

struct backend *cpu_backend_new(enum simd simd, int threads, struct error *err)
{
    if (simd == SIMD_AUTO)
        for (simd = SIMD_COUNT - 1; !kernels_for(simd);)
            simd--;
    const struct kernels *kernels = kernels_for(simd);
    if (!kernels) {
        error_set(err, ERR_BACKEND_FAILURE, "this processor has no %s; use simd=auto",
                  simd_names[simd]);
        return NULL;
    }
    struct cpu_backend *cpu = alloc_zeroed(sizeof *cpu, err);
    if (!cpu)
        return NULL;
    cpu->backend = (struct backend){
        .name = "cpu",
        .has_single = kernels->in_single.height_sums != NULL,
        .masks = &cpu_mask_ops,
        .image = &cpu_image_ops,
        .phase = &cpu_phase_ops,
        .dense = &cpu_dense_ops,
        .destroy = destroy,
        .lane_new = lane_new,
        .lane_free = lane_free,
        .lane_release_memory = lane_release_memory,
        .fit = {load, held, pixel, valid_mask, NULL, mask_moments, height_moments, deviations,
                render},
        .cgls = cpu_cgls_ops,
    };
    snprintf(cpu->backend.device, sizeof cpu->backend.device, "%s, %d thread%s", simd_names[simd],
             threads, threads == 1 ? "" : "s");
    cpu->kernels = kernels;
    cpu->backend.helpers = parallel_new(threads - 1, err);
    if (!cpu->backend.helpers) {
        free(cpu);
        return NULL;
    }
    return &cpu->backend;
}

const struct backend *cpu_lane_backend(struct backend_lane *lane)
{
    return &own(lane)->cpu->backend;
}
