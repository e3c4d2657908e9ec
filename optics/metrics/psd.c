#include "optics/metrics/psd.h"

#include "optics/backend/waves.h"
#include "optics/steps/pupil_cache.h"
#include "optics/steps/taper.h"

#include <stdlib.h>

/* Filled pixels are smoother than real ones, and past this share the shortest periods show it. */
#define NOTICEABLY_FILLED 0.02

/* Past this one, a band may read 5% low. */
#define DOUBTFULLY_FILLED 0.1

/* Piston, tilt, power, astigmatism, coma and spherical are figure, whatever the band. */
enum { ALWAYS_FIGURE = 9 };

/* A band that spans fewer steps of frequency gets finer ones, from a transform up to this long. */
enum { FEW_STEPS = 16, LONGEST_PADDED = 4096 };

/* What a band needs of a transform. Bands that need the same share one. */
struct band_setup {
    uint64_t figure; /* a set of Fringe terms */
    bool padded;
};

/* From two pixels, to the shorter side of the part. */
static bool find_usable(const struct analysis *analysis, struct band *usable, struct error *err)
{
    double pitch[2], shorter, longer;
    grid_pitch_mm(analysis->grid, pitch);
    analysis_sides(analysis, &shorter, &longer);
    *usable = (struct band){2 * fmax(pitch[0], pitch[1]), shorter * pitch[0], 0};
    return usable->longest_mm >= 2 * usable->shortest_mm ||
           error_set(err, ERR_TOO_FEW_PIXELS, "a PSD needs a part that is 4 pixels across or more");
}

static bool fill_and_transform(const struct analysis *analysis, const struct pupil_cache *cached,
                               const struct patch *image, const struct taper *taper,
                               struct spectrum *spectrum, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    double pitch[2];
    grid_pitch_mm(analysis->grid, pitch);
    return pupil_cache_fill(ws, cached, image, err) &&
           ws->image->transform(ws, image, taper, pitch, spectrum, err);
}

bool psd_spectrum(const struct analysis *analysis, const struct patch *surface,
                  struct spectrum *spectrum, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct pupil_cache *cached = NULL;
    if (!find_usable(analysis, &(struct band){0}, err) ||
        !(cached = pupil_cache_get(analysis, (struct extent){0}, err)))
        return false;
    struct taper taper = cached->taper;
    bool ok = taper_choose_shape(ws, cached->solid, &taper, err) &&
              (taper.shape != TAPER_OUTLINE ||
               (image_alloc(ws, taper.box.width, taper.box.height, &taper.depths, err) &&
                ws->image->measure_depths(ws, cached->solid, &taper, err))) &&
              fill_and_transform(analysis, cached, surface, &taper, spectrum, err);
    image_free(ws, &taper.depths);
    cache_release(cached);
    return ok;
}

/* In cycles per millimetre. */
static double width_of(struct band band)
{
    return 1 / band.shortest_mm - 1 / band.longest_mm;
}

static bool check_band(struct band band, struct band usable, struct error *err)
{
    bool resolved = within_range(band.shortest_mm, usable.shortest_mm, INFINITY);
    return (resolved && within_range(band.longest_mm, 0, usable.longest_mm)) ||
           error_set(err, ERR_BAD_OPTION,
                     "the band %g-%g mm has periods %s; here bands_mm can lie within %.4g-%.4g",
                     band.shortest_mm, band.longest_mm,
                     resolved ? "longer than the part" : "shorter than two pixels",
                     usable.shortest_mm, usable.longest_mm);
}

/* A narrower band catches frequencies by chance, or none at all. */
static bool check_width(const struct analysis *analysis, struct window box, struct band band,
                        struct error *err)
{
    double pitch[2];
    grid_pitch_mm(analysis->grid, pitch);
    double step =
        1 / fmin(fft_fast_length(box.width) * pitch[0], fft_fast_length(box.height) * pitch[1]);
    return within_range(width_of(band), step, INFINITY) ||
           error_set(err, ERR_BAD_OPTION,
                     "the band %g-%g mm is narrower than a part of this size resolves; widen it to "
                     "%.4g-%g",
                     band.shortest_mm, band.longest_mm, 0.999 / (1 / band.longest_mm + step),
                     band.longest_mm);
}

/*
 * A term of order n can follow n / 2 waves across the part's shorter side, and (n - m) / 4 from a
 * ring's hole to its rim. It is figure only if those are longer than the band's longest period:
 * otherwise its fit would take off what the band is to measure.
 */
static struct band_setup setup_for(const struct analysis *analysis, const struct form_metrics *form,
                                   const struct taper *taper, struct band band)
{
    double across, longer, period = band.longest_mm / analysis->grid->pixel_mm;
    analysis_sides(analysis, &across, &longer);
    double outward =
        taper->inner_radius > 0 ? taper->circle.radius - taper->inner_radius : INFINITY;
    struct band_setup setup = {.padded =
                                   width_of(band) * across * analysis->grid->pixel_mm < FEW_STEPS};
    for (int i = 0; i < FRINGE_TERMS; i++) {
        int n = form->plan->list.terms[i].n, m = abs(form->plan->list.terms[i].m);
        if (i < ALWAYS_FIGURE || (n * period < 2 * across && (n - m) * period < 4 * outward))
            setup.figure |= (uint64_t)1 << i;
    }
    return setup;
}

static int margin_for(int side, bool padded)
{
    return padded ? max_int(min_int(side, LONGEST_PADDED - side), 0) : 0;
}

static bool sum_band(const struct workspace *ws, const struct spectrum *spectrum, struct band *band,
                     struct error *err)
{
    struct ring ring;
    if (!ws->image->sum_rings(ws, spectrum, (double[]){1 / band->longest_mm, 1 / band->shortest_mm},
                              1, &ring, err))
        return false;
    band->rms_nm = sqrt(ring.sum * spectrum->step[0] * spectrum->step[1]);
    return true;
}

static bool sum_bands(const struct analysis *analysis, const struct form_metrics *form,
                      const struct pupil_cache *cached, struct metric_values *values,
                      struct error *err)
{
    struct band_setup setups[MOST_PSD_BANDS];
    struct patch image = {0};
    bool summed[MOST_PSD_BANDS] = {false},
         ok = image_alloc_like(analysis->ws, &analysis->part->map, &image, err);
    for (int i = 0; i < values->band_count; i++)
        setups[i] = setup_for(analysis, form, &cached->taper, values->bands[i]);
    for (int i = 0; ok && i < values->band_count; i++) {
        if (summed[i])
            continue;
        struct window box = cached->taper.box;
        struct taper flat = {TAPER_NONE, box,
                             .margin = {margin_for(box.width, setups[i].padded),
                                        margin_for(box.height, setups[i].padded)}};
        struct spectrum spectrum = {0};
        ok = form_draw_less(form, setups[i].figure, &image, err) &&
             fill_and_transform(analysis, cached, &image, &flat, &spectrum, err);
        for (int j = i; ok && j < values->band_count; j++)
            if (setups[j].figure == setups[i].figure && setups[j].padded == setups[i].padded)
                ok = summed[j] = sum_band(analysis->ws, &spectrum, &values->bands[j], err);
        image_free(analysis->ws, &spectrum.power);
    }
    image_free(analysis->ws, &image);
    return ok;
}

static void check_holes(const struct analysis *analysis, const struct pupil_cache *cached)
{
    double filled =
        (double)cached->hole_pixels / (double)(cached->hole_pixels + analysis->fit->pixels);
    if (filled > DOUBTFULLY_FILLED)
        warning_add_on(analysis->warnings, WARN_PART_LEFT_OUT, ON_BANDS,
                       "%.1f%% of the part was interpolated for the bands, which may read low",
                       100 * filled);
    else if (filled > NOTICEABLY_FILLED)
        warning_add(analysis->warnings, WARN_HOLES_FILLED,
                    "%.1f%% of the part was interpolated for the bands", 100 * filled);
}

bool psd_bands(const struct analysis *analysis, const struct form_metrics *form,
               const struct numbers *bands_mm, struct metric_values *values, struct error *err)
{
    struct band usable;
    struct pupil_cache *cached = NULL;
    if (!find_usable(analysis, &usable, err) ||
        !(cached = pupil_cache_get(analysis, (struct extent){0}, err)))
        return false;
    struct taper taper = cached->taper;
    bool ok = taper_choose_shape(analysis->ws, cached->solid, &taper, err);
    values->taper = taper.shape;
    values->bands[0] = usable;
    values->band_count = max_int(bands_mm->count / 2, 1);
    for (int i = 0; ok && i < bands_mm->count; i += 2) {
        struct band band = {bands_mm->values[i], bands_mm->values[i + 1], 0};
        ok = check_band(band, usable, err) && check_width(analysis, cached->taper.box, band, err);
        values->bands[i / 2] = band;
    }
    ok = ok && sum_bands(analysis, form, cached, values, err);
    if (ok)
        check_holes(analysis, cached);
    cache_release(cached);
    return ok;
}
