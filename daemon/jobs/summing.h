/* A weighted sum of measurements, for the procedures that are one. Only the sum comes back from the
 * back end. */
#pragma once

#include "daemon/compute/held.h"
#include "daemon/jobs/placed_maps.h"
#include "optics/combine/sum.h"

/* The sum is in float32, and the rounding of more maps could pass PRECISION_PROMISE. */
enum { MOST_SUMMED = 64 };

/* Start zeroed but for the request, read the maps into it, and release it with summing_free. */
struct summing {
    struct derivation_request *request;
    struct placed_maps maps;
    const char *const *roles; /* NULL, or for messages, what each map is of */
    struct input_map inputs[MOST_SUMMED];
    struct map map; /* what is known of the sum */
    struct warnings warnings;

    /* Unless it is NULL, it sees the sum after so many maps and at the end; `current` says which.
     */
    void (*watch)(struct summing *summing, const struct frame *sum);
    int watched_after;
    void *watcher;

    struct sum sum;
    struct held memory;
    int current;
};

/* Refuses what it can without a frame, and fills in `inputs` and `map`. With `any_wedge`, the
 * caller sees to their wedges. */
bool summing_check(struct summing *summing, bool any_wedge, struct error *err);

/* Then adds the maps, and gives the frame. It calls `summary` once they have been aligned. NULL on
 * failure. */
struct buffer *summing_derive(struct summing *summing, json_t *(*summary)(struct summing *summing),
                              struct error *err);

void summing_free(struct summing *summing); /* accepts NULL */
