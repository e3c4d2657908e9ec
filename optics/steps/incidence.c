/* A flat that the beam meets at an angle, or twice. The plane of incidence lies along x. */
#include "optics/steps/step.h"

static double cosine_of(const struct recipe *recipe)
{
    return cos(recipe->incidence_deg * M_PI / 180);
}

static bool check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    (void)pixel_mm;
    return recipe->incidence_deg == 0 || recipe->reshaping.transform.count == 0 ||
           error_set(err, ERR_BAD_OPTION,
                     "transform gives the part its shape, so it cannot go with incidence_deg; "
                     "stretch the columns in it, and give the angle as wedge");
}

/* A column covers more of the part than it does of the beam. No pixel moves. */
static bool stretch(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                    struct part *out, struct report *report, struct error *err)
{
    (void)ws, (void)report;
    out->map.grid.pixel_mm /= cosine_of(recipe);
    out->spec.plan.pupil.pixel_aspect = out->map.grid.aspect *= cosine_of(recipe);
    return !in->map.meaning.of_wavefront ||
           error_set(err, ERR_BAD_OPTION,
                     "incidence_deg and reflections give a surface, and these heights are of a "
                     "wavefront; add "
                     "quantity=surface, and wedge=1 if they are the whole optical path");
}

static bool rescale(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                    struct part *out, struct report *report, struct error *err)
{
    (void)ws, (void)report, (void)err;
    struct map *map = &out->map;
    map->meaning.wedge = oblique_wedge(recipe);
    double gain = map->meaning.wedge / meaning_wedge(&in->map.meaning);
    map->frame.scale_nm *= gain;
    map->frame.offset_nm *= gain;
    map->serial = next_serial();
    return true;
}

/* The aperture is found on the part's true shape, and fringes are screened at their own height. */
const struct step step_stretch = {"incidence_deg or reflections",
                                  STAGE_PHASE,
                                  STEP_NEEDS_GRID | STEP_CONDITIONS | STEP_CONVERTS,
                                  .given = is_oblique,
                                  .check = check,
                                  .run = stretch},
                  step_incidence = {"incidence_deg or reflections", STAGE_FIGURE,
                                    .given = is_oblique, .run = rescale};
