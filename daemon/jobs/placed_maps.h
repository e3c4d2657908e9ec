/* A request's list of maps that are laid on the first one's grid, each with its flip and its turn.
 */
#pragma once

#include "daemon/jobs/derivation.h"
#include "optics/combine/placing.h"

struct placed_map {
    char id[ID_SIZE];
    double weight;
    struct placing placing;

    /* From placed_map_describe. */
    struct circle circle; /* on the camera */
    double whole_radius;
    int trim;
};

/* Release with placed_maps_clear. */
struct placed_maps {
    int align; /* enum alignment */
    bool are_weighted;
    int count;
    struct placed_map *list;
};

/* Given the first two members. An entry is an id, or an object with one. */
bool placed_maps_read(struct placed_maps *maps, json_t *list, int most, struct error *err);

/* Whether any is not left as it lies on the camera. */
bool placed_maps_move(const struct placed_maps *maps);

/* As input_maps_match. A map that will be aligned may lie anywhere, on a frame of any size. */
bool placed_maps_match(const struct placed_maps *maps, const struct map *first, struct map other,
                       bool alike, struct error *err);

/* `maps` and `align` as they were asked for; and with `found`, what the alignment made of them.
 * NULL when memory runs out. */
json_t *placed_maps_json(const struct placed_maps *maps, bool found);

void placed_maps_doubt_alignment(const struct placed_maps *maps, struct warnings *warnings);

void placed_map_describe(struct placed_map *map, const struct input_map *input);

/* Doubts an outcome of so many pixels that lacks more of the first map's part than a rim. With
 * `needs_all`, it has data only where every map has, and *history gains their trims. */
void placed_maps_doubt_cover(const struct placed_maps *maps, const struct footprint *first,
                             size_t pixels, bool needs_all, struct map_history *history,
                             struct warnings *warnings);

void placed_maps_clear(struct placed_maps *maps);
