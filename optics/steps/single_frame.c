/* Makes wrapped phase of a single frame, within its circle. */
#include "optics/phase/single_frame.h"

#include "optics/phase/rim.h"
#include "optics/steps/step.h"

static bool given(const struct recipe *recipe)
{
    return recipe->fringes.kind == INTERFEROGRAM_SINGLE;
}

static bool find_circle(const struct fringes *fringes, const struct pupil_spec *spec,
                        struct circle *circle, struct warnings *warnings, struct error *err)
{
    const struct aperture *stated = &spec->aperture;
    if (!fringes->recorded.is_found && stated->kind == APERTURE_AUTO)
        return rim_find(&fringes->stack, spec->pixel_aspect, circle, warnings, err);
    *circle =
        fringes->recorded.is_found ? fringes->recorded.circle
        : stated->kind == APERTURE_GIVEN
            ? (struct circle){stated->cx, stated->cy, stated->radius, 0}
            : circle_inscribed(fringes->stack.width, fringes->stack.height, spec->pixel_aspect);
    circle->aspect = spec->pixel_aspect;
    return true;
}

/* The circle less its obscuration and the user's mask. A window would smear their edges into the
 * part. */
static bool find_part(const struct stack *frame, const struct pupil_spec *stated,
                      struct circle circle, struct bitmask **part, struct error *err)
{
    struct pupil_spec spec = pupil_spec_of_ring(circle, stated->obscuration);
    struct pupil pupil = {0};
    struct bitmask *all = bitmask_new(frame->width, frame->height);
    if (!all)
        return error_no_memory(err);
    bitmask_invert(all);
    spec.mask = stated->mask, spec.mask_shift = stated->mask_shift;
    bool ok = pupil_find(&pupil, all, &spec, &(struct warnings){0},
                         err); /* a ring detaches its mask from `all` */
    *part = pupil.mask;
    free(all);
    return ok;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct fringes *fringes = &recipe->fringes;
    struct pupil_spec spec = (step_reshape.given(recipe) ? part_unshaped(in) : *in).spec.plan.pupil;
    struct fringe_model *model = &report->phase.model;
    struct bitmask *part = NULL;
    struct patch image;
    if (in->spec.plan.pupil.aperture.kind == APERTURE_AUTO) /* a share of the part, on any grid */
        spec.obscuration = in->spec.plan.pupil.obscuration;
    *model = (struct fringe_model){.is_found = true, .flipped = fringes->recorded.flipped};
    bool ok = find_circle(fringes, &spec, &model->circle, &report->warnings, err) &&
              find_part(&fringes->stack, &spec, model->circle, &part, err) &&
              single_frame_solve(ws, &fringes->stack, part, fringes->shown, &image,
                                 &report->phase.quality, &report->warnings, err);
    if (ok) {
        out->map = map_with_image(in->map, &image);
        ok = fringes->shown == SHOW_INTENSITY ||
             ws->image->copy(ws, &out->map.frame, part, &image, err);
    }
    free(part);
    return ok;
}

const struct step step_single_frame = {"interferogram", STAGE_PHASE, STEP_NEEDS_GRID,
                                       .given = given, .run = run};
