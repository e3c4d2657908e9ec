#include "optics/metrics/metrics.h"

#include "optics/metrics/psd.h"
#include "optics/metrics/test_fields.h"
#include "optics/metrics/texture.h"

#include "optics/metrics/diffraction.h"
#include <stdlib.h>

/* What several metrics need is made once, by the first of them. */
struct measuring {
    const struct analysis *analysis;
    const struct metric_spec *spec;
    struct metric_values *values;
    struct form_metrics form;
    struct patch surface;
    bool counted;
    struct log_histogram histogram;
    double fitted_pv_nm, residual_rms_nm; /* of the 36 terms behind PVr */
};

static bool need_form(struct measuring *job, struct error *err)
{
    return job->form.plan || form_open(&job->form, job->analysis, err);
}

static bool need_surface(struct measuring *job, struct error *err)
{
    return job->surface.pixels ||
           part_draw(job->analysis->ws, job->analysis->part, FIT_SURFACE, &job->surface, NULL, err);
}

static bool need_histogram(struct measuring *job, struct error *err)
{
    const struct workspace *ws = job->analysis->ws;
    return job->counted ||
           (job->counted = need_surface(job, err) &&
                           ws->image->log_histogram(ws, &job->surface, &job->histogram, err));
}

static bool measure_pvr(struct measuring *job, struct error *err)
{
    return need_form(job, err) &&
           form_pvr(&job->form, &job->fitted_pv_nm, &job->residual_rms_nm, err);
}

/* The plain sum understates a part that is all ripple, and can pass the PV that it stands for. */
static void bound_pvr(const struct measuring *job)
{
    struct metric_values *values = job->values;
    values->pvr_raw_nm = job->fitted_pv_nm + 3 * job->residual_rms_nm;
    values->pvr_nm =
        fmin(job->analysis->fit->surface.pv_nm, fmax(values->pvr_raw_nm, 6 * job->residual_rms_nm));
}

/* Only the two tails can hold the interval's ends, so only they are sorted. */
static bool measure_pvq(struct measuring *job, struct error *err)
{
    if (!need_histogram(job, err))
        return false;
    const unsigned *counts = job->histogram.counts;
    size_t pixels = job->analysis->fit->pixels, below = 0, above = 0;
    size_t spare = (size_t)((double)pixels * (100 - job->spec->pvq_percent) / 100 + 1e-6);
    struct span middle = {0, LOG_HISTOGRAM_BINS - 1};
    while (below <= spare)
        below += counts[middle.first++];
    while (above <= spare && middle.first <= middle.last)
        above += counts[middle.last--];
    const struct workspace *ws = job->analysis->ws;
    return ws->image->shortest_interval(ws, &job->surface, middle, below + above, spare,
                                        &job->values->pvq_nm, err);
}

static bool measure_sa(struct measuring *job, struct error *err)
{
    if (!need_histogram(job, err))
        return false;
    job->values->sa_nm = job->histogram.magnitudes / (double)job->analysis->fit->pixels;
    return true;
}

static bool measure_power(struct measuring *job, struct error *err)
{
    struct metric_values *values = job->values;
    if (!need_form(job, err) || !form_power(&job->form, &values->power_nm, err))
        return false;
    double radius_mm = job->analysis->fit->circle.radius * job->analysis->grid->pixel_mm;
    values->radius_m = 1e3 * radius_mm * radius_mm / (2 * values->power_nm);
    return true;
}

static bool measure_seidel(struct measuring *job, struct error *err)
{
    return need_form(job, err) &&
           form_seidel(&job->form, job->values, job->analysis->warnings, err);
}

static bool measure_strehl(struct measuring *job, struct error *err)
{
    (void)err;
    struct light light = job->spec->light;
    double path_nm = (light.reflected ? 2 : 1) * job->analysis->fit->deviation_nm,
           phase = 2 * M_PI * path_nm / light.wavelength_nm;
    job->values->strehl = exp(-phase * phase);
    return true;
}

static bool measure_iso(struct measuring *job, struct error *err)
{
    return need_form(job, err) && form_iso(&job->form, job->values, job->analysis->warnings, err);
}

static void check_reach(struct measuring *job, enum metric metric, enum bearing group, double reach)
{
    if (reach < WHOLE_REACH)
        warning_add_on(job->analysis->warnings, WARN_PART_LEFT_OUT, group,
                       "%s leaves out %.3g%% of the part", metric_table[metric].name,
                       100 * (1 - reach));
}

static bool measure_slope(struct measuring *job, struct error *err)
{
    struct magnitudes slopes;
    if (!need_surface(job, err) || !texture_derivative(job->analysis, job->spec, &job->surface,
                                                       DERIVATIVE_SLOPE, NULL, &slopes, err))
        return false;
    job->values->slope.rms_urad = sqrt(slopes.squares / slopes.count);
    job->values->slope.max_urad = slopes.largest;
    job->values->slope.coverage = slopes.count / (double)job->analysis->fit->pixels;
    double reached;
    if (!texture_slope_reach(job->analysis, slopes.count, &reached, err))
        return false;
    check_reach(job, METRIC_SLOPE, ON_SLOPE, reached);
    return true;
}

static bool measure_subaperture(struct measuring *job, struct error *err)
{
    struct subaperture *worst = &job->values->subaperture;
    if (!need_surface(job, err) ||
        !texture_windows(job->analysis, job->spec->window_mm, &job->surface, NULL, worst, err))
        return false;
    check_reach(job, METRIC_SUBAPERTURE, ON_SUBAPERTURE, worst->reach);
    return true;
}

static bool measure_psd(struct measuring *job, struct error *err)
{
    image_free(job->analysis->ws, &job->surface); /* to leave room for the transforms */
    job->surface.pixels = NULL;
    return need_form(job, err) &&
           psd_bands(job->analysis, &job->form, &job->spec->bands_mm, job->values, err);
}

/* A window deviates the beam by its tilt in one pass, which is half of the cavity's optical path.
 */
static bool measure_parallelism(struct measuring *job, struct error *err)
{
    const struct analysis *analysis = job->analysis;
    const struct meaning *meaning = &analysis->part->map.meaning;
    double tilt_nm[2];
    if (!need_form(job, err) || !form_tilt(&job->form, tilt_nm, err))
        return false;
    double radians = 1e-6 * hypot(tilt_nm[0], tilt_nm[1]) /
                     (analysis->fit->circle.radius * analysis->grid->pixel_mm) /
                     (2 * meaning_wedge(meaning));
    job->values->parallelism.deviation_arcsec = radians * 180 * 3600 / M_PI;
    job->values->parallelism.angle_arcsec =
        job->values->parallelism.deviation_arcsec / (job->spec->index - 1);
    job->values->parallelism.azimuth_deg = atan2(tilt_nm[1], tilt_nm[0]) * 180 / M_PI;
    if (!job->spec->has_cavity)
        warning_add(analysis->warnings, WARN_NO_CAVITY,
                    "no empty cavity was subtracted, so the tilt holds the bench's alignment");
    if (isnan(meaning->wedge))
        warning_add_on(analysis->warnings, WARN_WEDGE_ASSUMED, ON_TILT,
                       "the wavefront was taken to be of one pass through the window");
    return true;
}

static bool measure_psf(struct measuring *job, struct error *err)
{
    return diffraction_values(job->analysis, job->spec->light, &job->values->psf, err);
}

const struct metric_info metric_table[] = {
    [METRIC_PVR] = {"pvr", false, measure_pvr},
    [METRIC_PVQ] = {"pvq", false, measure_pvq},
    [METRIC_SA] = {"sa", false, measure_sa},
    [METRIC_POWER] = {"power", false, measure_power},
    [METRIC_SEIDEL] = {"seidel", false, measure_seidel},
    [METRIC_STREHL] = {"strehl", false, measure_strehl},
    [METRIC_ISO] = {"iso", false, measure_iso},
    [METRIC_SLOPE] = {"slope", true, measure_slope},
    [METRIC_SUBAPERTURE] = {"subaperture", true, measure_subaperture},
    [METRIC_PSD] = {"psd", true, measure_psd},
    [METRIC_PARALLELISM] = {"parallelism", true, measure_parallelism},
    [METRIC_PSF] = {"psf", false, measure_psf},
    [METRIC_ALL] = {"all", false, NULL},
};

bool require_light(struct light light, const char *what, struct error *err)
{
    return !isnan(light.wavelength_nm) ||
           error_set(err, ERR_BAD_OPTION,
                     "%s needs a wavelength, which the frame does not give; add "
                     "use_wavelength_nm for the light in which the part will work",
                     what);
}

static bool check_one(const struct metric_spec *spec, enum metric metric, double pixel_mm,
                      struct error *err)
{
    const struct metric_info *info = &metric_table[metric];
    if (((metric == METRIC_STREHL || metric == METRIC_PSF) &&
         !require_light(spec->light, info->name, err)) ||
        (metric == METRIC_PSF && !require_grid(spec->cloud, info->name, err)))
        return false;
    if (metric == METRIC_PARALLELISM && isnan(spec->index))
        return error_set(err, ERR_BAD_OPTION,
                         "parallelism needs the glass's refractive index; add index");
    return !info->needs_pixel_mm || (require_grid(spec->cloud, info->name, err) &&
                                     require_pixel_mm(pixel_mm, info->name, err));
}

bool metrics_check(const struct metric_spec *spec, double pixel_mm, struct error *err)
{
    for (int metric = 0; metric < METRIC_ALL; metric++)
        if (spec->named >> metric & 1 && !check_one(spec, metric, pixel_mm, err))
            return false;
    const char *fields = "a callout's all Ø";
    return spec->field_mm == 0 ||
           (require_grid(spec->cloud, fields, err) && require_pixel_mm(pixel_mm, fields, err));
}

/*
 * Under `all`, or for a limit, one that the frame cannot give is left out. A wrong option is still
 * an error.
 */
static bool measure_one(struct measuring *job, enum metric metric, struct error *err)
{
    const struct metric_spec *spec = job->spec;
    bool possible = check_one(spec, metric, job->analysis->grid->pixel_mm, err);
    if (possible && metric_table[metric].measure(job, err)) {
        job->values->measured |= 1U << metric;
        return true;
    }
    if ((spec->named & ~spec->only_limited) >> metric & 1 ||
        (possible && err->code != ERR_ILL_CONDITIONED && err->code != ERR_TOO_FEW_PIXELS))
        return false;
    warning_add(job->analysis->warnings, WARN_METRIC_SKIPPED, "%s was left out, %s",
                metric_table[metric].name,
                possible                  ? "as the pixels cannot carry it"
                : metric == METRIC_STREHL ? "for want of use_wavelength_nm"
                : spec->cloud.places      ? "for want of a grid"
                                          : "for want of pixel_mm");
    return true;
}

bool metrics_measure(const struct analysis *analysis, const struct metric_spec *spec,
                     struct metric_values *values, struct error *err)
{
    *values = (struct metric_values){0};
    if (!spec->named)
        return true;
    struct measuring *job = malloc(sizeof *job);
    if (!job)
        return error_no_memory(err);
    *job = (struct measuring){analysis, spec, .values = values};
    struct test_fields fields = {0};
    bool ok = spec->field_mm == 0 || test_fields_lay_out(&fields, analysis, spec->field_mm, err);
    for (int metric = 0; ok && metric < METRIC_ALL; metric++)
        ok = !metric_wanted(spec, metric) || measure_one(job, metric, err);
    ok = ok && form_finish(&job->form, analysis->ws, err);
    if (values->measured >> METRIC_PVR & 1)
        bound_pvr(job);
    cache_release(job->form.warm);
    image_free(analysis->ws, &job->surface);
    free(job);
    ok = ok && (spec->field_mm == 0 || test_fields_measure(&fields, analysis, spec, values, err));
    test_fields_clear(&fields, analysis);
    return ok;
}
