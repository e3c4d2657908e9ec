/*
 * The pupil's complex field is transformed to the PSF, and that to the OTF, from which every figure
 * comes.
 *
 * A large pupil is binned first. That is done to the field and not to the heights, so light that
 * roughness scatters is lost from the core, as it should be. If the PSF turns out too wide for the
 * bins, they are halved.
 */
#include "optics/metrics/diffraction.h"

#include "optics/backend/phase_ops.h"
#include "optics/backend/pixel_passes.h"
#include "optics/steps/pupil_cache.h"

#include <stdlib.h>

/* Across the pupil: the fewest pixels, and the most bins at first and in the end. */
enum { LEAST_PIXELS = 32, FIRST_BINS = 256, MOST_BINS = 2048 };

/* Binning dims the light at this share of the bins, in lambda / D, by 0.3%. */
#define WIDEST_BINNED 0.03

/* Ripple that costs the bins more light than this gets finer ones, up to twice the first. */
#define MOST_LOST 0.015

/* The share of pixels that may be over half a wave from a neighbour. */
#define MOST_STEEP 0.002

enum { RINGS_PER_BIN = 8, LEAST_SHOWN_LAMBDA_D = 16 };

struct diffraction {
    const struct analysis *analysis;
    double turns_per_nm;
    struct patch heights;
    struct window box;
    double pixels;

    struct extent bin;
    double across[2]; /* the bins in a diameter, along x and y */
    struct patch real, imaginary;
    double strehl, kept, radii[2]; /* those that hold 50% and 80% of the light, or NaN */
};

static bool refuse_sampling(const char *cause, struct error *err)
{
    return error_set(err, ERR_UNDETERMINED, "the sampling cannot carry a PSF: %s", cause);
}

static bool check_slopes(const struct diffraction *job, struct error *err)
{
    const struct workspace *ws = job->analysis->ws;
    struct frame heights = patch_frame(&job->heights);
    struct phase_survey survey;
    return ws->backend->phase->survey(ws, &heights, (float)(1 / job->turns_per_nm), &survey, err) &&
           (survey.breaks <= MOST_STEEP * survey.pixels ||
            refuse_sampling(
                "the wavefront changes by over half a wave from one pixel to the next; remove "
                "power, check use_wavelength_nm, or measure with more pixels",
                err));
}

/* Tilt only moves the image, and a dropout is no obstruction. */
static bool draw_heights(struct diffraction *job, struct error *err)
{
    const struct analysis *analysis = job->analysis;
    struct workspace *ws = analysis->ws;
    struct part levelled;
    struct pupil_cache *cached = NULL;
    if (!part_removing(ws, analysis->part, PLANE_TERMS, &levelled, err) ||
        !part_draw(ws, &levelled, FIT_SURFACE, &job->heights, NULL, err) ||
        !(cached = pupil_cache_get(analysis, (struct extent){0}, err)))
        return false;
    job->box = cached->taper.box;
    job->pixels = (double)(analysis->fit->pixels + cached->hole_pixels);
    bool ok = pupil_cache_fill(ws, cached, &job->heights, err);
    cache_release(cached);
    return ok && check_slopes(job, err);
}

static double area_in_bins(const struct diffraction *job)
{
    return job->pixels / (job->bin.width * job->bin.height);
}

/* Leaves the PSF in job->real, over the peak that the pupil would give with no error. */
static bool make_psf(struct diffraction *job, struct error *err)
{
    const struct workspace *ws = job->analysis->ws;
    struct extent size = {(int)lround(PSF_STEPS * job->across[0]),
                          (int)lround(PSF_STEPS * job->across[1])};
    image_free(ws, &job->real);
    image_free(ws, &job->imaginary);
    job->real.pixels = job->imaginary.pixels = NULL;
    if (!image_alloc(ws, size.width, size.height, &job->real, err) ||
        !image_alloc(ws, size.width, size.height, &job->imaginary, err))
        return false;
    ws->image->each_pixel(
        ws, PIXEL_field,
        &(struct pixel_job){job->heights, job->real, job->imaginary,
                            .of.phase = {job->turns_per_nm, .box = job->box, job->bin}});
    if (!ws->image->fourier(ws, &job->real, &job->imaginary, err))
        return false;
    ws->image->each_pixel(ws, PIXEL_intensity,
                          &(struct pixel_job){.out = job->real,
                                              job->imaginary,
                                              .of.linear.scale = pow(area_in_bins(job), -2)});
    return true;
}

/* What makes the PSF's transform the OTF. */
static double otf_scale(const struct diffraction *job)
{
    return area_in_bins(job) / (double)window_size(job->real.window);
}

/* The OTF's sums over rings of frequency, as shares of the cut-off. */
struct rings {
    double *sums, step;
    int count;
};

/* The light within a radius is the OTF weighted by that disc's transform. */
static double light_within(const struct diffraction *job, struct rings rings, double radius)
{
    double sum = M_PI * radius * radius * rings.sums[0];
    for (int i = 1; i < rings.count; i++)
        sum += rings.sums[i] * radius * j1(2 * M_PI * radius * i * rings.step) / (i * rings.step);
    return sum / (job->across[0] * job->across[1]);
}

/* NaN if it lies where the PSF's copies overlap. */
static double radius_holding(const struct diffraction *job, struct rings rings, double share)
{
    double low = 0, high = 0.45 * fmin(job->across[0], job->across[1]);
    if (light_within(job, rings, high) < share)
        return NAN;
    while (high - low > 1e-5 * high)
        *(light_within(job, rings, (low + high) / 2) < share ? &low : &high) = (low + high) / 2;
    return high;
}

/* The real part is symmetric, so half of it serves. Each value is shared between the two nearest
 * rings. */
static void sum_rings(const struct diffraction *job, const struct frame *otf, struct rings rings)
{
    double scale = otf_scale(job);
    int reach = (int)job->across[0] + 1;
    for (int y = 0; y <= (int)job->across[1] + 1; y++)
        for (int x = -reach; x <= reach; x++) {
            double across = x / job->across[0], down = y / job->across[1],
                   at = sqrt(across * across + down * down) / rings.step,
                   value = (y ? 2 : 1) * scale * frame_row(otf, y)[(x + otf->width) % otf->width];
            int ring = (int)at;
            if (ring + 1 < rings.count) {
                rings.sums[ring] += (ring + 1 - at) * value;
                rings.sums[ring + 1] += (at - ring) * value;
            }
        }
}

static bool read_otf(struct diffraction *job, struct error *err)
{
    const struct workspace *ws = job->analysis->ws;
    struct frame otf = patch_frame(&job->real);
    double most = fmax(job->across[0], job->across[1]),
           least = fmin(job->across[0], job->across[1]);
    struct rings rings = {NULL, 1 / (RINGS_PER_BIN * most),
                          (int)(RINGS_PER_BIN * most * (1 + 2 / least)) + 2};
    if (!ws->image->fetch(ws, &otf, err) ||
        !(rings.sums = alloc_zeroed(sizeof(double) * rings.count, err)))
        return false;
    sum_rings(job, &otf, rings);
    job->kept = otf.pixels[0] * otf_scale(job);
    job->strehl = 0;
    for (int i = 0; i < rings.count; i++)
        job->strehl += rings.sums[i] / area_in_bins(job);
    job->radii[0] = radius_holding(job, rings, 0.5);
    job->radii[1] = radius_holding(job, rings, 0.8);
    if (otf.pixels != job->real.pixels)
        ws->host.free(ws->host.context, otf.pixels);
    free(rings.sums);
    return true;
}

static bool bins_serve(const struct diffraction *job, int bins)
{
    return job->bin.width * job->bin.height == 1 ||
           (job->radii[1] < WIDEST_BINNED * fmin(job->across[0], job->across[1]) &&
            (job->kept > 1 - MOST_LOST || bins > FIRST_BINS));
}

/* Leaves the PSF's transform in job->real and job->imaginary. Call diffraction_close afterwards,
 * whatever happens. */
static bool diffraction_open(struct diffraction *job, const struct analysis *analysis,
                             struct light light, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    double columns = 2 * analysis->fit->circle.radius, rows = columns / analysis->grid->aspect;
    *job = (struct diffraction){analysis,
                                .turns_per_nm = (light.reflected ? 2 : 1) / light.wavelength_nm};
    if (!require_grid(ws->backend->cloud, "a PSF", err) || !require_light(light, "a PSF", err) ||
        (fmin(columns, rows) < LEAST_PIXELS - 1 &&
         !refuse_sampling("the part is under 32 pixels across", err)) ||
        !draw_heights(job, err))
        return false;
    for (int bins = FIRST_BINS; bins <= MOST_BINS; bins *= 2) {
        job->bin = (struct extent){(int)ceil(columns / bins), (int)ceil(rows / bins)};
        job->across[0] = columns / job->bin.width;
        job->across[1] = rows / job->bin.height;
        if (!make_psf(job, err) || !ws->image->fourier(ws, &job->real, &job->imaginary, err) ||
            !read_otf(job, err))
            return false;
        if (bins_serve(job, bins) && !isnan(job->radii[1]))
            return true;
        if (job->bin.width * job->bin.height == 1)
            break;
    }
    return refuse_sampling(
        "over a fifth of the light falls too far out; remove power, or check use_wavelength_nm",
        err);
}

static void diffraction_close(const struct diffraction *job)
{
    image_free(job->analysis->ws, &job->heights);
    image_free(job->analysis->ws, &job->real);
    image_free(job->analysis->ws, &job->imaginary);
}

bool diffraction_values(const struct analysis *analysis, struct light light,
                        struct psf_values *values, struct error *err)
{
    struct diffraction job;
    bool ok = diffraction_open(&job, analysis, light, err);
    double urad =
        light.wavelength_nm / (2 * analysis->fit->circle.radius * analysis->grid->pixel_mm);
    *values = (struct psf_values){fmin(fmax(job.strehl, 0), 1), job.radii[0], job.radii[1],
                                  job.radii[0] * urad, job.radii[1] * urad};
    diffraction_close(&job);
    return ok;
}

/* Shows job->real as far as so many pixels from zero. */
static bool draw_middle(const struct diffraction *job, double columns, double rows,
                        struct patch *image, struct error *err)
{
    const struct workspace *ws = job->analysis->ws;
    struct extent size = extent_of(&job->real);
    if (!image_alloc(ws, 2 * min_int((int)ceil(columns), (size.width - 1) / 2) + 1,
                     2 * min_int((int)ceil(rows), (size.height - 1) / 2) + 1, image, err))
        return false;
    ws->image->each_pixel(ws, PIXEL_recentre, &(struct pixel_job){job->real, .out = *image});
    return true;
}

bool diffraction_draw_psf(const struct analysis *analysis, struct light light, struct patch *image,
                          struct error *err)
{
    struct diffraction job;
    bool ok = diffraction_open(&job, analysis, light, err) && make_psf(&job, err);
    double reach = PSF_STEPS * fmax(LEAST_SHOWN_LAMBDA_D, 3 * job.radii[1]);
    ok = ok && draw_middle(&job, reach, reach, image, err);
    diffraction_close(&job);
    return ok;
}

bool diffraction_draw_mtf(const struct analysis *analysis, struct light light, struct patch *image,
                          double pitch[2], struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct diffraction job;
    bool ok = diffraction_open(&job, analysis, light, err);
    if (ok) {
        ws->image->each_pixel(ws, PIXEL_modulus,
                              &(struct pixel_job){.out = job.real,
                                                  job.imaginary,
                                                  .of.linear.scale = otf_scale(&job)});
        ok = draw_middle(&job, job.across[0], job.across[1], image, err);
        pitch[0] = 1 / job.across[0], pitch[1] = 1 / job.across[1];
    }
    diffraction_close(&job);
    return ok;
}

struct curve *diffraction_mtf_curve(const struct analysis *analysis, struct light light,
                                    struct error *err)
{
    struct patch image;
    double pitch[2];
    if (!diffraction_draw_mtf(analysis, light, &image, pitch, err))
        return NULL;
    struct frame mtf = patch_frame(&image);
    int steps = (int)ceil(1 / fmin(pitch[0], pitch[1]));
    struct curve *curve =
        analysis->ws->image->fetch(analysis->ws, &mtf, err)
            ? curve_new(
                  (struct curve){{{"frequency", false}, {"x", false}, {"y", false}}, 3, steps + 1},
                  err)
            : NULL;
    struct image values = image_of(mtf.pixels, extent_of(&image));
    struct place zero = {(mtf.width - 1) / 2.0, (mtf.height - 1) / 2.0};
    for (int i = 0; curve && i <= steps; i++) {
        double frequency = curve->rows[i][0] = (double)i / steps;
        curve->rows[i][1] =
            image_between(values, (struct place){zero.column + frequency / pitch[0], zero.row});
        curve->rows[i][2] =
            image_between(values, (struct place){zero.column, zero.row + frequency / pitch[1]});
    }
    return curve;
}
