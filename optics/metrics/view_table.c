/* Apart from the drawing, so that a program that only names a view links no solver. */
#include "optics/metrics/views.h"

const struct view_info views[] = {
    [VIEW_SURFACE] = {"surface", "nm", false},
    [VIEW_FIT] = {"fit", "nm", false},
    [VIEW_RESIDUAL] = {"residual", "nm", false},
    [VIEW_SLOPE] = {"slope", "urad", true},
    [VIEW_SLOPE_X] = {"slope-x", "urad", true},
    [VIEW_SLOPE_Y] = {"slope-y", "urad", true},
    [VIEW_CURVATURE] = {"curvature", "nm/mm2", true},
    [VIEW_SUBAPERTURE] = {"subaperture", "nm", true},
    [VIEW_PSD] = {"psd", "nm2 mm2", true},
    [VIEW_INPUT] = {"input", "nm", false},
    [VIEW_SCATTER] = {"scatter", "nm", false},
    [VIEW_WRAPPED] = {"wrapped", "nm", false},
    [VIEW_MODULATION] = {"modulation", "count", true},
    [VIEW_INTENSITY] = {"intensity", "count", true},
};
