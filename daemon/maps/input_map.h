/* Finished measurements as the input of other work: averages, calibrations, sums and subtraction.
 */
#pragma once

#include "daemon/maps/measurement.h"
#include "optics/absolute/footprint.h"
#include "proto/formats/derived.h"

/* The most images of its size that reading an input takes from the pool, beside its upload. */
enum { INPUT_MAP_IMAGES = 3 };

/* What a measurement's result says of its map, which is enough to refuse it without its frame. */
struct input_map {
    struct map map; /* without samples */
    struct footprint footprint;
    double noise_nm; /* of a pixel, if it is an average; else NaN */
};

/* Refuses one that is unknown, unfinished, failed, filtered or resampled, or whose frame is gone.
 */
bool input_map_find(struct loader *loader, const char *id, struct entry *entry, struct error *err);

/* Also passes on its doubts, unless `inherited` is NULL. */
bool input_map_describe(const struct entry *entry, struct input_map *input,
                        struct warnings *inherited, struct error *err);

/* Refuses a map of another grid, wedge or quantity than the first; with `alike`, or other
 * corrections. */
bool input_maps_match(const struct map *first, const struct map *other, bool alike,
                      struct error *err);

/* Maps that were measured in different light give their outcome no wavelength. */
void input_maps_share_light(struct map *outcome, const struct map *own);

/* What a map's history holds as its step_sign, if it was measured with these options. */
int step_sign_of(const struct measure_options *options);

/* Warns, once, if files of one format were read in two ways. The names are for the message. */
void input_maps_compare(const struct map *own, const char *own_name, const struct map *other,
                        const char *other_name, struct warnings *warnings);

/* Passes on, once each, the warnings that put the heights of `name` in doubt. */
void warnings_pass_on(const struct warnings *from, const char *name, struct warnings *to);

/* Fills a patch in the host's memory with the heights that took part in its fit, less *base_nm. */
bool input_map_heights(struct loader *loader, const char *id, const struct patch *patch,
                       double *base_nm, struct error *err);

/* The frame of a map that was derived from such inputs. It takes the summary. NULL on failure. */
struct buffer *derived_frame(struct pool *pool, const struct derived_map *derived,
                             struct error *err);
