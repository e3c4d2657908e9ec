/* A step makes one part from another. docs/conditioning.md says what each does for a user. */
#pragma once

#include "optics/fit/part.h"
#include "optics/phase/join.h"
#include "optics/steps/recipe.h"

/* Every step, in the order in which they run. Each is defined as step_NAME in this folder. */
/* clang-format off */
#define STEPS(X) \
    X(stretch) X(demodulate) X(single_frame) X(part) X(unwrap) X(sign) X(subtract) X(threshold) X(reshape) X(aperture) \
    X(incidence) X(conic) X(clip) X(shadows) X(fill) X(filter) X(rescale)
/* clang-format on */

/* The pipeline has work of its own between these; see optics/pipeline.c. */
enum stage {
    STAGE_PHASE,      /* makes one part's heights of what the camera saw */
    STAGE_CORRECTION, /* takes errors off the heights, on the camera's grid */
    STAGE_APERTURE,   /* chooses the pixels and their circle */
    STAGE_FIGURE, /* once the frame has been screened, makes the part's own error of what the bench
                     saw */
    STAGE_OUTLIERS, /* drops pixels by the fit */
    STAGE_HEIGHTS,  /* works on the pixels that are left; the only stage that never runs twice */
};

enum step_flags {
    STEP_NEEDS_GRID = 1, /* it cannot work on scattered points */
    STEP_CONDITIONS = 2, /* the result then has a `conditioning` block */
    STEP_ALTERS = 4,     /* afterwards, a pixel no longer says what one pixel of the camera saw */
    STEP_CONVERTS = 8,   /* afterwards, the heights are no longer those that the bench saw */
};

enum { MOST_COUNTS = 16 };

/* What the steps have to say. Start zeroed, and release with report_clear. */
struct report {
    struct warnings warnings;
    struct count {
        const char *name; /* in the result's `conditioning`; NULL ends the list */
        size_t values[2]; /* one number, or two if the second is not 0 */
    } counts[MOST_COUNTS];
    struct phase_report {
        size_t breaks; /* in the whole frame, and once it has been screened, in the pupil */
        struct joining joining;
        struct fringe_model model;
        struct fringe_quality quality;
        bool sign_is_known; /* from the steps that were given */
    } phase;
    int parts;      /* in the frame, if they were counted */
    double null_nm; /* the leading spherical term of a conic's departure, at unit peak */
    double level;   /* the pixel value that the pipeline took off as a pedestal */

    /* What the part lost on the way. Its spec borrows these. */
    struct mask *uncovered; /* measured */
    struct selection selection;
};

struct step {
    const char *name; /* for messages: its options, or what they ask for */
    enum stage stage;
    unsigned flags;    /* a set of enum step_flags */
    const char *count; /* NULL, or one that every report has, and that is 0 unless it runs */

    bool (*given)(const struct recipe *recipe);
    /* Optional: what can be refused before the frame is decoded. */
    bool (*check)(const struct recipe *recipe, double pixel_mm, struct error *err);
    /* *out starts as a copy of *in. If it gets other samples, the pipeline frees the old ones. */
    bool (*run)(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err);
};

#define X(name) extern const struct step step_##name;
STEPS(X)
#undef X

/* The list above, and then NULL. */
extern const struct step *const steps[];

/* The first step that the recipe asks for and that has one of these flags, or NULL. */
const struct step *recipe_step_with(const struct recipe *recipe, unsigned flags);

/* Runs the check of each step that the recipe asks for. */
bool recipe_check(const struct recipe *recipe, double pixel_mm, struct error *err);

/* Sets the count of that name, which must outlast the report. */
void report_count(struct report *report, const char *name, size_t first, size_t second);

/* Warns if `what` kept notably less than the whole part. */
void report_share(struct report *report, const char *what, double share);

void report_clear(struct report *report);

/*
 * For a step after the aperture's. Gives the part a map that holds only the pixels which take part,
 * and a circle that no longer moves, and fits it. NULL on failure.
 */
const struct fit_result *part_refit(struct workspace *ws, struct part *part, struct map map,
                                    struct circle circle, struct error *err);

/* The part without the options that refer to the grid it will be reshaped to, and with a plain fit.
 */
struct part part_unshaped(const struct part *part);

/* Fits the part as the aperture will, if that is on the camera's grid, and otherwise unshaped. */
bool fit_ahead(struct workspace *ws, const struct recipe *recipe, const struct part *part,
               struct part *fitted, struct error *err);

/* If *err says that too few pixels are left, names the step as the cause. Returns false. */
bool error_left_too_few(struct error *err, const char *step, const char *cure);
