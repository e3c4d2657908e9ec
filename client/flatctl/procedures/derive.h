/* What the verbs share that measure several files, and then ask for a map that is derived from
 * them. */
#pragma once

#include "client/flatctl/ask.h"

/* Start zeroed but for the first member, and release with derive_clear. */
struct derive {
    struct invocation *invocation;
    struct settings of_maps, of_outcome;
};

/*
 * Shares out the measurement options, over their profile. Those that read, correct and mask a frame
 * are for the maps, and the rest for the outcome. With `on_camera` it lies on the maps' own grid.
 */
enum outcome derive_share_options(struct derive *derive, bool on_camera);

/*
 * Reads a list whose heading names its columns: `file` or `id`, and then members of the request's
 * maps. It measures the files. The caller owns *maps.
 */
enum outcome derive_measure_list(const struct derive *derive, const char *list_path,
                                 const struct option_table *columns, json_t **maps);

/* Posts the body, which it takes, with the verb's own flags and the outcome's options. It prints
 * the result. */
enum outcome derive_ask(const struct derive *derive, const char *label, const char *path,
                        json_t *body);

void derive_clear(struct derive *derive);
