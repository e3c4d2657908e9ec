/* The frame of an average: a bundle of its notes in JSON, and its mean and scatter as .npy. */
#pragma once

#include "optics/combine/drift.h"
#include "optics/fit/fit.h"
#include "proto/base/json.h"
#include "proto/formats/format.h"

enum { AVERAGE_MAX_MAPS = 1000 };

/* What the mean's own pixels cannot say. */
struct average_notes {
    json_t *summary; /* the `average` of a result; borrowed */
    struct grid grid;
    double wavelength_nm;
    double level_nm; /* what the pixels stand on */
    const struct scatter *scatter;
    const struct warnings *warnings;
};

/* The caller frees it. NULL when memory runs out. */
char *average_notes_text(const struct average_notes *notes);

/* The scatter has the mean's window. */
size_t average_file_size(const char *notes, const struct patch *mean);
void average_file_write(const char *notes, const struct patch *mean, float *scatter, uint8_t *out);

/* From a header that has notes: the summary, and the warnings if wanted. NULL on failure. */
json_t *average_summary(const struct header *header, struct warnings *warnings, struct error *err);

/* The same summary, with the repeatability that is left once these aberrations are removed. */
json_t *average_summary_less(const struct header *header, unsigned remove, struct error *err);

/* Doubts an average whose maps are unlike, given its own fit. False when memory runs out. */
bool average_doubt_unlike(const struct header *header, unsigned remove,
                          const struct fit_result *fit, struct warnings *warnings,
                          struct error *err);
