#include "proto/measurement/phase_json.h"

/* clang-format off */
static json_t *shifted_json(const struct fringe_model *model, const struct fringe_quality *quality)
{
    json_t *frames = json_array();
    for (const struct frame_model *frame = model->frames; frame < model->frames + model->count; frame++)
        frames = json_append(frames, json_pack("{so so so so}",
            "step_deg", json_finite(frame->step_deg),
            "tilt_x_deg", json_finite(frame->tilt_x_deg),
            "tilt_y_deg", json_finite(frame->tilt_y_deg),
            "gain", json_finite(frame->gain)));
    return json_pack("{so sb so so so so so so}",
        "frames", frames,
        "calibrated", quality->calibrated,
        
        "full_scale", json_finite(model->full_scale),
        "least_modulation", json_finite(model->least_modulation),
        "most_misfit", json_finite(model->most_misfit),
        
        "ripple_rad", json_finite(quality->ripple_rad),
        "diversity", json_finite(quality->diversity),
        "spread", json_finite(quality->spread));
}

static json_t *single_json(const struct circle *circle, const struct fringe_quality *quality)
{
    return json_pack("{s[fff] so so so so}",
        "circle", circle->cx, circle->cy, circle->radius,
        "fringes", json_finite(quality->fringes),
        "stray", json_finite(quality->stray),
        "unseen_rad", json_finite(quality->unseen_rad),
        "window_px", json_finite(quality->window_px));
}

static json_t *fringes_json(const struct fringe_model *model, const struct fringe_quality *quality)
{
    return json_merge(
        json_pack("{sb so so}",
            "flipped", model->flipped,
            "contrast", json_finite(quality->contrast),
            "misfit", json_finite(quality->misfit)),
        model->count > 0 ? shifted_json(model, quality) : single_json(&model->circle, quality));
}

json_t *phase_json(const struct phase_report *phase)
{
    json_t *object = json_pack("{sI si si}",
        "breaks", (json_int_t)phase->breaks,
        "islands", phase->joining.islands,
        "unjoined_islands", phase->joining.unsure);
    return phase->model.is_found ? json_merge(object, fringes_json(&phase->model, &phase->quality)) : object;
}
/* clang-format on */

void phase_read_model(json_t *phase, struct fringe_model *model)
{
    json_t *frames = json_object_get(phase, "frames");
    model->count = min_int((int)json_array_size(frames), MOST_FRAMES);
    model->is_found = json_object_get(phase, "flipped") != NULL;
    json_unpack(phase, "{s[FFF]}", "circle", &model->circle.cx, &model->circle.cy,
                &model->circle.radius);
    model->flipped = json_is_true(json_object_get(phase, "flipped"));
    json_unpack(phase, "{sF sF sF}", "full_scale", &model->full_scale, "least_modulation",
                &model->least_modulation, "most_misfit", &model->most_misfit);
    for (struct frame_model *frame = model->frames; frame < model->frames + model->count; frame++)
        json_unpack(json_array_get(frames, frame - model->frames), "{sF sF sF sF}", "step_deg",
                    &frame->step_deg, "tilt_x_deg", &frame->tilt_x_deg, "tilt_y_deg",
                    &frame->tilt_y_deg, "gain", &frame->gain);
}
