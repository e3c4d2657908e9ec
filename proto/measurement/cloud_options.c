#include "proto/measurement/cloud_options.h"

#include "proto/formats/scale.h"

bool cloud_options_check(const struct measure_options *options, const struct header *header,
                         struct error *err)
{

    const struct step *step = recipe_step_with(&options->recipe, STEP_NEEDS_GRID);
    const struct plan_spec *plan = &options->recipe.fit.plan;
    const struct pupil_spec *pupil = &plan->pupil;
    const struct input_options *input = &options->input;
    const struct {
        bool given;
        const char *name;
    } for_grids[] = {
        {input->offset_px.given, "offset_px"},
        {!isnan(input->pixel_aspect) && input->pixel_aspect != 1, "pixel_aspect"},
        {*options->reference, "reference"},
        {*options->subtract, "subtract"},
        {*options->mask, "mask"},

        {pupil->close > 0 || pupil->open > 0 || pupil->dilate > 0, "close, open or dilate"},
        {pupil->islands == ISLANDS_LARGEST, "islands=largest"},
        {pupil->trim > 0, "trim"},

        {pupil->aperture.kind == APERTURE_INSCRIBED, "aperture=inscribed"},

        {step != NULL, step ? step->name : NULL},
        {!basis_is_built_in(options->basis), "a stored basis"},
        {plan->method == METHOD_DENSE, "solver=dense"},
        {plan->basis == BASIS_LEGENDRE, "basis=legendre"},
        {plan->basis == BASIS_ANNULAR && pupil->obscuration == 0,
         "basis=annular with no obscuration"},
    };
    for (size_t i = 0; i < COUNT_OF(for_grids); i++)
        if (for_grids[i].given && !require_grid(header->cloud, for_grids[i].name, err))
            return false;
    /* A re-analysis gives again the size that was found for the picture's pixels. */
    return !header->cloud.places || isnan(input->pixel_mm) ||
           settings_agree(input->pixel_mm, header->pixel_mm) ||
           error_set(err, ERR_BAD_OPTION,
                     "scattered points have no pixels for pixel_mm to size; leave it out, and give "
                     "x and y their unit in the heading, as in x (mm)");
}
