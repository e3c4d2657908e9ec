/* Finished measurements as the input of other work: averages, calibrations and subtraction. */
#pragma once

#include "daemon/jobs/job.h"
#include "optics/absolute/map_fit.h"

/* The most images of its size that reading a source takes from the pool, beside its upload. */
enum { SOURCE_IMAGES = 3 };

/* What a measurement's result says of its map. */
struct source {
    struct footprint footprint;
    double wavelength_nm;
    double noise_nm; /* of a pixel, if it is an average; else NaN */
    struct treatment treatment;
};

/*
 * Refuses one that is unknown, unfinished, failed, filtered or resampled, or whose frame is gone.
 */
bool source_find(struct service *service, const char *id, struct entry *entry, struct error *err);

bool source_describe(const struct entry *entry, struct source *source, struct error *err);

/* Refuses a second source whose pixels are not the first one's. */
bool sources_match(const struct source *first, const struct source *other, struct error *err);

/* A job that can measure the entry's upload again. NULL on failure. */
struct job *source_job(struct service *service, const struct entry *entry, struct buffer *upload,
                       struct error *err);

/* Passes on, once each, the warnings that put the heights of `name` in doubt. */
void warnings_pass_on(const struct warnings *from, const char *name, struct warnings *to);

/* The same for those that a source's result has. */
bool source_pass_warnings(const struct entry *entry, struct warnings *warnings, struct error *err);

/* Fills the patch with the heights that took part in its fit, less *base_nm. */
bool source_heights(struct service *service, const struct entry *entry, const struct patch *patch,
                    double *base_nm, struct warnings *warnings, struct error *err);
