/* Apart from the drawing, so that a program that only names a view links no solver. */
#include "optics/metrics/views.h"

const struct view_info views[] = {
    [VIEW_SURFACE] = {"surface", "nm", false, NULL},
    [VIEW_FIT] = {"fit", "nm", false, NULL},
    [VIEW_RESIDUAL] = {"residual", "nm", false, NULL},
    [VIEW_SLOPE] = {"slope", "urad", true, NULL},
    [VIEW_SLOPE_X] = {"slope-x", "urad", true, NULL},
    [VIEW_SLOPE_Y] = {"slope-y", "urad", true, NULL},
    [VIEW_CURVATURE] = {"curvature", "nm/mm2", true, NULL},
    [VIEW_SUBAPERTURE] = {"subaperture", "nm", true, NULL},
    [VIEW_FRINGES] = {"fringes", "", true, NULL},
    [VIEW_REMOVAL] = {"removal", "nm", false, NULL},
    [VIEW_PSD] = {"psd", "nm2 mm2", true, "mm-1"},
    [VIEW_PSF] = {"psf", "", true, ""},
    [VIEW_MTF] = {"mtf", "", true, ""},
    [VIEW_INPUT] = {"input", "nm", false, NULL},
    [VIEW_SCATTER] = {"scatter", "nm", false, NULL},
    [VIEW_WRAPPED] = {"wrapped", "nm", false, NULL},
    [VIEW_MODULATION] = {"modulation", "count", true, NULL},
    [VIEW_INTENSITY] = {"intensity", "count", true, NULL},
};
