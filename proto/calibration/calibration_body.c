#include "proto/calibration/calibration.h"
#include "proto/options/timestamp.h"
#include "proto/options/warnings.h"

#include <stdlib.h>

/* Past this chi-squared for each degree of freedom, the assumed noise is not the whole story. */
#define MOST_CHI2 4.0

/* Up to this m, what a flat has is figure, and too much to go without. */
enum { FIGURE_M = 10 };

/*
 * A flat's own detail shows in two maps or more. One that has this much more has a flaw of its own.
 */
#define LONE_DETAIL 2.0

static const char *const noise_sources[] = {"noise_nm", "averages", "closure"};

static int term_count(const struct calibration_result *result)
{
    return terms_to_order(result->solve.solution.set.order);
}

static json_t *term_json(int index)
{
    struct term term = bases[BASIS_ANSI].term(index);
    return json_pack("[ii]", term.n, term.m);
}

static json_t *figures_json(const double *values, int first, int end)
{
    json_t *list = json_array();
    for (int i = first; i < end; i++)
        list = json_append(list, json_finite(values[i]));
    return list;
}

static bool is_blind(double gain)
{
    return isnan(gain);
}

static bool is_weak(double gain)
{
    return gain > WEAK_GAIN;
}

static double worst_gain(const struct calibration_result *result)
{
    double worst = 0;
    for (int flat = 0; flat < result->solve.solution.set.flats; flat++)
        for (int i = FIRST_FIGURE_TERM; i < term_count(result); i++)
            worst = fmax(worst, result->solve.solution.gains[flat][i]);
    return worst;
}

/* The terms whose gain passes the test in any flat. `orders` gets their |m|, as text. */
static json_t *terms_where(const struct calibration_result *result, bool (*test)(double gain),
                           char *orders, size_t size)
{
    const struct solution *solution = &result->solve.solution;
    json_t *list = json_array();
    bool found[ZERNIKE_MAX_ORDER + 1] = {0};
    for (int i = FIRST_FIGURE_TERM; i < term_count(result); i++) {
        bool any = false;
        for (int flat = 0; flat < solution->set.flats; flat++)
            any = any || test(solution->gains[flat][i]);
        found[abs(bases[BASIS_ANSI].term(i).m)] |= any;
        list = any ? json_append(list, term_json(i)) : list;
    }
    size_t used = 0;
    for (int m = 0; m <= ZERNIKE_MAX_ORDER; m++)
        used += found[m] ? snprintf(orders + used, size - used, "%s%d", used ? ", " : "", m) : 0;
    return list;
}

static json_t *blind_spots_json(struct calibration_result *result)
{
    char blind[4 * (ZERNIKE_MAX_ORDER + 1)] = "", weak[sizeof blind] = "";
    json_t *lists =
        json_pack("{so so}", "unobservable", terms_where(result, is_blind, blind, sizeof blind),
                  "weak", terms_where(result, is_weak, weak, sizeof weak));
    if (*blind)
        warning_add(
            &result->warnings, WARN_UNOBSERVABLE,
            "the set cannot see some terms with m = %s, and the maps, PV and RMS leave them "
            "out; flatctl absolute plan says what to measure",
            blind);
    if (*weak)
        warning_add(&result->warnings, WARN_WEAK_TERMS,
                    "noise and errors of angle grow more than %g times in some terms with m = %s; "
                    "measure at another angle too",
                    WEAK_GAIN, weak);
    if (worst_gain(result) > DOUBTFUL_GAIN)
        warning_add(&result->warnings, WARN_BARELY_OBSERVABLE,
                    "the worst term has a gain of %.0f, and may be mostly error",
                    worst_gain(result));
    if (result->solve.blind_detail)
        warning_add(&result->warnings,
                    result->solve.blind_detail <= FIGURE_M ? WARN_UNOBSERVABLE
                                                           : WARN_DETAIL_UNOBSERVABLE,
                    "the maps lack part of their detail with m = %d, which these angles cannot see",
                    result->solve.blind_detail);
    return lists;
}

static json_t *causes_json(struct calibration_result *result)
{
    json_t *list = json_array();
    for (int i = 0; i < result->solve.diagnosis.count; i++) {
        const struct cause *cause = &result->solve.diagnosis.causes[i];
        char where[64] = "";
        json_t *which = json_array();
        if (cause->first >= 0) {
            snprintf(where, sizeof where,
                     cause->second < 0 ? "in measurement %d, " : "of measurements %d and %d, ",
                     cause->first + 1, cause->second + 1);
            which = json_append(which, json_integer(cause->first + 1));
        }
        if (cause->second >= 0)
            which = json_append(which, json_integer(cause->second + 1));
        const struct mistake_info *info = &mistakes[cause->mistake];
        list = json_append(list, json_pack("{ss so ss+ so}", "code", info->code, "measurements",
                                           which, "message", where, info->advice, "closure_rms_nm",
                                           json_finite(cause->closure_nm)));
        if (i == 0)
            warning_add(&result->warnings, WARN_LIKELY_CAUSE,
                        "the set would close to %.3g nm if %s%s", cause->closure_nm, where,
                        info->advice);
    }
    return list;
}

static double noise_of(const struct calibration_result *result)
{
    const struct solution *solution = &result->solve.solution;
    double variance = 0;
    for (int i = 0; i < solution->set.maps; i++)
        variance += solution->map_noise[i] * solution->map_noise[i] / solution->set.maps;
    return result->noise_source == NOISE_CLOSURE ? solution->closure_noise : sqrt(variance);
}

/* The terms can close while a spike or an unwrapping error passes into the flats' pixels. */
static void judge_detail(struct calibration_result *result, double limit_nm)
{
    const double *pv_nm = result->solve.detail_pv_nm;
    int maps = result->solve.solution.set.maps, roughest = 0;
    double others_nm = 0, noise_nm = noise_of(result) * sqrt((double)result->solve.pixels);
    for (int i = 0; i < maps; i++)
        roughest = pv_nm[i] > pv_nm[roughest] ? i : roughest;
    for (int i = 0; i < maps; i++)
        others_nm = i == roughest ? others_nm : fmax(others_nm, pv_nm[i]);
    if (pv_nm[roughest] > LONE_DETAIL * others_nm + limit_nm)
        warning_add(&result->warnings, WARN_DETAIL_DISAGREES,
                    "beyond its terms, measurement %d has a PV of %.3g nm, and no other over %.3g; "
                    "look at its residual map, then mask the spot or measure again",
                    roughest + 1, pv_nm[roughest], others_nm);
    else if (result->noise_source != NOISE_CLOSURE &&
             result->solve.pixel_closure_nm > fmax(limit_nm, sqrt(MOST_CHI2) * noise_nm))
        warning_add(&result->warnings, WARN_DETAIL_DISAGREES,
                    "the flats leave %.3g nm RMS of the maps' pixels, whose noise is %.3g; look at "
                    "their residual maps",
                    result->solve.pixel_closure_nm, noise_nm);
}

/* clang-format off */
static json_t *closure_json(struct calibration_result *result, double limit_nm)
{
    const struct solution *solution = &result->solve.solution;
    struct warnings *warnings = &result->warnings;
    double chi2 = result->noise_source == NOISE_CLOSURE ? NAN : pow(solution->closure_noise / noise_of(result), 2);
    bool unchecked = solution->redundancy == 0, failed = solution->closure_nm > limit_nm;
    if (unchecked)
        warning_add(warnings, WARN_CLOSURE_UNCHECKED,
                    "any maps would fit this set, so a mistake in it cannot show; measure one more set-up");
    if (failed)
        warning_add(warnings, WARN_CLOSURE_FAILED,
                    "do not trust these flats: they leave %.3g nm RMS of the maps' terms, and the limit is %g%s",
                    solution->closure_nm, limit_nm,
                    result->solve.diagnosis.count ? "" : "; check the angles, the centring of the turned flat, the "
                    "centre of the circle, and drift between the measurements");
    if (chi2 > MOST_CHI2 && solution->closure_nm > 1e-4)
        warning_add(warnings, WARN_NOISE_UNDERSTATED,
                    "closure is %.3g times what the noise explains, so the true errors are likely that much "
                    "above uncertainty_nm", sqrt(chi2));
    if (!isnan(result->solve.pixel_closure_nm))
        judge_detail(result, limit_nm);
    return json_pack("{so so ss si so so so}",
        "rms_nm", json_finite(solution->closure_nm),
        "limit_nm", json_finite(limit_nm),
        "verdict", unchecked ? "unchecked" : failed ? "fail" : "pass",
        "degrees_of_freedom", solution->redundancy,
        "chi2_per_dof", json_finite(chi2),
        "pixel_rms_nm", json_finite(result->solve.pixel_closure_nm),
        "likely_causes", causes_json(result));
}

static json_t *flats_json(const struct flat_names *flat_names, const struct calibration_result *result)
{
    const struct solution *solution = &result->solve.solution;
    int end = term_count(result);
    json_t *flats = json_object(), *terms = json_array();
    for (int i = FIRST_FIGURE_TERM; i < end; i++)
        terms = json_append(terms, term_json(i));
    for (int flat = 0; flat < flat_names->count; flat++)
        flats = json_merge(flats, json_pack("{s{so so sO so so sf}}", flat_names->names[flat],
            "pv_nm", json_finite(result->solve.figures[flat].pv_nm),
            "rms_nm", json_finite(result->solve.figures[flat].rms_nm),
            "terms", terms,
            "coefficients_nm", figures_json(solution->flats[flat], FIRST_FIGURE_TERM, end),
            "uncertainty_nm", figures_json(solution->uncertainties[flat], FIRST_FIGURE_TERM, end),
            "detail_shift_px", detail_shift(&solution->set, &result->solve.circle, flat)));
    json_decref(terms);
    return flats;
}

static json_t *measurement_json(const struct calibration_result *result, int i, bool refined)
{
    const struct solution *solution = &result->solve.solution;
    const struct pose *pose = &solution->set.setups[i].pose;
    const struct circle *circle = &result->solve.circle;
    json_t *found = refined ? json_pack("{so s[oo]}",
        "angle_deg", json_finite(pose->angle_deg),
        "decentre_px", json_finite(pose->shift[0] * circle->radius),
                       json_finite(0 - pose->shift[1] * circle->radius / circle->aspect)) : json_null();
    return json_pack("{so sI so sO}",
        "closure_rms_nm", json_finite(sqrt(coeffs_power(solution->closures[i], solution->set.order))),
        "filled_pixels", (json_int_t)result->solve.holes[i],
        "refined", found,
        "options", json_array_get(result->inputs, i));
}

static json_t *diameter_json(const struct flat_names *flat_names, const struct calibration_result *result)
{
    if (!result->solve.diameters)
        return json_null();
    const struct circle *circle = &result->solve.circle;
    struct window window = window_around(circle, DETAIL_MARGIN);
    int end = window.height - DETAIL_MARGIN;
    json_t *flats = json_object(), *y = json_array();
    for (int row = DETAIL_MARGIN; row < end; row++)
        y = json_append(y, json_finite((circle->cy - window.top - row) * circle->aspect / circle->radius));
    for (int flat = 0; flat < flat_names->count; flat++)
        flats = json_merge(flats, json_pack("{so}", flat_names->names[flat],
            figures_json(result->solve.diameters + (size_t)flat * window.height, DETAIL_MARGIN, end)));
    return json_pack("{si so so}", "first_row", window.top + DETAIL_MARGIN, "y", y, "heights_nm", flats);
}

static json_t *geometry_json(const struct calibration_result *result)
{
    const struct grid *grid = &result->first.grid;
    return json_pack("{s{si si s[ii] sb so so} s{so so so sI}}",
        "grid",
            "width", grid->window.width,
            "height", grid->window.height,
            "offset_px", grid->window.left, grid->window.top,
            "located", grid->located,
            "pixel_mm", json_finite(grid->pixel_mm),
            "pixel_aspect", json_finite(grid->aspect),
        "aperture",
            "cx", json_finite(result->solve.circle.cx),
            "cy", json_finite(result->solve.circle.cy),
            "radius", json_finite(result->solve.circle.radius),
            "pixels", (json_int_t)result->solve.pixels);
}

char *calibration_body(const struct calibration_request *request, struct calibration_result *result)
{
    char time[TIMESTAMP_SIZE];
    json_t *options = calibration_request_json(request), *files = json_array();
    json_t *measurements = json_array();
    size_t holes = 0;
    for (int i = 0; i < request->set.maps; i++) {
        json_t *asked = json_incref(json_array_get(json_object_get(options, "measurements"), i));
        bool refined = request->options.refine && fmod(request->set.setups[i].pose.angle_deg, 360) != 0;
        measurements = json_append(measurements, json_merge(asked, measurement_json(result, i, refined)));
        holes += result->solve.holes[i];
    }
    json_object_del(options, "measurements");
    if (holes)
        warning_add(&result->warnings, WARN_HOLES_FILLED,
                    "the maps lack %zu of the circle's pixels in all, which were filled from their neighbours", holes);
    for (int i = 0; i < result->files; i++)
        files = json_append(files, json_string(result->checksums[i]));

    json_t *body = json_pack("{ss ss ss ss sO si so so}",
        "name", request->options.name,
        "status", "done",
        "version", FLATD_VERSION,
        "created_at", timestamp_text(result->created_ms, time),
        "method", json_object_get(options, "method"),
        "order", request->set.order,
        "closure", closure_json(result, request->options.closure_limit_nm),
        "flats", flats_json(&request->flat_names, result));
    body = json_merge(json_merge(body, blind_spots_json(result)), geometry_json(result));
    return json_finish(json_merge(body, json_pack("{s{so ss} so so so so so so s{ss so so}}",
        "noise",
            "pixel_nm", json_finite(noise_of(result) * sqrt((double)result->solve.pixels)),
            "source", noise_sources[result->noise_source],
        "profile", diameter_json(&request->flat_names, result),
        "measurements", measurements,
        "treatment", map_history_json(&result->first),
        "options", options,
        "files", files,
        "warnings", warnings_to_json(&result->warnings, 0),
        "timing",
            "backend", result->backend,
            "compute_ms", json_milliseconds(result->compute_ms),
            "iterate_ms", json_milliseconds(result->iterate_ms))));
}

char *unfinished_calibration_body(const char *name, const char *status, int done,
                                  const struct error *failure)
{
    return json_finish(json_merge(json_pack("{ss ss}", "name", name, "status", status),
        failure ? json_pack("{so}", "error", problem_json(failure))
                : json_pack("{s{si si}}", "progress", "iteration", done, "iterations", DETAIL_ITERATIONS)));
}
/* clang-format on */
