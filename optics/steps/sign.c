/* Settles which way an interferogram's heights point. Negating the phase and every step gives the
 * same frames, so nothing in them can. */
#include "optics/steps/step.h"

/* A term must be this many fringes, and this many times the residual's RMS, to have a sure sign. */
#define LEAST_FRINGES 0.02
#define LEAST_RESIDUALS 3

/* The stated term's peak coefficient, positive if it has the stated sign. */
static bool measure_term(struct workspace *ws, const struct recipe *recipe, const struct part *part,
                         double *agreeing_nm, struct error *err)
{
    int sign = recipe->fringes.sign, position = (sign + 1) / 2;
    struct part fitted;
    if (!fit_ahead(ws, recipe, part, &fitted, err))
        return false;
    fit_spec_plain(&fitted.spec, TERMS_AUTO);
    fitted.spec.plan.basis = BASIS_FRINGE;
    fitted.spec.normalization = NORMALIZATION_PEAK;
    const struct fit_result *fit = fit_part(ws, &fitted, NULL, err);
    if (!fit)
        return false;
    double found_nm = position < fit->terms ? fit->coefficients_nm[position] : 0,
           least_nm = fmax(LEAST_FRINGES * meaning_fringe_nm(&part->map.meaning),
                           LEAST_RESIDUALS * fit->residual.rms_nm);
    *agreeing_nm = sign % 2 ? found_nm : -found_nm;
    return fabs(found_nm) >= least_nm ||
           error_set(err, ERR_AMBIGUOUS,
                     "the term that sign names is only %.3g nm, and needs %.3g to settle the sign; "
                     "name a larger one, such as a tilt that you put in",
                     fabs(found_nm), least_nm);
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct phase_report *phase = &report->phase;
    double agreeing_nm;
    if (!recipe->fringes.recorded.is_found && recipe->fringes.sign > 0) {
        if (!measure_term(ws, recipe, in, &agreeing_nm, err))
            return false;
        if (phase->sign_is_known && agreeing_nm < 0)
            return error_set(err, ERR_BAD_OPTION,
                             "the steps give the term that sign names the other sign; if the part "
                             "is as sign says, negate the steps");
        phase->model.flipped = agreeing_nm < 0;
    } else if (!recipe->fringes.recorded.is_found && !phase->sign_is_known) {
        /* A correction added where it should be taken off changes every height. */
        warning_add_on(&report->warnings, WARN_SIGN_UNKNOWN,
                       step_subtract.given(recipe) || step_conic.given(recipe) ? ON_HEIGHTS
                                                                               : ON_SIGN,
                       "%s, so a bump may be a dip",
                       recipe->fringes.kind == INTERFEROGRAM_SINGLE
                           ? "a single frame has no sign"
                           : "no steps were given, or the frames do not follow them");
    }
    if (phase->model.flipped) {
        out->map.frame.scale_nm *= -1;
        out->map.serial = next_serial();
    }
    return true;
}

const struct step step_sign = {"sign", STAGE_PHASE, STEP_NEEDS_GRID, .given = has_fringes,
                               .run = run};
