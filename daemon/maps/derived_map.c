#include "daemon/maps/derived_map.h"

#include "proto/formats/derived.h"
#include "proto/formats/scale.h"

/* Resampling takes up to a tenth from a ripple of this period. */
#define FINEST_KEPT_PX 10

bool derived_map_open(struct result *result, struct error *err)
{
    const struct header *header = &result->input.header;
    const struct map_history *maps = &header->derivation.history;
    const struct input_options *given = &result->options.input;
    if (!derived_warnings(header, &result->warnings, err))
        return false;
    if (maps->thresholded && result->options.recipe.threshold_nm.count > 0) {
        result->options.recipe.threshold_nm.count = 0;
        warning_add(&result->warnings, WARN_OPTION_IGNORED,
                    "threshold_nm is not applied again, as the maps had one");
    }
    if (warning_raised(&result->warnings, WARN_GRADIENT_UNSEEN) &&
        !(result->options.recipe.fit.plan.remove >> ABERRATION_TILT & 1))
        warning_add_on(&result->warnings, WARN_GRADIENT_UNSEEN, ON_HEIGHTS,
                       "the surface still has that tilt");
    if (result->options.recipe.wrapped) {
        result->options.recipe.wrapped = false;
        warning_add(&result->warnings, WARN_OPTION_IGNORED,
                    "wrapped is for the maps, and not for their %s", header->derivation.kind);
    }
    /* Not refused, since a stored average may not record that its maps had them. */
    if ((given->axes == AXES_MIRRORED && !maps->mirrored) ||
        (given->axes == AXES_SWAPPED && !maps->swapped) ||
        (given->layout == LAYOUT_COLUMNS && !maps->by_columns))
        warning_add(&result->warnings, WARN_OPTION_IGNORED,
                    "axes and layout are for the maps, and not for their %s",
                    header->derivation.kind);
    const char *unheeded =
        given->invert && !maps->inverted                        ? "invert"
        : given->origin == ORIGIN_BOTTOM && !maps->bottom_first ? "origin"
        : !isnan(given->wedge + header->wedge) && !settings_agree(given->wedge, header->wedge)
            ? "wedge"
            : NULL;
    return !unheeded ||
           error_set(err, ERR_BAD_OPTION,
                     "%s applies to the maps, and not to their %s; reanalyze them with it",
                     unheeded, header->derivation.kind);
}

/* An error that grows over a stitch reaches a residual that keeps power or astigmatism, and a
 * window that is wider than a map. */
static void widen_stitch_doubts(struct result *result, const struct fit_result *fit)
{
    enum { TERMS_TO_ASTIGMATISM = 6 };
    static const enum warning_code growing[] = {WARN_REFERENCE_UNKNOWN, WARN_POWER_DRIFTS};
    unsigned also = (fit->terms - fit->modes < TERMS_TO_ASTIGMATISM ? ON_RESIDUAL : 0) |
                    (result->options.metrics.window_mm > result->input.header.derivation.aperture_mm
                         ? ON_SUBAPERTURE
                         : 0);
    for (size_t i = 0; i < COUNT_OF(growing); i++)
        if (warning_raised(&result->warnings, growing[i]))
            result->warnings.bears_on[growing[i]] |= also;
}

/* The shortest period that a figure keeps, or 0. A box or a median lets shorter ones by. */
static double shortest_period_mm(const struct result *result, const struct limit *limit)
{
    const struct recipe *recipe = &result->options.recipe;
    const struct metric_spec *metrics = &result->options.metrics;
    double filtered_mm = recipe->lowpass.mm + recipe->lowpass.px * result->part.map.grid.pixel_mm;
    return fmax(recipe->filter == FILTER_GAUSSIAN ? filtered_mm : 0,
                limit->named->group & ON_BANDS   ? metrics->bands_mm.values[2 * limit->position]
                : limit->named->group & ON_SLOPE ? metrics->slope_lowpass_mm
                                                 : 0);
}

/* The most of the mismatch that can lie at this period and longer ones. The blur is a mean of two
 * pixels, and then a binomial of five. */
static double mismatch_from(const struct derivation *stitch, double period_px)
{
    if (period_px < FINEST_KEPT_PX || stitch->blurred_mismatch_nm == 0)
        return stitch->mismatch_nm;
    double kept = cos(M_PI / period_px) * pow(cos(2 * M_PI / period_px), 4);
    return fmin(stitch->mismatch_nm, stitch->blurred_mismatch_nm / kept);
}

/* The most that a figure of fine detail could have been before the blend took its share of the
 * mismatch. */
static double before_blend(const struct result *result, const struct limit *limit)
{
    double value = limit_value(limit, &result->found),
           pixel_mm = input_grid(&result->input).pixel_mm,
           period_px = shortest_period_mm(result, limit) / pixel_mm,
           lost_nm = mismatch_from(&result->input.header.derivation, period_px) / M_SQRT2;
    if (limit->named->group & ON_SLOPE) {
        /* A stencil sees no ripple steeper than a radian a pixel. */
        double lost_urad = lost_nm / pixel_mm * (period_px > 2 * M_PI ? 2 * M_PI / period_px : 1);
        return limit->named->offset == offsetof(struct measured, metrics.slope.max_urad)
                   ? value + M_SQRT2 * lost_urad
                   : hypot(value, lost_urad);
    }
    return limit->named->group & (ON_BANDS | ON_SUBAPERTURE)
               ? hypot(value, lost_nm)
               : value * hypot(1, lost_nm / result->found.fit.residual.rms_nm);
}

/* No overlap tells noise, which should average away, from a ripple that is too fine to line up. */
static void doubt_blend(struct result *result, const struct limit *limit)
{
    const struct numbers *bands = &result->options.metrics.bands_mm;
    unsigned group = limit->named->group & (ON_RESIDUAL | ON_SLOPE | ON_SUBAPERTURE | ON_BANDS);
    double mismatch_nm = result->input.header.derivation.mismatch_nm,
           finest_mm = FINEST_KEPT_PX * input_grid(&result->input).pixel_mm;
    if (!group || limit->above || 2 * limit->position >= (group == ON_BANDS ? bands->count : 1) ||
        !(limit_value(limit, &result->found) <= limit->bound))
        return;
    /* A value that is clear of its guard band must have been so before the blend too. */
    double guarded = limit->bound - limit->uncertainty,
           most = limit_value(limit, &result->found) < guarded ? guarded : limit->bound;
    if (group == ON_BANDS && bands->values[2 * limit->position] < finest_mm)
        warning_add_on(&result->warnings, WARN_DETAIL_SMEARED, group,
                       "a stitch damps periods of under %.3g mm", finest_mm);
    else if (before_blend(result, limit) > most)
        warning_add_on(&result->warnings, WARN_DETAIL_SMEARED, group,
                       "the overlaps differ by %.3g nm RMS, and if that is ripple and not noise, "
                       "the part may miss a limit",
                       mismatch_nm);
}

void derived_map_doubt(struct result *result)
{
    const struct limits *limits = &result->options.limits;
    if (result->report.parts > 1) /* the maps' pieces have now been told apart */
        warning_drop(&result->warnings, WARN_SEVERAL_PARTS);
    if (result->input.header.derivation.aperture_mm == 0)
        return;
    widen_stitch_doubts(result, &result->found.fit);
    for (int i = 0; i < limits->count; i++)
        doubt_blend(result, &limits->items[i]);
}
