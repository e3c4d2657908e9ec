/* Probes are a few hundred pixels of a frame in the host's memory: samples of the edge of its
 * data, and a lattice over the pupil. They are few enough to be read for every frame, while the
 * back end works. */
#pragma once

#include "optics/base/error.h"
#include "optics/map/encoding.h"

struct mask;
struct workspace;

enum { EDGE_LINES = 20, EDGE_PIXELS = 4 * EDGE_LINES };
enum { LATTICE_SIDE = 15, LATTICE_PIXELS = LATTICE_SIDE * LATTICE_SIDE };

/* Both ends of some of a mask's rows and columns. */
struct edge_samples {
    int count;
    struct edge_pixel {
        struct position at, inward; /* the second is a step of one pixel */
    } pixels[EDGE_PIXELS];
};

/* Pixel values, with NaN for no data. */
struct probes {
    const struct edge_samples *edge;
    struct bounds bounds;       /* of the lattice */
    float on_edge[EDGE_PIXELS]; /* NaN too unless a neighbour along the edge has the same value */
    float lattice[LATTICE_PIXELS];
    bool level[LATTICE_PIXELS]; /* the pixel to the right has the same value */
};

/* The mask must not be empty. */
bool edge_sample(const struct workspace *ws, struct mask *mask, struct edge_samples *edge,
                 struct error *err);

/* The edge samples of a frame in which every pixel has data. */
void edge_of_frame(const struct frame *frame, struct edge_samples *edge);

/* Borrows `edge`. */
void probes_read(struct probes *probes, const struct frame *frame, const struct edge_samples *edge,
                 struct bounds bounds);

struct position lattice_position(struct bounds bounds, int index);

static inline struct position position_along(struct position from, struct position step, int steps)
{
    return (struct position){from.row + steps * step.row, from.column + steps * step.column};
}

/* NaN off the frame, and for no data. */
static inline float pixel_along(const struct frame *frame, struct position from,
                                struct position step, int steps)
{
    struct position at = position_along(from, step, steps);
    if ((unsigned)at.row >= (unsigned)frame->height ||
        (unsigned)at.column >= (unsigned)frame->width)
        return NAN;
    float pixel = frame_pixel(frame, at);
    return pixel_has_data(pixel, frame->marker) ? pixel : NAN;
}

static inline float pixel_at(const struct frame *frame, struct position at)
{
    return pixel_along(frame, at, at, 0);
}
