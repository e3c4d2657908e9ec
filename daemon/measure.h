/* One upload on its way through the engine. */
#pragma once

#include "daemon/pool.h"
#include "proto/result.h"

struct measurement {
    struct result result;
    struct buffer *upload, *decoded; /* the second is NULL when the upload is used as it lies */
};

/* Reads the header, and holds the upload. Call measurement_close afterwards, whatever happens. */
bool measurement_open(struct measurement *measurement, struct pool *pool, struct buffer *upload,
                      const struct measure_options *options, struct error *err);

/* Decodes and fits, leaving the frame loaded in the fitter until measurement_rest. */
bool measurement_run(struct measurement *measurement, struct fitter *fitter, struct pool *pool,
                     struct error *err);
void measurement_rest(struct measurement *measurement);

/* A view of the measurement that the fitter has just run, as a .npy file. NULL on failure. */
struct buffer *measurement_map(const struct measurement *measurement, struct fitter *fitter,
                               enum map_view view, struct pool *pool, struct error *err);

void measurement_close(struct measurement *measurement);
