/*
 * Basis images on the CPU, in float32 or float64, through BLAS a tile at a time. The tiles are cut
 * into pieces by their number alone and the pieces added in order, so threads never show in the
 * bits.
 */
#include "optics/backend/dense_ops.h"

#include "optics/base/matrix.h"
#include "optics/cpu/cpu.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LEAST_TILES = 64, MOST_PIECES = 64, HUGE_PAGE = 2 << 20 };

struct basis_images {
    struct image_shape shape;
    void *values;
    struct strip strips[];
};

/* TILE_PIXELS values, in the images' precision. */
union line {
    float single[TILE_PIXELS];
    double full[TILE_PIXELS];
};

/* The arguments of one operation, for each of its tiles. */
struct work {
    const struct basis_images *images;
    void (*visit)(const struct work *work, int tile, int piece, void *scratch);
    const struct image_recipe *recipe;
    const struct pass_args *args;
    struct frame frame;
    const struct residual *residuals;
    int residual_count;
    double weight;
    const double *coeffs;
    float *map;
    double *sums;              /* each piece's */
    struct stats *piece_stats; /* [piece][residual] */
};

static int piece_count(const struct basis_images *images)
{
    return min_int(max_int(images->shape.tiles / LEAST_TILES, 1), MOST_PIECES);
}

static size_t tile_bytes(const struct basis_images *images)
{
    return images_bytes(images->shape) / images->shape.tiles;
}

static void *tile_at(const struct basis_images *images, int tile)
{
    return (char *)images->values + tile * tile_bytes(images);
}

static double value_at(const struct basis_images *images, const void *values, size_t i)
{
    return images->shape.single ? ((const float *)values)[i] : ((const double *)values)[i];
}

static void set_value(const struct basis_images *images, void *values, size_t i, double value)
{
    if (images->shape.single)
        ((float *)values)[i] = (float)value;
    else
        ((double *)values)[i] = value;
}

static void take_piece(void *context, int piece, void *scratch)
{
    const struct work *work = context;
    long tiles = work->images->shape.tiles, pieces = piece_count(work->images);
    for (long tile = tiles * piece / pieces; tile < tiles * (piece + 1) / pieces && !cancelled();
         tile++)
        work->visit(work, (int)tile, piece, scratch);
}

static bool run(const struct workspace *ws, struct work *work, size_t scratch_bytes,
                struct error *err)
{
    int pieces = piece_count(work->images);
    return parallel_for_pieces(ws->backend->helpers, pieces,
                               (struct parallel_loop){take_piece, work, pieces, scratch_bytes},
                               err);
}

VECTORISED static void build_tile(const struct work *work, int tile, int piece, void *scratch)
{
    (void)piece;
    const struct basis_images *images = work->images;
    const struct image_recipe *recipe = work->recipe;
    const struct modes *modes = recipe->modes;
    const struct strip *strips = images->strips + (size_t)tile * TILE_STRIPS;
    double x[TILE_PIXELS], y[TILE_PIXELS], *exact = scratch;
    for (int i = 0; i < TILE_PIXELS; i++)
        strip_place(&recipe->circle, strips[i / STRIP_PIXELS], i % STRIP_PIXELS, x + i, y + i);
    terms_evaluate(recipe->terms, x, y, TILE_PIXELS, exact);
    for (int image = recipe->terms->list.count, mode = 0; image < images->shape.count;
         image++, mode++)
        for (int i = 0; i < TILE_PIXELS; i++)
            exact[image * TILE_PIXELS + i] =
                modes->gains[mode] * strip_sample(modes_map(modes, mode), modes->width,
                                                  strips[i / STRIP_PIXELS], i % STRIP_PIXELS);
    const struct basis_images local =
        *images; /* which the stores below cannot be taken to change */
    void *values = tile_at(images, tile);
    for (int i = 0; i < local.shape.count * TILE_PIXELS; i++)
        set_value(&local, values, i, image_value(exact[i]));
}

static void release(struct basis_images *images)
{
    if (images)
        free(images->values);
    free(images);
}

static struct basis_images *build(const struct workspace *ws, const struct image_recipe *recipe,
                                  struct error *err)
{
    size_t strip_bytes = sizeof(struct strip) * TILE_STRIPS * recipe->shape.tiles,
           bytes = images_bytes(recipe->shape),
           alignment = bytes < HUGE_PAGE ? TILE_PIXELS : HUGE_PAGE;
    struct basis_images *images = malloc(sizeof *images + strip_bytes);
    if (images)
        *images = (struct basis_images){recipe->shape,
                                        aligned_alloc(alignment, round_up(bytes, alignment))};
    if (images && images->values) {
        if (alignment == HUGE_PAGE)
            madvise(images->values, bytes, MADV_HUGEPAGE);
        memcpy(images->strips, recipe->strips, strip_bytes);
        struct work work = {.images = images, .visit = build_tile, .recipe = recipe};
        if (run(ws, &work, sizeof(double) * recipe->shape.count * TILE_PIXELS, err))
            return images;
    } else {
        error_no_memory(err);
    }
    release(images);
    return NULL;
}

/* Returns how many of the tile's pixels are on the mask. */
static int tile_bits(const struct work *work, int tile, uint32_t bits[TILE_STRIPS])
{
    int count = 0;
    for (int i = 0; i < TILE_STRIPS; i++) {
        bits[i] = strip_bits(work->args->mask, work->images->strips[tile * TILE_STRIPS + i]);
        count += __builtin_popcount(bits[i]);
    }
    return count;
}

/* Zeroes the pixels that are off the mask, in so many lines of a tile. */
static void leave_out(const struct basis_images *images, const uint32_t *bits, int lines,
                      void *values)
{
    for (int i = 0; i < TILE_STRIPS; i++)
        for (uint32_t off = ~bits[i]; off; off &= off - 1)
            for (int line = 0; line < lines; line++)
                set_value(images, values,
                          line * TILE_PIXELS + i * STRIP_PIXELS + __builtin_ctz(off), 0);
}

/* The lower triangle. Sums in float32 go no further than one tile. */
static void multiply_tile(const struct work *work, int tile, int piece, void *scratch)
{
    const struct basis_images *images = work->images;
    int count = images->shape.count;
    uint32_t bits[TILE_STRIPS];
    int pixels = tile_bits(work, tile, bits);
    if (pixels == 0)
        return;
    const void *values = tile_at(images, tile);
    if (pixels < TILE_PIXELS) {
        values = memcpy(scratch, values, tile_bytes(images));
        leave_out(images, bits, count, scratch);
    }
    double *sums = work->sums + (size_t)piece * count * count;
    if (!images->shape.single) {
        cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, count, TILE_PIXELS, 1, values,
                    TILE_PIXELS, 1, sums, count);
        return;
    }
    float *products = (float *)scratch + (size_t)count * TILE_PIXELS;
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasNoTrans, count, TILE_PIXELS, 1, values, TILE_PIXELS,
                0, products, count);
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            sums[i * count + j] += products[i * count + j];
}

/* Runs the work with `size` sums for each piece, and adds them up. */
static bool run_and_add(const struct workspace *ws, struct work *work, size_t scratch_bytes,
                        size_t size, double *totals, struct error *err)
{
    int pieces = piece_count(work->images);
    if (!(work->sums = calloc(pieces * size, sizeof *totals)))
        return error_no_memory(err);
    bool ok = run(ws, work, scratch_bytes, err);
    memset(totals, 0, size * sizeof *totals);
    for (int piece = 0; piece < pieces; piece++)
        cblas_daxpy((int)size, 1, work->sums + piece * size, 1, totals, 1);
    free(work->sums);
    return ok;
}

static bool gram(const struct workspace *ws, const struct basis_images *images,
                 const struct bitmask *mask, double *matrix, struct error *err)
{
    size_t count = images->shape.count;
    struct work work = {
        .images = images, .visit = multiply_tile, .args = &(struct pass_args){.mask = mask}};
    if (!run_and_add(ws, &work, tile_bytes(images) + sizeof(float) * count * count, count * count,
                     matrix, err))
        return false;
    gram_mirror(matrix, count);
    return true;
}

/* Pixel - pivot, and anything at all off the mask. */
static void read_heights(const struct work *work, int tile, double heights[TILE_PIXELS])
{
    for (int i = 0; i < TILE_STRIPS; i++, heights += STRIP_PIXELS) {
        struct strip strip = work->images->strips[tile * TILE_STRIPS + i];
        int count =
            strip.row == NO_ROW ? 0 : min_int(STRIP_PIXELS, work->frame.width - strip.column);
        const float *pixels = count ? frame_row(&work->frame, strip.row) + strip.column : NULL;
        for (int j = 0; j < count; j++)
            heights[j] = (double)pixels[j] - work->args->pivot;
        for (int j = count; j < STRIP_PIXELS; j++)
            heights[j] = 0;
    }
}

/* y = alpha A x + beta y, where A is the first `lines` of a tile, or their transpose. */
static void multiply(const struct basis_images *images, enum CBLAS_TRANSPOSE turn, int lines,
                     int alpha, const void *tile, const void *x, int beta, void *y)
{
    if (images->shape.single)
        cblas_sgemv(CblasRowMajor, turn, lines, TILE_PIXELS, (float)alpha, tile, TILE_PIXELS, x, 1,
                    (float)beta, y, 1);
    else
        cblas_dgemv(CblasRowMajor, turn, lines, TILE_PIXELS, alpha, tile, TILE_PIXELS, x, 1, beta,
                    y, 1);
}

/* In several lanes, so that the compiler may use vectors without changing the order. */
static struct stats stats_of(const struct basis_images *images, const union line *line)
{
    enum { LANES = 8 };
    double low[LANES] = {0}, high[LANES] = {0}, squares[LANES] = {0};
    for (int i = 0; i < TILE_PIXELS; i += LANES)
        for (int j = 0; j < LANES; j++) {
            double value = value_at(images, line, i + j);
            low[j] = value < low[j] ? value : low[j];
            high[j] = value > high[j] ? value : high[j];
            squares[j] += value * value;
        }
    struct stats whole = {0};
    for (int j = 0; j < LANES; j++)
        whole = stats_join(whole, (struct stats){low[j], high[j], squares[j]});
    return whole;
}

VECTORISED static void residuals_tile(const struct work *work, int tile, int piece, void *scratch)
{
    const struct basis_images local = *work->images, *images = &local;
    int count = images->shape.count;
    uint32_t bits[TILE_STRIPS];
    if (tile_bits(work, tile, bits) == 0)
        return;
    double heights[TILE_PIXELS];
    read_heights(work, tile, heights);
    for (int which = 0; which < work->residual_count; which++) {
        _Alignas(64) union line left;
        for (int i = 0; i < TILE_PIXELS; i++)
            set_value(images, &left, i, heights[i]);
        int used = 0, slot = piece * work->residual_count + which;
        for (int i = 0; i < count; i++) {
            set_value(images, scratch, i, work->residuals[which].coeffs[i]);
            used = work->residuals[which].coeffs[i] != 0 ? i + 1 : used;
        }
        if (used > 0)
            multiply(images, CblasTrans, used, -1, tile_at(images, tile), scratch, 1, &left);
        leave_out(images, bits, 1, &left);
        work->piece_stats[slot] = stats_join(work->piece_stats[slot], stats_of(images, &left));
        multiply(images, CblasNoTrans, count, 1, tile_at(images, tile), &left, 0, scratch);
        for (int i = 0; i < count; i++)
            work->sums[(size_t)slot * count + i] += value_at(images, scratch, i);
    }
}

static bool find_residuals(const struct workspace *ws, const struct basis_images *images,
                           const struct pass_args *args, struct residual *residuals, int count,
                           struct error *err)
{
    size_t size = images->shape.count;
    struct stats piece_stats[MOST_PIECES * BACKEND_POLYNOMIALS] = {0};
    double totals[BACKEND_POLYNOMIALS * TERM_LIST_MAX];
    struct work work = {.images = images,
                        .visit = residuals_tile,
                        .args = args,
                        .frame = ws->backend->fit.held(ws->lane),
                        .residuals = residuals,
                        .residual_count = count,
                        .piece_stats = piece_stats};
    if (!run_and_add(ws, &work, sizeof(double) * size, count * size, totals, err))
        return false;
    for (int which = 0; which < count; which++) {
        memcpy(residuals[which].sums, totals + which * size, size * sizeof *totals);
        residuals[which].stats = (struct stats){0};
        for (int piece = 0; piece < piece_count(images); piece++)
            residuals[which].stats =
                stats_join(residuals[which].stats, piece_stats[piece * count + which]);
    }
    return true;
}

VECTORISED static void render_tile(const struct work *work, int tile, int piece, void *scratch)
{
    (void)piece, (void)scratch;
    const struct basis_images *images = work->images;
    const void *values = tile_at(images, tile);
    double heights[TILE_PIXELS], fitted[TILE_PIXELS] = {0};
    read_heights(work, tile, heights);
    for (int image = 0; image < images->shape.count; image++)
        for (int i = 0; work->coeffs[image] != 0 && i < TILE_PIXELS; i++)
            fitted[i] += work->coeffs[image] * value_at(images, values, image * TILE_PIXELS + i);
    for (int i = 0; i < TILE_STRIPS; i++) {
        struct strip strip = images->strips[tile * TILE_STRIPS + i];
        for (uint32_t on = strip_bits(work->args->mask, strip); on; on &= on - 1) {
            int pixel = __builtin_ctz(on), at = i * STRIP_PIXELS + pixel;
            work->map[(size_t)strip.row * work->frame.width + strip.column + pixel] =
                (float)(work->weight * heights[at] - fitted[at]);
        }
    }
}

static bool render(const struct workspace *ws, const struct basis_images *images,
                   const struct pass_args *args, double weight, const double *coeffs, float *map,
                   struct error *err)
{
    struct work work = {.images = images,
                        .visit = render_tile,
                        .args = args,
                        .frame = ws->backend->fit.held(ws->lane),
                        .weight = weight,
                        .coeffs = coeffs,
                        .map = map};
    fill_pixels(map, frame_size(&work.frame), NAN);
    return run(ws, &work, 0, err);
}

const struct dense_ops cpu_dense_ops = {build, release, gram, find_residuals, render};
