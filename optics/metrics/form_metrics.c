#include "optics/metrics/form_metrics.h"

#include <stdlib.h>

/* Positions among the Fringe terms, whose 37th is (12, 0). */
enum { POWER = 3, ASTIGMATISM, COMA = 6, SPHERICAL = 8, ALL_TERMS = FRINGE_TERMS + 1 };

static bool prepare(const struct plan *plan, struct solver *solver, int count, bool radial)
{
    for (int i = 0; i < count; i++)
        if (!radial || plan->list.terms[i].m == 0)
            solver->terms[solver->count++] = i;
    return solver_assess(solver, plan->gram, ALL_TERMS) &&
           (!(solver->condition <= CONDITION_REFUSED) ||
            solver_factor(solver, plan->gram, ALL_TERMS));
}

static void form_plan_destroy(void *entry)
{
    struct form_plan *warm = entry;
    free(warm->plane.factor);
    free(warm->sphere.factor);
    free(warm->fringe.factor);
    free(warm->radial.factor);
    plan_free(warm->plan);
    free(warm);
}

/* The hash is the serial of the fit's own pupil, which settles all the rest. */
static const struct cache_kind form_plan_kind = {NULL, form_plan_destroy};

static void aim_passes(struct passes *passes, const struct plan *plan)
{
    passes->plan = plan;
    passes->args.mask = &plan->pupil.mask->bits; /* the fit's is freed if a metric fits again */
    passes->args.disc = plan->disc;
}

/* The back end sums the heights while the host makes a new plan's matrices. */
static bool finish_plan(struct plan *plan, const struct workspace *ws, struct error *err)
{
    struct passes passes = *fit_passes(ws);
    aim_passes(&passes, plan);
    return passes_start(&passes, NEXT_MASK_MOMENTS, err) && plan_finish(plan, ws, err);
}

static struct form_plan *form_plan_get(const struct analysis *analysis, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    const struct pupil *pupil = fit_pupil(ws);
    struct form_plan *found = cache_find(ws->cache, &form_plan_kind, pupil->serial, NULL);
    if (found)
        return found;
    struct form_plan *warm = alloc_zeroed(sizeof *warm, err);
    if (!warm)
        return NULL;
    struct plan_spec spec = {pupil_spec_of_ring(analysis->fit->circle, 0), BASIS_FRINGE, ALL_TERMS,
                             analysis->part->spec.plan.remove, .open_ended = true};
    struct plan *plan = warm->plan = plan_begin(ws, pupil->mask, &spec, err);
    if (!plan || !finish_plan(plan, ws, err) ||
        (fit_is_cached(ws) && !plan_share_masks(plan, ws, err)) ||
        !((prepare(plan, &warm->plane, POWER, false) &&
           prepare(plan, &warm->sphere, POWER + 1, false) &&
           prepare(plan, &warm->fringe, FRINGE_TERMS, false) &&
           prepare(plan, &warm->radial, ALL_TERMS, true)) ||
          error_no_memory(err))) {
        form_plan_destroy(warm);
        return NULL;
    }
    warm->entry = (struct cache_entry){
        .kind = &form_plan_kind, .hash = pupil->serial, .bytes = sizeof *warm + plan->entry.bytes};
    (fit_is_cached(ws) ? cache_add : cache_pass_over)(ws->cache, warm);
    return warm;
}

bool form_open(struct form_metrics *form, const struct analysis *analysis, struct error *err)
{
    form->passes = *fit_passes(analysis->ws);
    form->frame = analysis->part->map.frame;
    if (!(form->warm = form_plan_get(analysis, err)))
        return false;
    const struct plan *plan = form->plan = form->warm->plan;
    aim_passes(&form->passes, plan);
    form->passes.args.single &=
        precision_allows_single_sums(plan, fmax(form->warm->fringe.gain, form->warm->radial.gain));
    return passes_project(&form->passes, err);
}

static bool solve(const struct form_metrics *form, const struct solver *solver, const char *metric,
                  const double *right_side, double *coeffs, struct error *err)
{
    if (!solver->factor)
        return error_set(
            err, ERR_ILL_CONDITIONED,
            "%s rests on a fit of %d terms, which the %zu pixels that take part cannot "
            "tell apart",
            metric, solver->count, form->plan->pupil.pixels);
    solver_solve(solver, right_side, ALL_TERMS, coeffs);
    return true;
}

static void queue(const struct form_metrics *form, struct pending *pending, const double *coeffs,
                  struct reduction wanted)
{
    expansion_combine(&form->plan->expansion, coeffs, &pending->polynomials[pending->count]);
    pending->outputs[pending->count++] = wanted;
}

/* A back end finds the extremes of values that straddle zero, so piston is set to make them. */
static void queue_pv(struct form_metrics *form, double *coeffs, double *pv_nm)
{
    coeffs[0] = 0;
    for (int i = 1; i < ALL_TERMS; i++)
        coeffs[0] -= coeffs[i] * form->plan->means[i];
    queue(form, &form->of_polynomials, coeffs, (struct reduction){.pv_nm = pv_nm});
}

static double at_unit_peak_nm(const struct form_metrics *form, const double *coeffs, int term)
{
    return coeffs[term] * form->frame.scale_nm *
           zernike_scale(form->plan->list.terms[term], NORMALIZATION_PEAK);
}

bool form_tilt(struct form_metrics *form, double tilt_nm[2], struct error *err)
{
    double coeffs[ALL_TERMS];
    if (!solve(form, &form->warm->plane, "parallelism", form->passes.right_side, coeffs, err))
        return false;
    for (int axis = 0; axis < 2; axis++)
        tilt_nm[axis] = at_unit_peak_nm(form, coeffs, 1 + axis);
    return true;
}

bool form_power(struct form_metrics *form, double *power_nm, struct error *err)
{
    double coeffs[ALL_TERMS];
    if (!solve(form, &form->warm->sphere, "power", form->passes.right_side, coeffs, err))
        return false;
    *power_nm = 2 * at_unit_peak_nm(form, coeffs, POWER);
    return true;
}

/* The removed terms are among the 36, so the surface's fit is the frame's less those. */
static void take_off_removed(const struct form_metrics *form, double *coeffs)
{
    double removed[ALL_TERMS];
    passes_fit(&form->passes, &form->frame, &form->plan->removal, removed);
    for (int i = 0; i < ALL_TERMS; i++)
        coeffs[i] -= removed[i];
}

bool form_pvr(struct form_metrics *form, double *fitted_pv_nm, double *residual_rms_nm,
              struct error *err)
{
    double coeffs[ALL_TERMS];
    if (!solve(form, &form->warm->fringe, "pvr", form->passes.right_side, coeffs, err))
        return false;
    queue(form, &form->of_residuals, coeffs, (struct reduction){NULL, residual_rms_nm});
    take_off_removed(form, coeffs);
    queue_pv(form, coeffs, fitted_pv_nm);
    return true;
}

bool form_seidel(struct form_metrics *form, struct metric_values *values, struct warnings *warnings,
                 struct error *err)
{
    double coeffs[ALL_TERMS], z[SPHERICAL + 1];
    if (!solve(form, &form->warm->fringe, "seidel", form->passes.right_side, coeffs, err))
        return false;
    if (form->warm->fringe.condition > CONDITION_DOUBTFUL)
        warning_add_on(warnings, WARN_ILL_CONDITIONED, ON_SEIDEL,
                       "the 36 Fringe terms behind seidel have a condition of %.0f on these pixels",
                       form->warm->fringe.condition);
    take_off_removed(form, coeffs);
    for (int i = 0; i <= SPHERICAL; i++)
        z[i] = at_unit_peak_nm(form, coeffs, i);
    values->seidel.focus_nm = 2 * z[POWER] - 6 * z[SPHERICAL];
    values->seidel.astigmatism_nm = 2 * hypot(z[ASTIGMATISM], z[ASTIGMATISM + 1]);
    values->seidel.astigmatism_deg = atan2(z[ASTIGMATISM + 1], z[ASTIGMATISM]) * 90 / M_PI;
    values->seidel.coma_nm = 3 * hypot(z[COMA], z[COMA + 1]);
    values->seidel.coma_deg = atan2(z[COMA + 1], z[COMA]) * 180 / M_PI;
    values->seidel.spherical_nm = 6 * z[SPHERICAL];
    return true;
}

/* The part of what the sphere leaves that is the same at every angle. */
static void queue_symmetric(struct form_metrics *form, const double *sphere,
                            struct metric_values *values)
{
    double rest[ALL_TERMS], radial[ALL_TERMS], both[ALL_TERMS];
    for (int i = 0; i < ALL_TERMS; i++) {
        rest[i] = form->passes.right_side[i];
        for (int j = 0; j <= POWER; j++)
            rest[i] -= form->plan->gram[i * ALL_TERMS + j] * sphere[j];
    }
    solver_solve(&form->warm->radial, rest, ALL_TERMS, radial);
    for (int i = 0; i < ALL_TERMS; i++)
        both[i] = sphere[i] + radial[i];
    queue(form, &form->of_residuals, both, (struct reduction){NULL, &values->iso.rmsa_nm});
    queue_pv(form, radial, &values->iso.c_nm);
}

bool form_iso(struct form_metrics *form, struct metric_values *values, struct warnings *warnings,
              struct error *err)
{
    const double *right_side = form->passes.right_side;
    double plane[ALL_TERMS], sphere[ALL_TERMS];
    if (!solve(form, &form->warm->plane, "iso", right_side, plane, err) ||
        !solve(form, &form->warm->sphere, "iso", right_side, sphere, err))
        return false;
    if (form->warm->radial.factor) {
        queue_symmetric(form, sphere, values);
    } else {
        values->iso.c_nm = values->iso.rmsa_nm = NAN;
        warning_add(warnings, WARN_METRIC_SKIPPED,
                    "iso has no C and no RMSa, as the pixels span too few radii");
    }
    double power[ALL_TERMS] = {[POWER] = sphere[POWER]};
    struct pending *residuals = &form->of_residuals;
    queue(form, residuals, plane, (struct reduction){NULL, &values->iso.rmst_nm});
    queue(form, residuals, sphere, (struct reduction){&values->iso.b_nm, &values->iso.rmsi_nm});
    queue_pv(form, power, &values->iso.a_nm);
    return true;
}

/* Of these terms, each that the pixels can tell from those before it. */
static bool choose_terms(const struct plan *plan, uint64_t terms, struct solver *solver)
{
    for (int i = 0; i < FRINGE_TERMS; i++)
        if (terms >> i & 1)
            solver->terms[solver->count++] = i;
    if (!solver_assess(solver, plan->gram, ALL_TERMS))
        return false;
    if (solver->condition <= CONDITION_REFUSED)
        return true;
    int wanted = solver->count;
    solver->count = 1;
    for (int i = 1; i < wanted; i++) {
        solver->terms[solver->count++] = solver->terms[i];
        if (!solver_assess(solver, plan->gram, ALL_TERMS))
            return false;
        solver->count -= !(solver->condition <= CONDITION_REFUSED);
    }
    return true;
}

bool form_draw_less(const struct form_metrics *form, uint64_t terms, const struct patch *image,
                    struct error *err)
{
    const struct passes *passes = &form->passes;
    double scale_nm = form->frame.scale_nm, coeffs[ALL_TERMS];
    struct solver own = {0};
    const struct solver *solver = &form->warm->fringe;
    if (terms != ((uint64_t)1 << FRINGE_TERMS) - 1 || !solver->factor) {
        if (!choose_terms(form->plan, terms, &own) ||
            !solver_factor(&own, form->plan->gram, ALL_TERMS))
            return error_no_memory(err);
        solver = &own;
    }
    solver_solve(solver, passes->right_side, ALL_TERMS, coeffs);
    free(own.factor);
    for (int i = 0; i < ALL_TERMS; i++)
        coeffs[i] *= scale_nm;
    return (passes->heights.high - passes->heights.low) * fabs(scale_nm) < 1e30
               ? passes_render(passes, scale_nm, coeffs, image->pixels, err)
               : error_set(err, ERR_TOO_LARGE,
                           "the heights span over 1e30 nm; check unit and invalid");
}

/* An odd one out goes with the polynomial after it, which is zero. */
static bool reduce_pending(const struct form_metrics *form, const struct pending *pending,
                           struct error *err)
{
    _Static_assert(MOST_PENDING % BACKEND_POLYNOMIALS == 0, "every pass has whole polynomials");
    struct stats stats[MOST_PENDING];
    for (int i = 0; i < pending->count; i++) {
        if (i % BACKEND_POLYNOMIALS == 0 &&
            !passes_reduce(&form->passes, pending->polynomials + i, stats + i, err))
            return false;
        const struct reduction *wanted = &pending->outputs[i];
        struct pv_rms found =
            pv_rms_of(stats[i], 0, form->plan->pupil.pixels, form->frame.scale_nm);
        if (wanted->pv_nm)
            *wanted->pv_nm = found.pv_nm;
        if (wanted->rms_nm)
            *wanted->rms_nm = found.rms_nm;
    }
    return true;
}

/* A polynomial by itself is what it leaves of a frame of zeros. */
bool form_finish(struct form_metrics *form, struct workspace *ws, struct error *err)
{
    if (form->of_polynomials.count == 0)
        return true;

    struct frame zeros = {NULL, form->frame.width, form->frame.height, .marker = NAN,
                          .scale_nm = 1};
    if (!reduce_pending(form, &form->of_residuals, err))
        return false;
    form->passes.args.pivot = 0;
    return fit_load(ws, &zeros, err) && reduce_pending(form, &form->of_polynomials, err);
}
