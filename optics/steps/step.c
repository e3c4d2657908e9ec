#include "optics/steps/step.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define MOST_OF_THE_PART 0.95

#define X(name) &step_##name,
const struct step *const steps[] = {STEPS(X) NULL};

const struct step *recipe_step_with(const struct recipe *recipe, unsigned flags)
{
    const struct step *const *step = steps;
    while (*step && !((*step)->flags & flags && (*step)->given(recipe)))
        step++;
    return *step;
}

bool recipe_check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    for (const struct step *const *step = steps; *step; step++)
        if ((*step)->check && (*step)->given(recipe) && !(*step)->check(recipe, pixel_mm, err))
            return false;
    return true;
}

void report_count(struct report *report, const char *name, size_t first, size_t second)
{
    struct count *count = report->counts;
    while (count->name && strcmp(count->name, name) != 0)
        count++;
    assert(count < report->counts + MOST_COUNTS - 1);
    *count = (struct count){name, {first, second}};
}

void report_share(struct report *report, const char *what, double share)
{
    if (share < MOST_OF_THE_PART)
        warning_add(&report->warnings, WARN_PART_LEFT_OUT, "%s leaves out %.3g%% of the part", what,
                    100 * (1 - share));
}

void report_clear(struct report *report)
{
    mask_release(report->uncovered);
    selection_clear(&report->selection);
    *report = (struct report){0};
}

const struct fit_result *part_refit(struct workspace *ws, struct part *part, struct map map,
                                    struct circle circle, struct error *err)
{
    part->map = map;
    part->spec.plan.pupil = pupil_spec_of_ring(circle, part->inner_share);
    part->spec.probed = NULL;
    return fit_part(ws, part, NULL, err);
}

bool error_left_too_few(struct error *err, const char *step, const char *cure)
{
    return (err->code == ERR_NO_VALID_PIXELS || err->code == ERR_TOO_FEW_PIXELS) &&
           error_prefix(err, "%s left too few pixels (%s)", step, cure);
}

struct part part_unshaped(const struct part *part)
{
    struct part plain = *part;
    struct pupil_spec *pupil = &plain.spec.plan.pupil;
    pupil->rectangle = (struct rectangle){0};
    pupil->aperture = (struct aperture){0};
    pupil->clear_aperture = 1;
    pupil->obscuration = 0;
    plain.spec.plan.remove = 1 << ABERRATION_PISTON;
    fit_spec_plain(&plain.spec, TERMS_AUTO);
    return plain;
}

bool fit_ahead(struct workspace *ws, const struct recipe *recipe, const struct part *part,
               struct part *fitted, struct error *err)
{
    bool reshapes = step_reshape.given(recipe);
    *fitted = reshapes ? part_unshaped(part) : *part;
    return reshapes ? fit_part(ws, fitted, NULL, err) != NULL
                    : step_aperture.run(ws, recipe, part, fitted, &(struct report){0}, err);
}
