#include "optics/fit/mode_checks.h"

#include <cblas.h>
#include <stdio.h>

/* A plane is worth a warning from this share of the residual's RMS. */
#define TELLING_SHARE 0.3

enum { NAMES_SIZE = MODES_TEXT_SIZE + 32 };

/* False when memory runs out. */
static bool name_dependent(const struct plan *plan, const double *gram, double condition,
                           char text[NAMES_SIZE])
{
    bool flags[TERM_LIST_MAX] = {0}, terms = false;
    if (!solver_find_dependent(&plan->fit, gram, plan->size, condition, flags))
        return false;
    for (int i = 0; i < plan->list.count; i++)
        terms |= flags[i];
    char names[MODES_TEXT_SIZE];
    int modes = modes_name(flags + plan->list.count, plan->size - plan->list.count, names);
    snprintf(text, NAMES_SIZE, "%s%s%s", terms ? "the Zernike terms" : "",
             terms && modes ? " and " : "", modes ? names : "");
    return true;
}

bool modes_check_independent(struct plan *plan, const double *gram, struct error *err)
{
    const struct solver *fit = &plan->fit;
    size_t pixels = plan->pupil.pixels;
    if (pixels < (size_t)fit->count)
        return error_set(err, ERR_TOO_FEW_PIXELS,
                         "%zu pixels take part, too few for %d modes and terms", pixels,
                         fit->count);
    bool vanish[MOST_MODES];
    char names[NAMES_SIZE];
    for (int i = plan->list.count; i < plan->size; i++)
        vanish[i - plan->list.count] = gram[i * plan->size + i] == 0;
    if (modes_name(vanish, plan->size - plan->list.count, names) > 0)
        return error_set(err, ERR_ILL_CONDITIONED,
                         "there is nothing but zeros in %s on the %zu pixels that take part", names,
                         pixels);
    if (fit->condition <= CONDITION_DOUBTFUL)
        return true;
    bool refused = !(fit->condition <= CONDITION_REFUSED);
    if (!name_dependent(plan, gram, refused ? CONDITION_REFUSED : CONDITION_DOUBTFUL, names))
        return error_no_memory(err);
    if (refused)
        return error_set(err, ERR_ILL_CONDITIONED,
                         "%s are linearly dependent on the %zu pixels that take part: the "
                         "condition is above %g; leave some of them out",
                         names, pixels, CONDITION_REFUSED);
    warning_add(&plan->warnings, WARN_ILL_CONDITIONED,
                "%s are nearly dependent on these pixels: a condition of %.0f magnifies noise in "
                "their amounts",
                names, fit->condition);
    return true;
}

void modes_doubt_plane(const struct passes *passes, const struct frame *frame,
                       const struct fitted *whole, struct warnings *warnings)
{
    const struct plan *plan = passes->plan;
    if (plan->spec.modes.zernike_terms >= TERMS_OF_PLANE)
        return;
    int size = plan->size;
    /* What is left, about its mean, along each tilt about its own. */
    double plane = fabs(whole->mean);
    for (int i = 1; i < TERMS_OF_PLANE; i++) {
        const double *row = plan->gram + (size_t)i * size;
        double along = passes->right_side[i] - cblas_ddot(size, row, 1, whole->coeffs, 1),
               variance = row[i] - plan->means[i] * plan->means[i];
        plane = variance > 1e-6 ? hypot(plane, along / sqrt(variance)) : plane;
    }
    double rounding = PRECISION_PROMISE * (passes->heights.high - passes->heights.low +
                                           fabs(passes_pedestal(passes, frame)));
    if (plane > TELLING_SHARE * fitted_rms(whole, plan) && plane > rounding)
        warning_add(warnings, WARN_PLANE_LEAKS,
                    "the modes leave %.3g nm RMS of piston and tilt, and may have taken up more; "
                    "fit a plane with them, with zernike_terms=3",
                    plane * fabs(frame->scale_nm));
}
