/* Keeps one of the separate parts in a frame, so that the later steps see it as if it were alone.
 */
#include "optics/map/morphology.h"
#include "optics/pupil/pieces.h"
#include "optics/steps/step.h"

#include <stdlib.h>

static bool given(const struct recipe *recipe)
{
    return recipe->parts != 0;
}

static bool check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    (void)pixel_mm;
    const struct plan_spec *plan = &recipe->fit.plan;
    const char *of_one = plan->pupil.aperture.kind != APERTURE_AUTO ? "an aperture other than auto"
                         : plan->pupil.rectangle.kind == RECTANGLE_GIVEN
                             ? "a clear_rectangle with a centre"
                         : plan->modes.stack                               ? "a stored basis"
                         : recipe->fringes.kind == INTERFEROGRAM_SINGLE    ? "interferogram=single"
                         : recipe->fringes.sign > 0 && has_fringes(recipe) ? "sign"
                                                                           : NULL;
    return recipe->parts != PARTS_EACH || !of_one ||
           error_set(err, ERR_BAD_OPTION, "%s is for one part, so it cannot go with parts=each",
                     of_one);
}

/* The pixels that the mask, close and open leave, with the gaps that close bridges. The caller
 * frees them. NULL on failure. */
static struct bitmask *find_outlines(const struct workspace *ws, struct mask *valid,
                                     const struct pupil_spec *spec, struct warnings *warnings,
                                     struct error *err)
{
    struct pupil_spec choosing = {spec->mask, .mask_shift = spec->mask_shift, spec->close,
                                  spec->open, ISLANDS_ALL};
    struct selection selection = {0};
    struct mask *chosen;
    struct bitmask *outlines =
        selection_make(ws, valid, &choosing, &chosen, &selection, warnings, err) &&
                mask_close(ws, &chosen, spec->close, err)
            ? mask_copy(ws, chosen, err)
            : NULL;
    mask_release(chosen);
    selection_clear(&selection);
    return outlines;
}

/* The fit then doubts a part that does not fill it. */
static bool states_extent(const struct recipe *recipe)
{
    const struct pupil_spec *spec = &recipe->fit.plan.pupil;
    return recipe->diameter_mm > 0 || recipe->rectangle_mm.count > 0 || spec->clear_aperture < 1 ||
           spec->aperture.kind != APERTURE_AUTO || spec->rectangle.kind == RECTANGLE_GIVEN;
}

static bool isolate(const struct recipe *recipe, const struct pieces *pieces,
                    struct bitmask *outlines, struct report *report, struct error *err)
{
    int index = min_int(part_number(recipe), pieces->count) - 1;
    bool adjoin = false, waisted = false;
    if (!pieces_adjoin(pieces, index, outlines, &adjoin, err))
        return false;
    if (adjoin)
        warning_add(
            &report->warnings, WARN_SEVERAL_PARTS,
            "part %d lies close along another, and the two may be one; if so, join them with close",
            index + 1);
    if (pieces->in_specks > 0)
        warning_add(&report->warnings, WARN_SPECKS_DROPPED,
                    "%zu pixels lie in islands too small to be parts", pieces->in_specks);
    if (!states_extent(recipe) && pieces_run_off(pieces, index, outlines))
        warning_add(&report->warnings, WARN_PART_LEFT_OUT,
                    "part %d runs off the frame; move it in, or state its clear aperture",
                    index + 1);
    pieces_isolate(pieces, index, outlines);
    if (!piece_has_waist(&pieces->list[index], outlines, &waisted, err))
        return false;
    if (waisted)
        warning_add(&report->warnings, WARN_SEVERAL_PARTS,
                    "part %d has a waist, and may be parts that touch; if so, move them apart, or "
                    "part them with a mask",
                    index + 1);
    return true;
}

/* Until its padding has been found, a frame may seem to hold fewer parts. So the pipeline refuses a
 * number past the last, and not this. */
static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct pupil_spec *spec = &in->spec.plan.pupil;
    struct mask *valid = mask_adopt(map_within(ws, &in->map, -INFINITY, INFINITY, err), err);
    struct bitmask *outlines =
        valid ? find_outlines(ws, valid, spec, &report->warnings, err) : NULL;
    struct pieces pieces = {0};
    bool ok = outlines && pieces_find(&pieces, outlines, MOST_PARTS_IN_FRAME, err) &&
              isolate(recipe, &pieces, outlines, report, err) &&
              (bitmask_dilate(outlines, spec->dilate) || error_no_memory(err)) &&
              map_masked(ws, &in->map, outlines, &out->map, err);
    report->parts = pieces.count;
    out->valid_pixels = ok ? valid->pixels : 0;
    pieces_clear(&pieces);
    free(outlines);
    mask_release(valid);
    return ok;
}

const struct step step_part = {"parts",        STAGE_PHASE,    STEP_NEEDS_GRID,
                               .given = given, .check = check, .run = run};
