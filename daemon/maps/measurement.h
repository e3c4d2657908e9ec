/* One upload on its way through the engine. */
#pragma once

#include "daemon/api/service.h"
#include "daemon/compute/arena.h"
#include "proto/formats/history_json.h"
#include "proto/measurement/result.h"

/* Heights to take off a frame, in camera pixels. */
struct correction {
    struct subtrahend heights; /* whose scale is for each frame to settle */
    struct treatment treatment;
};

struct measurement {
    struct result result;
    struct treatment treatment; /* that the upload has had */
    struct buffer *upload;
    struct buffer *samples; /* NULL when they lie in the upload */
    struct buffer *decoded; /* NULL when the samples are used as they lie */
    struct correction *corrections[CORRECTION_KINDS]; /* borrowed, or NULL */
    struct buffer *corrected;
    struct frame original;     /* as decoded, less its padding */
    struct bitmask *uncovered; /* its pixels that the corrections do not reach */
    size_t charged;            /* what its job holds of the pool, for a mask and a basis */
    struct loans loans;
    struct inspector inspector;
    struct fitter *cloud_fitter; /* for scattered points, in place of the lane's */
};

/* Reads the header, and holds the upload. Call measurement_close afterwards, whatever happens. */
bool measurement_open(struct measurement *measurement, struct service *service,
                      struct buffer *upload, const struct measure_options *options,
                      struct error *err);

/*
 * Decodes, corrects, conditions and fits. The inspector then has the frame until measurement_rest.
 */
bool measurement_run(struct measurement *measurement, struct fitter *fitter, struct error *err);
void measurement_rest(struct measurement *measurement);

/* Adds the metrics and the verdict to a measurement that has run, and spends its frame. */
bool measurement_judge(struct measurement *measurement, struct error *err);

/* Whether the frame in the fitter is the input itself, with no pedestal taken off. */
bool measurement_fitted_as_decoded(const struct measurement *measurement);

/* The whole frame in float64, as input_write_heights gives it but with no data for its padding. */
void measurement_write_input(const struct measurement *measurement, double *heights_nm);

/* A buffer that must fit beside the measurement's own. NULL on failure. */
struct buffer *measurement_take(const struct measurement *measurement, size_t size,
                                struct error *err);

void measurement_close(struct measurement *measurement);
