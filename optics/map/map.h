/*
 * A height map, as a value: it never changes, and each step makes a new one from the last.
 *
 * A map does not own its samples. Those on the host belong to whoever made the map, and those on
 * the back end to the workspace, which frees them when its task ends.
 */
#pragma once

#include "optics/map/patch.h"
#include "optics/map/warp.h"

#define DEFAULT_WEDGE 0.5

/* What the heights are of. */
struct meaning {
    bool of_wavefront;    /* and not of a surface */
    double wavelength_nm; /* the instrument's, or NaN */
    double wedge;         /* the height for each nm of optical path, or NaN */
};

struct scatter;

/* What had been done to the heights before they became this measurement's input. */
struct map_history {
    char format[24];                                            /* of the instrument's file */
    bool inverted, bottom_first, mirrored, swapped, by_columns; /* how the file was read */
    int step_sign; /* 1 or -1 if steps of phase settled the heights' sign, and otherwise 0 */
    bool derived;  /* flatd made it from other maps, and the rest is of those */
    bool referenced, subtracted, thresholded;
    bool reweighted;  /* it holds the bench's error turned, or other than once */
    bool less_cavity; /* it is one plain map less another */
    int trim;
    double clear_aperture,
        clear_rectangle; /* the shares of the diameter, or each side, that were kept */
    struct circle whole; /* in the map's own pixels, before the trim and any clear aperture */
    const struct scatter *scatter; /* between the maps of an average, or NULL */
};

struct map {
    struct frame frame; /* the samples, and how they encode nanometres */
    enum { ON_HOST, ON_BACKEND } where;
    uint64_t serial; /* maps with one serial have the same samples */
    struct grid grid;
    struct projection from_input; /* takes a pixel of the input to its place on this grid */
    struct meaning meaning;
    struct map_history history;
};

/* A map with no samples yet, of which only the grid is known. */
static inline struct map map_on_grid(struct grid grid)
{
    return (struct map){.grid = grid,
                        .from_input = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
                        .meaning = {false, NAN, NAN},
                        .history = {.clear_aperture = 1, .clear_rectangle = 1}};
}

/* A map like that one, with these samples in the host's memory. */
static inline struct map map_with_frame(struct map map, struct frame frame)
{
    map.frame = frame;
    map.where = ON_HOST;
    map.serial = next_serial();
    return map;
}

/* A map like that one, with an image of the back end for its samples. They keep its offset and
 * scale. */
static inline struct map map_with_image(struct map map, const struct patch *image)
{
    map = map_with_frame(map,
                         (struct frame){image->pixels, image->window.width, image->window.height,
                                        false, NAN, map.frame.offset_nm, map.frame.scale_nm, NULL});
    map.where = ON_BACKEND;
    return map;
}

static inline double meaning_wedge(const struct meaning *meaning)
{
    return isnan(meaning->wedge) ? DEFAULT_WEDGE : meaning->wedge;
}

/* The height of one fringe, or NaN. */
static inline double meaning_fringe_nm(const struct meaning *meaning)
{
    return meaning->wavelength_nm * meaning_wedge(meaning);
}
