#include "daemon/maps/each_part.h"

static bool fit_one(struct measurement *measurement, struct lane_task *task, int index,
                    struct analysis *analysis, struct error *err)
{
    lane_task_clear(task);
    measurement->result.options.recipe.each_at = index;
    return measurement_fit(measurement, task, analysis, err);
}

static int severity(enum verdict_outcome outcome)
{
    return outcome == VERDICT_FAIL ? 2 : outcome == VERDICT_UNDECIDED;
}

/* Padding that only a later part brings to light may change which parts there are. */
static bool judge_all(struct measurement *measurement, struct lane_task *task,
                      const struct warnings *of_frame, int *worst, struct error *err)
{
    struct result *result = &measurement->result;
    struct analysis analysis;
    int paddings = 0, worst_severity = 0;
    double worst_pv_nm = 0;
    for (int i = 0; i == 0 || i < result->report.parts; i++) {
        result->warnings = *of_frame;
        bool ok = fit_one(measurement, task, i, &analysis, err) &&
                  measurement_judge(measurement, task, &analysis, err);
        if (i > 0 && result->input.in_force.paddings > paddings) {
            i = -1;
            continue;
        }
        if (!ok)
            return result->report.parts > 0 &&
                   error_prefix(err, "part %d of %d", i + 1, result->report.parts);
        if (i == 0) {
            paddings = result->input.in_force.paddings;
            json_array_clear(result->parts);
        }
        if (json_array_append_new(result->parts, result_part_json(result)) != 0)
            return error_no_memory(err);
        int own = severity(result->verdict.outcome);
        if (i == 0 || own > worst_severity ||
            (own == worst_severity && analysis.fit->surface.pv_nm > worst_pv_nm))
            *worst = i, worst_severity = own, worst_pv_nm = analysis.fit->surface.pv_nm;
    }
    return true;
}

bool each_part_judge(struct measurement *measurement, struct lane_task *task, struct error *err)
{
    struct result *result = &measurement->result;
    struct warnings of_frame = result->warnings;
    int worst = 0;
    bool ok = (result->parts || (result->parts = json_array()) || error_no_memory(err)) &&
              judge_all(measurement, task, &of_frame, &worst, err);
    result->warnings = of_frame;
    result->options.recipe.each_at = worst;
    lane_task_clear(task);
    return ok;
}

static bool add_view(struct lane_task *task, struct frame view, struct buffer **memory,
                     struct error *err)
{
    size_t pixels = frame_size(&view);
    if (!*memory) {
        if (!(*memory = arena_take_beside(&task->arena, sizeof(float) * pixels, err)))
            return false;
        fill_pixels((float *)(*memory)->data, (ptrdiff_t)pixels, NAN);
    }
    if (!task->ws->image->fetch(task->ws, &view, err))
        return false;
    float *all = (float *)(*memory)->data;
    for (size_t i = 0; i < pixels; i++)
        all[i] = isnan(view.pixels[i]) ? all[i]
                                       : (float)(view.offset_nm + view.scale_nm * view.pixels[i]);
    return true;
}

bool each_part_draw(struct measurement *measurement, struct lane_task *task, struct view_spec view,
                    struct analysis *analysis, struct drawn_view *drawn, struct buffer **memory,
                    struct error *err)
{
    struct result *result = &measurement->result;
    int worst = result->options.recipe.each_at;
    bool ok = fit_one(measurement, task, worst, analysis, err);
    for (int turn = 1, count = result->report.parts; ok && turn <= count; turn++)
        ok = fit_one(measurement, task, (worst + turn) % count, analysis, err) &&
             views_draw(analysis, view, &result->options.metrics, drawn, err) &&
             add_view(task, drawn->frame, memory, err);
    result->options.recipe.each_at = worst;
    if (!ok)
        return false;
    struct map all =
        map_with_frame(analysis->part->map,
                       patch_frame(&(struct patch){(float *)(*memory)->data, drawn->grid.window}));
    return map_on_backend(task->ws, &all, &drawn->frame, err);
}
