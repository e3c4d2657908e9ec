/* Makes wrapped phase of a single frame, within its circle. */
#include "optics/phase/single_frame.h"

#include "optics/phase/rim.h"
#include "optics/steps/regrid.h"

enum { RIM_POINTS = 64 };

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
static bool find_part(const struct workspace *ws, const struct stack *frame,
                      const struct pupil_spec *stated, struct circle circle, struct bitmask **part,
                      struct error *err)
{
    struct pupil_spec spec = pupil_spec_of_ring(circle, stated->obscuration);
    struct pupil pupil = {0};
    struct mask *all =
        mask_of_region(ws, &(struct region){0}, (struct extent){frame->width, frame->height}, err);
    spec.mask = stated->mask, spec.mask_shift = stated->mask_shift;
    *part = all && pupil_find(ws, &pupil, all, &spec, &(struct warnings){0}, err)
                ? mask_copy(ws, pupil.mask, err)
                : NULL;
    mask_release(pupil.mask);
    mask_release(all);
    return *part != NULL;
}

/* The same for an aperture on the reshaped grid. Under a transform it need not be round on the
 * camera's, and the circle is then one around it. */
static bool find_reshaped_part(const struct workspace *ws, const struct recipe *recipe,
                               const struct part *in, struct circle *circle, struct bitmask **part,
                               struct error *err)
{
    struct pupil_spec spec = in->spec.plan.pupil;
    const struct aperture stated = spec.aperture;
    struct projection onward, back;
    if (!reshaping_project(&recipe->reshaping, &in->map, &onward, &(struct place){0}, err))
        return false;
    if (!projection_invert(&onward, &back))
        return error_set(err, ERR_BAD_OPTION, "transform has no inverse; check its numbers");
    double aspect = reshaping_aspect(&recipe->reshaping, &in->map), hole = spec.obscuration;
    struct place centre = projection_apply(&back, stated.cx, stated.cy);
    *circle = (struct circle){centre.column, centre.row, 0, spec.pixel_aspect};
    for (int i = 0; i < RIM_POINTS; i++) {
        double angle = 2 * M_PI * i / RIM_POINTS;
        struct place at = projection_apply(&back, stated.cx + stated.radius * cos(angle),
                                           stated.cy + stated.radius * sin(angle) / aspect);
        circle->radius = fmax(
            circle->radius, hypot(at.column - circle->cx, (at.row - circle->cy) * circle->aspect));
    }
    circle->radius = fmin(circle->radius, APERTURE_MAX_PX);
    bool is_rigid = recipe->reshaping.transform.count == 0;
    spec.obscuration = is_rigid ? hole : 0;
    if (!find_part(ws, &recipe->fringes.stack, &spec, *circle, part, err))
        return false;
    for (int row = 0; !is_rigid && row < (*part)->height; row++) {
        struct span extent = bitmask_extent(*part, row);
        for (int column = extent.first; column <= extent.last; column++) {
            struct place at = projection_apply(&onward, column, row);
            double share = hypot(at.column - stated.cx, at.row - stated.cy) / stated.radius;
            if (share > 1 || share < hole)
                bitmask_fill(*part, row, (struct span){column, column}, false);
        }
    }
    return bitmask_count(*part) > 0 ||
           error_set(err, ERR_NO_VALID_PIXELS, "the aperture lies off the transformed frame");
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct fringes *fringes = &recipe->fringes;
    const struct pupil_spec *spec = &in->spec.plan.pupil;
    struct fringe_model *model = &report->phase.model;
    struct bitmask *part = NULL;
    struct patch image;
    *model = (struct fringe_model){.is_found = true, .flipped = fringes->recorded.flipped};
    bool ok = (step_reshape.given(recipe) && spec->aperture.kind == APERTURE_GIVEN
                   ? find_reshaped_part(ws, recipe, in, &model->circle, &part, err)
                   : find_circle(fringes, spec, &model->circle, &report->warnings, err) &&
                         find_part(ws, &fringes->stack, spec, model->circle, &part, err)) &&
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
