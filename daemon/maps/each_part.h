/* parts=each: the whole measurement is made once for each separate part in the frame. */
#pragma once

#include "daemon/maps/measurement.h"
#include "optics/metrics/views.h"

static inline bool measures_each_part(const struct measurement *measurement)
{
    return measurement->result.options.recipe.parts == PARTS_EACH;
}

/* Fills in result.parts, and leaves the measurement to be of the worst, which is yet to be fitted.
 */
bool each_part_judge(struct measurement *measurement, struct lane_task *task, struct error *err);

/*
 * Draws a view of every part in one image, which lasts as long as the task and *memory, which the
 * caller releases. The analysis is of the worst part.
 */
bool each_part_draw(struct measurement *measurement, struct lane_task *task, struct view_spec view,
                    struct analysis *analysis, struct drawn_view *drawn, struct buffer **memory,
                    struct error *err);
