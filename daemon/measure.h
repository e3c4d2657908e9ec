/* One upload on its way through the engine. */
#pragma once

#include "daemon/service.h"
#include "proto/result.h"
#include "proto/treatment.h"

/* Heights to take off a frame, in camera pixels. */
struct correction {
    struct patch patch;
    double base_nm; /* what its heights stand on */
};

enum correction_kind { CORRECTION_REFERENCE, CORRECTION_SUBTRACTED, CORRECTION_KINDS };

struct measurement {
    struct result result;
    struct treatment treatment; /* that the upload has had */
    struct buffer *upload;
    struct buffer *samples; /* NULL when they lie in the upload */
    struct buffer *decoded; /* NULL when the samples are used as they lie */
    struct correction *corrections[CORRECTION_KINDS]; /* borrowed, or NULL */
    struct buffer *corrected;
};

/* Reads the header, and holds the upload. Call measurement_close afterwards, whatever happens. */
bool measurement_open(struct measurement *measurement, struct service *service,
                      struct buffer *upload, const struct measure_options *options,
                      struct error *err);

/* Decodes, corrects and fits, leaving the frame loaded in the fitter until measurement_rest. */
bool measurement_run(struct measurement *measurement, struct fitter *fitter, struct pool *pool,
                     struct error *err);
void measurement_rest(struct measurement *measurement);

/* A buffer that must fit beside `beside` more bytes and the measurement's own. NULL on failure. */
struct buffer *measurement_take(const struct measurement *measurement, struct pool *pool,
                                size_t size, size_t beside, struct error *err);

/* An average's standard deviations, as a .npy file. NULL on failure. */
struct buffer *measurement_scatter(const struct measurement *measurement, struct pool *pool,
                                   struct error *err);

/* A view of the measurement that the fitter has just run, as a .npy file. NULL on failure. */
struct buffer *measurement_map(const struct measurement *measurement, struct fitter *fitter,
                               enum map_view view, struct pool *pool, struct error *err);

void measurement_close(struct measurement *measurement);
