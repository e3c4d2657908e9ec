/* The least-squares Zernike fit of a frame, with its PV and RMS. docs/engine.md has the method. */
#pragma once

#include "optics/fit/passes.h"

/* Fit the orders that lower the residual, whatever it then is. */
#define TARGET_PLATEAU (-1.0)

struct fit_spec {
    struct plan_spec plan;
    int normalization;    /* enum normalization */
    int precision;        /* enum precision */
    double target_rms_nm; /* fit only the orders that this needs; or TARGET_PLATEAU, or 0 */
    /* NULL, or a frame of the same size in the host's memory, to read for fitter_probes. */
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

/* Of values that have this spread about `mean`. */
struct pv_rms pv_rms_of(struct stats stats, double mean, size_t pixels, double scale_nm);

enum fit_view {
    FIT_SURFACE,
    FIT_WHOLE,
    FIT_RESIDUAL,
    FIT_REMOVED, /* the terms that the surface lacks */
    FIT_PUPIL,   /* the frame, where it takes part */
};

/* Fits one frame after another on one lane. One thread uses it at a time. */
struct fitter;

/* Borrows the back end and the cache. NULL on failure. */
struct fitter *fitter_new(struct backend *backend, struct cache *cache, struct error *err);
void fitter_free(struct fitter *fitter);

/* Gives up the loaded frame, its plan, and the memory that they took. */
void fitter_release_memory(struct fitter *fitter);

/* For other work on the same lane, after which a frame must be loaded again. */
const struct engine *fitter_engine(const struct fitter *fitter);

/* Starts the frame on its way to the back end. Its pixels are borrowed for the calls below. */
bool fitter_load(struct fitter *fitter, const struct frame *frame, struct error *err);

/* Fits the loaded frame, and adds to *warnings. */
bool fitter_fit(struct fitter *fitter, const struct fit_spec *spec, struct fit_result *result,
                struct warnings *warnings, struct error *err);

/* The pixels that took part in a fit that succeeded. Valid until the next fit or change of size. */
const struct bitmask *fitter_pupil(const struct fitter *fitter);

/* All that was found of them. */
const struct pupil *fitter_pupil_found(const struct fitter *fitter);

/* Of the last fit, if its spec asked for them. */
const struct probes *fitter_probes(const struct fitter *fitter);

/*
 * Draws a view of the last successful fit into `pixels`, which are as many as the frame's, and
 * describes them in *map. They lack an offset, and those of the surface have no mean. They are
 * nanometres unless that would pass the range of float32.
 */
bool fitter_render(struct fitter *fitter, enum fit_view view, float *pixels, struct frame *map,
                   struct error *err);

/* The loaded frame: as it was given, as the back end holds it, and as the last fit read it. */
const struct frame *fitter_frame(const struct fitter *fitter);
struct frame fitter_held(const struct fitter *fitter);
const struct passes *fitter_passes(const struct fitter *fitter);
