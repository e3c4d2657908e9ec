/* Unwraps phase, and joins the pupil's islands. */
#include "optics/phase/unwrap.h"

#include "optics/steps/step.h"

/* Eight bits leave 1/256 of a fringe unused. So do few pixels: over a share s, once in exp(s N). */
#define SPAN_SLACK (1.0 / 128)
#define SPAN_SLACK_PIXELS 20

/* Float32 no longer resolves a thousandth of a fringe at ten times this. */
#define MOST_FRINGES 1000

/* For each pixel. Pure noise has about three times as many. */
#define MOST_BREAKS 0.1

static bool given(const struct recipe *recipe)
{
    return recipe->wrapped || has_fringes(recipe);
}

/* With a wrong unit, wavelength or wedge, each wrap would become a step that nothing shows. */
static bool check_span(const struct phase_survey *survey, double fringe, double fringe_nm,
                       struct error *err)
{
    double span = ((double)survey->high - survey->low) / fringe;
    if (survey->pixels == 0)
        return true;
    if (span > 1 + SPAN_SLACK ||
        (survey->breaks > 0 &&
         span < 1 - fmax(SPAN_SLACK, (double)SPAN_SLACK_PIXELS / survey->pixels)))
        return error_set(
            err, ERR_NOT_HEIGHTS,
            "wrapped phase spans one fringe, which is %.5g nm, and this map spans %.4g of them; "
            "check unit, wavelength_nm and wedge%s",
            fringe_nm, span,
            span > 1
                ? ", give any mark for no data as invalid, or leave wrapped out if it is unwrapped"
                : "");
    return fabsf(survey->low) < MOST_FRINGES * fringe ||
           error_set(err, ERR_NOT_HEIGHTS,
                     "the wrapped phase lies %.4g fringes from zero; take that level off first",
                     survey->low / fringe);
}

/* A path through noise outside the pupil proves nothing, so the islands are the pupil's own. */
static bool join_pupil(struct workspace *ws, const struct recipe *recipe, struct part *part,
                       double fringe, struct report *report, struct error *err)
{
    struct part trial;
    struct map apart = part->map;
    struct joining *joining = &report->phase.joining;
    const struct bitmask *pupil =
        fit_ahead(ws, recipe, part, &trial, err) ? fit_pixels(ws, err) : NULL;
    if (!pupil || !join_islands(ws, pupil, fringe, &part->map, joining, err))
        return false;
    if (part->map.serial != apart.serial)
        map_free(ws, &apart);
    if (joining->unsure > 0)
        warning_add(&report->warnings, WARN_ISLANDS_UNJOINED,
                    "%d of the %d islands, with %zu pixels, lie no clear number of fringes from "
                    "the largest, and were left out",
                    joining->unsure, joining->islands, joining->unsure_pixels);
    return true;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    double fringe_nm = meaning_fringe_nm(&in->map.meaning),
           fringe = fringe_nm / fabs(in->map.frame.scale_nm);
    struct phase_survey survey;
    struct frame frame;
    struct patch image;
    if (isnan(fringe_nm))
        return error_set(err, ERR_AMBIGUOUS,
                         "wrapped=true needs the size of a fringe, and the frame gives no "
                         "wavelength; add wavelength_nm");
    if (!map_on_backend(ws, &in->map, &frame, err) ||
        !ws->backend->phase->survey(ws, &frame, (float)fringe, &survey, err) ||
        (!has_fringes(recipe) && !check_span(&survey, fringe, fringe_nm, err)))
        return false;
    if (survey.breaks > 0) {
        if (!unwrap_frame(ws, &frame, fringe, &image, &report->phase.breaks, err))
            return false;
        out->map = map_with_image(in->map, &image);
    }
    if (has_fringes(recipe) && (double)report->phase.breaks > MOST_BREAKS * survey.pixels)
        return error_set(err, ERR_NO_FRINGES,
                         "the phase is noise from one pixel to the next; check that there are "
                         "fringes, that they move, and that each is several pixels wide");
    return join_pupil(ws, recipe, out, fringe, report, err);
}

const struct step step_unwrap = {"wrapped", STAGE_PHASE, STEP_NEEDS_GRID, .given = given,
                                 .run = run};
