/*
 * The frame of a map that flatd derives from others, such as an average: a bundle of its notes in
 * JSON and its heights as .npy. An average has its scatter too, and a signature of its own.
 */
#pragma once

#include "proto/base/json.h"
#include "proto/formats/format.h"

struct derived_map {
    const char *kind; /* a result shows the summary under this name */
    json_t *summary;  /* it gains the map's history */
    struct map map;   /* in the host's memory: nanometres above its offset, top row first */
    const struct warnings *warnings;
    const struct scatter *scatter; /* these two for an average alone */
    const float *deviations;
};

/* The caller frees it. NULL when memory runs out. */
char *derived_notes(const struct derived_map *derived);
size_t derived_file_size(const struct derived_map *derived, const char *notes);
void derived_file_write(const struct derived_map *derived, const char *notes, uint8_t *out);

/* Adds the warnings that a derived map's header came with. False when memory runs out. */
bool derived_warnings(const struct header *header, struct warnings *warnings, struct error *err);

/* Its summary. An average's repeatability is what these aberrations leave. NULL on failure. */
json_t *derived_summary(const struct header *header, unsigned remove);

/* For messages. */
static inline const char *derived_noun(const struct header *header)
{
    return header->derivation.deviations.data ? "an average" : "a combined map";
}
