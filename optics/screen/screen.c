#include "optics/screen/screen.h"

#include "optics/backend/phase_ops.h"
#include "optics/base/random.h"
#include "optics/screen/jumps.h"

#include <stdlib.h>

/* With no wavelength, a step is held against half of each usual laser's. */
static const double usual_fringes_nm[MOST_FRINGE_SIZES] = {632.8 / 2, 532.0 / 2, 1064.0 / 2,
                                                           1550.0 / 2};
#define LEAST_USUAL_FRINGE_NM (532.0 / 2)

/* The extremes of noise alone are 12 times its RMS apart on the largest frame. */
#define SPIKY 20

/* A jump of the residual's whole PV shows as a second difference of at least half that. */
#define TALLEST 0.45

/* Smoothed jumps are looked for once they would leave a residual RMS of this share of one. */
#define WIDESPREAD 0.04

/* A smoothed jump still has second differences of this share of its height. */
#define SMOOTHED_BEND 0.08

static bool corner_is_level(const struct frame *frame)
{
    for (int i = 0; i < 4; i++) {
        struct position at = {i / 2 * (frame->height - 1), i % 2 * (frame->width - 1)};
        if (pixel_at(frame, at) == pixel_along(frame, at, (struct position){0, i % 2 ? -1 : 1}, 1))
            return true;
    }
    return false;
}

static void note_finding(struct screening *screening, enum padding_finding finding)
{
    screening->padded = finding == PADDING_FOUND || finding == PADDING_FOUND_ROUGHLY;
    screening->padded_roughly |= finding == PADDING_FOUND_ROUGHLY;
}

void screen_edges(struct screening *screening)
{
    const struct frame *frame = screening->frame;
    struct edge_samples edge;
    struct probes probes;
    screening->padded = false;
    if (!screening->finds_padding || !corner_is_level(frame))
        return;
    edge_of_frame(frame, &edge);
    probes_read(&probes, frame, &edge,
                (struct bounds){{0, frame->width - 1}, {0, frame->height - 1}});
    note_finding(screening, padding_in_plateaus(frame, &probes, &screening->padding));
}

/* The ends of the pupil's rows nearly always show it, which spares fetching the mask. */
static bool find_relief(const struct workspace *ws, const struct frame *frame, bool *found,
                        struct error *err)
{
    const struct pupil *pupil = fit_pupil(ws);
    struct span rows = pupil->bounds.rows;
    float first = frame_pixel(frame, pupil->first);
    *found = true;
    for (int row = rows.first; row <= rows.last; row++) {
        struct span extent = pupil->mask->extents[row];
        if (extent.first <= extent.last &&
            frame_pixel(frame, (struct position){row, extent.last}) != first)
            return true;
    }
    const struct bitmask *pixels = fit_pixels(ws, err);
    for (int i = 0, count = span_length(rows); pixels && i < count; i++) {
        int row = rows.first + (count / 2 + i) % count; /* from the middle, as the rim is level */
        for (int column = 0; column < frame->width; column++)
            if (bitmask_at(pixels, row, column) &&
                frame_pixel(frame, (struct position){row, column}) != first)
                return true;
    }
    *found = false;
    return pixels != NULL;
}

/* One mark from each of up to MOST_CLIFFS equal runs of them, and always the same ones. */
static void sample_marks(const struct bitmask *marks, struct cliffs *cliffs)
{
    size_t count = bitmask_count(marks), passed = 0;
    double apart = fmax((double)count / MOST_CLIFFS, 1);
    uint64_t seed = 1;
    const uint64_t *word = marks->words;
    for (cliffs->count = 0; cliffs->count < MOST_CLIFFS; cliffs->count++) {
        /* At even steps, every one might fall on the same side of a spike. */
        size_t wanted = (size_t)(apart * (cliffs->count + random_uniform(&seed)));
        if (wanted >= count)
            return;
        while (passed + __builtin_popcountll(*word) <= wanted)
            passed += __builtin_popcountll(*word++);
        uint64_t bits = *word;
        for (size_t i = passed; i < wanted; i++)
            bits &= bits - 1;
        int index = (int)(word - marks->words);
        cliffs->at[cliffs->count] = (struct position){
            index / marks->stride, 64 * (index % marks->stride) + __builtin_ctzll(bits)};
    }
}

static bool find_cliffs(const struct analysis *analysis, double least_nm, struct cliffs *cliffs,
                        struct error *err)
{
    struct bitmask *marks = map_cliffs(analysis->ws, &analysis->part->map, least_nm, err);
    bool ok = marks && keep_pupil(analysis->ws, marks, err);
    if (ok)
        sample_marks(marks, cliffs);
    free(marks);
    return ok;
}

static bool check_wrapped(const struct screening *screening, const struct jump_search *search,
                          struct warnings *warnings, struct error *err)
{
    double scale_nm = fabs(screening->frame->scale_nm);
    struct jumps found;
    if (!jumps_wrap(search, &found))
        return true;
    error_format(
        err, ERR_NOT_HEIGHTS,
        "the map is wrapped phase: it jumps by its whole range of %.4g nm, within columns %d "
        "to %d and rows %d to %d; %s, or if the part really is a sawtooth, add "
        "accept=%s",
        found.size * scale_nm, found.where.columns.first, found.where.columns.last,
        found.where.rows.first, found.where.rows.last,
        screening->breaks ? "that is not one fringe, so check unit, wavelength_nm and wedge"
                          : "add wrapped=true to unwrap it",
        warning_codes[WARN_WRAPPED_PHASE].code);
    if (screening->allows_wrapped)
        warning_add(warnings, WARN_WRAPPED_PHASE, "the map jumps by its whole range of %.4g nm",
                    found.size * scale_nm);
    return screening->allows_wrapped;
}

static void check_steps(const struct screening *screening, const struct jump_search *search,
                        struct warnings *warnings)
{
    struct jumps found;
    if (jumps_of_fringes(search, &found))
        warning_add(
            warnings, WARN_FRINGE_STEP,
            "the heights step by whole fringes of %.4g nm, within columns %d to %d and rows "
            "%d to %d%s",
            found.size * fabs(screening->frame->scale_nm), found.where.columns.first,
            found.where.columns.last + 1, found.where.rows.first, found.where.rows.last + 1,
            isnan(screening->fringe_nm)
                ? "; if that is not this instrument's fringe, give wavelength_nm"
                : "");
}

static bool check_jumps(const struct screening *screening, const struct jump_search *search,
                        bool may_step, struct warnings *warnings, struct error *err)
{
    if (!check_wrapped(screening, search, warnings, err))
        return false;
    if (may_step && !warning_raised(warnings, WARN_WRAPPED_PHASE))
        check_steps(screening, search, warnings);
    return true;
}

/* Whether the finding ends this round of the screening. */
static bool ends_round(struct screening *screening, enum padding_finding finding,
                       struct warnings *warnings)
{
    note_finding(screening, finding);
    if (finding == PADDING_UNSURE)
        warning_add(
            warnings, WARN_CONSTANT_BORDER,
            "an area holds one exact value, which may be padding or heights that were clamped "
            "or rounded, and was taken as heights; give that value as invalid, or invalid=none");
    return finding != PADDING_NONE;
}

static bool finds_marker(struct screening *screening, const struct jump_search *search,
                         struct warnings *warnings)
{
    return screening->finds_padding &&
           ends_round(screening,
                      padding_at_cliffs(search->frame, search->probes, search->cliffs,
                                        &screening->padding),
                      warnings);
}

static bool screen_cliffs(struct screening *screening, const struct analysis *analysis,
                          struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct warnings *warnings = analysis->warnings;
    const struct fit_result *fit = analysis->fit;
    const struct pv_rms *left = &fit->residual;
    double range_nm = part_range_nm(analysis->part, fit),
           fringe_nm = isnan(screening->fringe_nm) ? LEAST_USUAL_FRINGE_NM : screening->fringe_nm;
    /* A smooth fit cannot follow a jump between neighbours, but can take up one across a gap. */
    bool may_jump = left->pv_nm > range_nm / 2 ||
                    (left->pv_nm > fit->surface.pv_nm / 4 && left->pv_nm > SPIKY * left->rms_nm),
         may_step = left->pv_nm > 0.75 * fringe_nm ||
                    (left->pv_nm > fringe_nm / 2 && left->rms_nm >= WIDESPREAD * fringe_nm) ||
                    (fit_pupil(ws)->pieces > 1 && fit->surface.pv_nm > fringe_nm / 4) ||
                    (fit->coverage < 0.98 && left->pv_nm > fringe_nm / 4);
    if (!may_jump && !may_step)
        return true;

    /* Only here does an unwrapped frame come back from the back end. */
    struct frame unwrapped = analysis->part->map.frame;
    struct probes probes = *fit_probes(ws);
    struct screening of_unwrapped = *screening;
    if (screening->breaks && analysis->part->map.where == ON_BACKEND) {
        if (!ws->image->fetch(ws, &unwrapped, err))
            return false;
        probes_read(&probes, &unwrapped, &fit_pupil(ws)->edge, fit_pupil(ws)->bounds);
        of_unwrapped.frame = &unwrapped;
        of_unwrapped.finds_padding = false;
        screening = &of_unwrapped;
    }

    struct cliffs cliffs;
    struct jump_search search = {screening->frame,
                                 fit_pixels(ws, err),
                                 &probes,
                                 &cliffs,
                                 sqrt((double)fit->pixels / M_PI),
                                 .fringe_count =
                                     isnan(screening->fringe_nm) ? MOST_FRINGE_SIZES : 1};
    if (!search.pupil)
        return false;
    for (int i = 0; i < search.fringe_count; i++)
        search.fringes[i] = (isnan(screening->fringe_nm) ? usual_fringes_nm[i] : fringe_nm) /
                            fabs(screening->frame->scale_nm);
    double tallest_nm = fmax(TALLEST * left->pv_nm, PRECISION_PROMISE * range_nm);
    if (!find_cliffs(analysis, tallest_nm, &cliffs, err))
        return false;
    if (finds_marker(screening, &search, warnings))
        return true;
    if (tallest_nm > 0.75 * fringe_nm) { /* a spike may tower over the jumps that matter */
        if (!find_cliffs(analysis, fringe_nm / 2, &cliffs, err))
            return false;
        if (finds_marker(screening, &search, warnings))
            return true;
    }
    if (!check_jumps(screening, &search, may_step, warnings, err))
        return false;
    /* A filter spreads a jump over several pixels, and makes its second differences small. */
    double jump_nm = fmin(fringe_nm, range_nm);
    if (warning_raised(warnings, WARN_WRAPPED_PHASE) ||
        warning_raised(warnings, WARN_FRINGE_STEP) || left->rms_nm < WIDESPREAD * jump_nm)
        return true;
    search.smoothed = true;
    return find_cliffs(analysis, SMOOTHED_BEND * jump_nm, &cliffs, err) &&
           check_jumps(screening, &search, may_step, warnings, err);
}

/* Where fringes narrow past two pixels, the unwrapped slope turns back by a whole fringe a pixel.
 */
static bool screen_folds(const struct screening *screening, const struct analysis *analysis,
                         const struct map *pupil, struct error *err)
{
    struct bitmask *marks = map_cliffs(analysis->ws, pupil, 0.9 * screening->fringe_nm, err);
    bool ok = marks != NULL;
    size_t folds = ok ? bitmask_count(marks) : 0;
    if (folds > 0)
        warning_add(analysis->warnings, WARN_PHASE_BREAKS,
                    "at %zu pixels the slope turns by a whole fringe, as where fringes are "
                    "narrower than two pixels",
                    folds);
    free(marks);
    return ok;
}

static bool screen_breaks(const struct screening *screening, const struct analysis *analysis,
                          struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct phase_survey survey;
    struct map pupil;
    bool may_fold = analysis->fit->residual.pv_nm > screening->fringe_nm / 4;
    if (!screening->breaks || (*screening->breaks == 0 && !screening->has_islands && !may_fold))
        return true;
    if (!map_in_pupil(ws, &analysis->part->map, &pupil, err) ||
        !ws->backend->phase->survey(ws, &pupil.frame,
                                    (float)(screening->fringe_nm / fabs(pupil.frame.scale_nm)),
                                    &survey, err))
        return false;
    if (survey.breaks == 0 && may_fold && !screen_folds(screening, analysis, &pupil, err))
        return false;
    map_free(ws, &pupil);
    if ((*screening->breaks = survey.breaks) > 0)
        warning_add(analysis->warnings, WARN_PHASE_BREAKS,
                    "after unwrapping, %u pairs of neighbours are over half a fringe apart",
                    survey.breaks);
    return true;
}

bool screen_fitted(struct screening *screening, const struct analysis *analysis, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct warnings *warnings = analysis->warnings;
    const struct frame *frame = screening->frame;
    const struct probes *probes = fit_probes(ws);
    enum padding_finding finding = screening->finds_padding
                                       ? padding_in_plateaus(frame, probes, &screening->padding)
                                       : PADDING_NONE;
    if (screening->padded_roughly)
        warning_add(warnings, WARN_CONSTANT_BORDER,
                    "level areas of the part have the same value as its padding, so it is not "
                    "clear where the part ends");
    if (ends_round(screening, finding, warnings))
        return true;
    if (!screen_breaks(screening, analysis, err))
        return false;
    if (warning_raised(warnings, WARN_PHASE_BREAKS))
        return true;
    bool has_relief = true;
    if (frame_has_samples(frame) && !find_relief(ws, frame, &has_relief, err))
        return false;
    if (has_relief)
        return screen_cliffs(screening, analysis, err);
    screen_doubt_relief(warnings);
    return true;
}

void screen_doubt_relief(struct warnings *warnings)
{
    warning_add(warnings, WARN_NO_RELIEF,
                "every height is the same, as when they are saved with too few digits");
}
