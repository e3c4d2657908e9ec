/* The options of a measurement. */
#pragma once

#include "optics/steps/step.h"
#include "proto/measurement/callout.h"
#include "proto/measurement/list_options.h"

enum { LABEL_MAX = 255, RESOURCE_NAME_MAX = 63, FLAT_NAME_MAX = 31 };
enum { NODE_MAX = 63, ID_SIZE = NODE_MAX + 16 };
#define LEAST_INDEX 1.01
#define MOST_INDEX 10
enum keep { KEEP_AUTO, KEEP_RESULT, KEEP_FRAME, KEEP_NONE };

/* The names that users give a measurement. Each is an option, a field of results and a filter. */
enum label { LABEL_SOURCE, LABEL_PART, LABEL_LOT, LABEL_OPERATOR, LABEL_DRAWING, LABEL_COUNT };
extern const char *const label_names[LABEL_COUNT];

/* The option of each correction. */
extern const char *const correction_names[CORRECTION_KINDS];

struct measure_options {
    struct input_options input;
    struct recipe recipe;
    char basis[RESOURCE_NAME_MAX + 1]; /* a built-in one, or a stored one */
    int zernike_terms;

    struct metric_spec metrics;
    char limits_text[LIMITS_TEXT_MAX + 1], callout[CALLOUT_TEXT_MAX + 1];
    char uncertainty[LIMITS_TEXT_MAX + 1];
    double callout_wavelength_nm, use_wavelength_nm;
    warning_set accept;
    struct limits limits; /* from those three texts */
    bool callout_of_wavefront;
    char labels[LABEL_COUNT][LABEL_MAX + 1];
    char mask[RESOURCE_NAME_MAX + 1], profile[RESOURCE_NAME_MAX + 1];
    char reference[RESOURCE_NAME_MAX + 1 + FLAT_NAME_MAX + 1]; /* NAME/FLAT */
    struct aperture reference_circle;
    char subtract[ID_SIZE];
    double correction_scales[CORRECTION_KINDS]; /* as a stored result gives them */
    int keep;                                   /* enum keep */
    bool draft, wait;
    char key[LABEL_MAX + 1];
};

extern const struct option_table measure_option_table;

/* Those measurement options that say where a frame has data. */
extern const struct option_table mask_option_table;

extern const char *const precision_names[3];
extern const char *const normalization_names[2];
extern const char *const quantity_names[2];
extern const char *const flip_names[2];
extern const char *const alignment_names[3];  /* enum alignment */
extern const char *const refinement_names[2]; /* of a stitch */

/* Whether the option `basis` takes this for a built-in one. */
bool basis_is_built_in(const char *name);

/* Also checks the options against each other, and completes the fit's spec. */
bool measure_options_parse(const struct settings *settings, struct measure_options *options,
                           struct error *err);

/* Refuses what needs a pixel size that the frame lacks, and warns of options that do nothing. */
bool measure_options_check_frame(const struct measure_options *options, struct grid grid,
                                 struct warnings *warnings, struct error *err);
