/* The options of a measurement, and of its map. */
#pragma once

#include "optics/fit.h"
#include "proto/geometry_options.h"

enum { LABEL_MAX = 255, RESOURCE_NAME_MAX = 63, FLAT_NAME_MAX = 31 };
enum { NODE_MAX = 63, ID_SIZE = NODE_MAX + 16 };
enum keep { KEEP_RESULT, KEEP_FRAME, KEEP_NONE };

struct measure_options {
    struct input_options input;
    struct fit_spec fit;
    int solver;
    char source[LABEL_MAX + 1], part[LABEL_MAX + 1];
    char mask[RESOURCE_NAME_MAX + 1], profile[RESOURCE_NAME_MAX + 1];
    char reference[RESOURCE_NAME_MAX + 1 + FLAT_NAME_MAX + 1]; /* NAME/FLAT */
    struct aperture reference_circle;
    char subtract[ID_SIZE];
    int keep; /* enum keep */
    bool wait;
    char key[LABEL_MAX + 1];
};

struct map_options {
    int view;   /* enum map_view */
    int format; /* in exporters */
    double pixel_mm;
};

extern const struct option_table measure_option_table, map_option_table, flat_map_option_table,
    terms_option_table;

/* Those measurement options that say where a frame has data. */
extern const struct option_table mask_option_table;

extern const char *const map_views[5];
extern const char *const precision_names[3];
extern const char *const normalization_names[2];

/* Also checks the options against each other, and completes the fit's spec. */
bool measure_options_parse(const struct settings *settings, struct measure_options *options,
                           struct error *err);
