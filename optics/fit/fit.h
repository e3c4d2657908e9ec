/* The least-squares Zernike fit of a frame, with its PV and RMS. docs/engine.md has the method. */
#pragma once

#include "optics/fit/passes.h"
#include "optics/map/map.h"

/* Fit the orders that lower the residual, whatever it then is. */
#define TARGET_PLATEAU (-1.0)

struct fit_spec {
    struct plan_spec plan;
    int normalization;    /* enum normalization */
    int precision;        /* enum precision */
    double target_rms_nm; /* fit only the orders that this needs; or TARGET_PLATEAU, or 0 */
    /* NULL, or a frame of the same size in the host's memory, to read for fit_probes. */
    const struct frame *probed;
};

/* Turns a user's fit into one of so many ANSI terms by moments, on the same pixels. */
static inline void fit_spec_plain(struct fit_spec *spec, int terms)
{
    spec->plan = (struct plan_spec){.pupil = spec->plan.pupil,
                                    .basis = BASIS_ANSI,
                                    .terms = terms,
                                    .remove = spec->plan.remove};
    spec->target_rms_nm = 0;
}

struct pv_rms {
    double peak_nm, valley_nm, pv_nm, rms_nm;
};

struct fit_result {
    struct circle circle;
    struct domain domain;
    size_t valid_pixels, pixels;
    double coverage;
    double condition;
    enum precision precision; /* mixed or double */
    bool warm;
    double lowest, highest; /* of the pixel values that took part */
    struct pv_rms surface;  /* of the map less the removed terms */
    struct pv_rms residual; /* of the map less the whole fit */
    double power_nm;        /* as the metric of that name; NaN where the plan cannot give it */
    double deviation_nm;    /* the RMS of the surface about its mean */
    int iterations;         /* of the dense method's refinement, whether or not it converged */
    struct stages stages;
    int terms, modes; /* the coefficients, and how many of the first are those of modes */
    double coefficients_nm[ZERNIKE_MAX_TERMS];
};

/* Of values that have these stats about `mean`. */
struct pv_rms pv_rms_of(struct stats stats, double mean, size_t pixels, double scale_nm);

enum fit_view {
    FIT_SURFACE,
    FIT_WHOLE,
    FIT_RESIDUAL,
    FIT_REMOVED, /* the terms that the surface lacks */
    FIT_PUPIL,   /* the frame, where it takes part */
};

/* A map, and how to fit it. */
struct part {
    struct map map;
    struct fit_spec spec;
    double pedestal; /* a pixel value that a step should move into the offset before it rounds */

    /* What the aperture step found, before any later step took pixels away. */
    size_t valid_pixels;
    struct circle whole;
    double inner_share;
    bool trimmed_within; /* these three are as in struct pupil */
};

/* Makes a workspace with a lane of its own. It borrows the back end and the cache. NULL on
 * failure. */
struct workspace *workspace_new(struct backend *backend, struct cache *cache, struct error *err);
void workspace_free(struct workspace *ws); /* accepts NULL */

/* Gives up the loaded frame, its plan, and the memory that they took. */
void workspace_release_memory(struct workspace *ws);

/* A map's samples in the back end's memory. A copy lasts until another map is loaded or fitted. */
bool map_on_backend(struct workspace *ws, const struct map *map, struct frame *frame,
                    struct error *err);

/*
 * Fits a part, and adds to *warnings unless that is NULL. The workspace remembers its last map and
 * its last fit, so asking again costs nothing. The result lasts until the next fit. NULL on
 * failure.
 */
const struct fit_result *fit_part(struct workspace *ws, const struct part *part,
                                  struct warnings *warnings, struct error *err);

/* The two halves of fit_part, which always do their work anew. The frame is borrowed until the
 * last pass over it. */
bool fit_load(struct workspace *ws, const struct frame *frame, struct error *err);
bool fit_loaded(struct workspace *ws, const struct fit_spec *spec, struct fit_result *result,
                struct warnings *warnings, struct error *err);

/* These describe the last fit that succeeded, until the next fit or a map of another size. */
const struct pupil *fit_pupil(const struct workspace *ws);
const struct bitmask *fit_pixels(const struct workspace *ws, struct error *err); /* as mask_fetch */
bool fit_is_cached(const struct workspace *ws); /* if not, its mask is unlikely to come again */
const struct probes *fit_probes(const struct workspace *ws); /* if its spec asked for them */
const struct passes *fit_passes(const struct workspace *ws);

/*
 * Draws a view of the last fit into `pixels`, which are as many as the frame's and in either
 * memory, and describes them in *drawn. They lack an offset, and those of the surface have no mean.
 * They are nanometres unless that would pass the range of float32.
 */
bool fit_render(struct workspace *ws, enum fit_view view, float *pixels, struct frame *drawn,
                struct error *err);
