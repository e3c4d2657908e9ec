/* A simulated bench that writes its maps into a new folder. */
#pragma once

#include "client/flatctl/flatctl.h"
#include "optics/simulate.h"

struct bench {
    const char *folder;
    struct simulation blank; /* the frame, its aperture, its noise and its dropouts */
    uint64_t random;
    enum outcome outcome; /* after a failure, nothing more is written */

    uint8_t *file;
    float *heights, *layer; /* the first is in the file, and is the map that is being made */
};

/* Call bench_close afterwards, whatever happens. */
void bench_open(struct bench *bench, const char *folder, const struct simulation *blank,
                uint64_t seed);
enum outcome bench_close(struct bench *bench);

/* A surface's terms, at unit RMS and in ANSI's order. */
enum { BENCH_ORDER = 24, BENCH_TERMS = (BENCH_ORDER + 1) * (BENCH_ORDER + 2) / 2 };

/* About 5 nm RMS of figure and 0.5 nm of finer structure, times `size`. */
void bench_polish(struct bench *bench, double size, double *terms);

/* Adds weight x a surface on this circle, which need not lie within the frame. Beyond it the map
 * has no data. */
void bench_add(struct bench *bench, double weight, const double *terms, struct circle circle);

/* These save the map and begin another: as it is, or as it is measured, with a plane of alignment,
 * noise and dropouts. */
void bench_save_truth(struct bench *bench, const char *name);
void bench_save_measured(struct bench *bench, const char *name, double alignment_nm);

void bench_save_text(struct bench *bench, const char *name, const char *text);
