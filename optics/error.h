/* Errors and warnings as values. Their codes are stable: programs outside match on them. */
#pragma once

#include <stdbool.h>

/* Each list stands once, in the layer that all the others can include. */

/* name, code, HTTP status, meaning */
#define ERROR_CODES(X)                                                                             \
    X(BAD_REQUEST, "bad_request", 400, "The request is malformed")                                 \
    X(UNKNOWN_OPTION, "unknown_option", 400, "No option has that name")                            \
    X(BAD_OPTION, "bad_option", 400, "An option has a value that it cannot take")                  \
    X(EMPTY_BODY, "empty_body", 400, "The request holds no frame")                                 \
    X(UNAUTHORIZED, "unauthorized", 401, "The request has no valid token")                         \
    X(FORBIDDEN, "forbidden", 403, "This caller may not do that")                                  \
    X(NOT_FOUND, "not_found", 404, "No such route, or nothing of that id or name")                 \
    X(METHOD_NOT_ALLOWED, "method_not_allowed", 405, "The route does not take that method")        \
    X(NOT_FINISHED, "not_finished", 409, "The work is still queued or running")                    \
    X(NAME_TAKEN, "name_taken", 409, "Another calibration has that name")                          \
    X(IN_USE, "in_use", 409, "A stored measurement depends on it")                                 \
    X(FRAME_GONE, "frame_gone", 410, "The measurement's frame is no longer held")                  \
    X(TOO_LARGE, "too_large", 413, "The input is past a limit")                                    \
    X(UNKNOWN_FORMAT, "unknown_format", 415, "The body is in no format that flatd reads")          \
    X(WRONG_NODE, "wrong_node", 421, "The request names another node")                             \
    X(LENGTH_MISMATCH, "length_mismatch", 422, "The body's length does not match its shape")       \
    X(DAMAGED_FRAME, "damaged_frame", 422, "The file is cut short or contradicts itself")          \
    X(BAD_SHAPE, "bad_shape", 422, "The frame is too small or not two-dimensional")                \
    X(AMBIGUOUS, "ambiguous", 422,                                                                 \
      "The file can be read in two ways, and an option must say which")                            \
    X(DECODER_FAILED, "decoder_failed", 422, "The file crashed its decoder, or took too long")     \
    X(NO_VALID_PIXELS, "no_valid_pixels", 422, "No pixel takes part in the fit")                   \
    X(TOO_FEW_PIXELS, "too_few_pixels", 422, "Too few pixels take part for the terms")             \
    X(ILL_CONDITIONED, "ill_conditioned", 422, "The pixels cannot tell the terms apart")           \
    X(MASK_MISMATCH, "mask_mismatch", 422, "The mask and the frame differ in size")                \
    X(GRID_MISMATCH, "grid_mismatch", 422, "The frames are not on one camera grid")                \
    X(NO_OVERLAP, "no_overlap", 422, "The maps do not cover the same part of the camera")          \
    X(TOO_MANY_HOLES, "too_many_holes", 422, "A map lacks more than 1% of the common circle")      \
    X(UNDETERMINED, "undetermined", 422, "The measurements cannot give what is asked of them")     \
    X(JOB_FAILED, "job_failed", 422, "The job has failed, and asking again will not help")         \
    X(KEY_REUSED, "key_reused", 422, "The retry key belongs to another frame or other options")    \
    X(BUSY, "busy", 429, "The queue or the frame pool is full")                                    \
    X(BACKEND_FAILURE, "backend_failure", 500, "The back end failed")                              \
    X(SYSTEM_FAILURE, "system_failure", 500, "The operating system refused a resource")            \
    X(JOB_CRASHED, "job_crashed", 500, "The job brought the daemon down twice")                    \
    X(STORAGE_FAILURE, "storage_failure", 503, "The disk is full or failing")                      \
    X(BACKEND_LOST, "backend_lost", 503, "The GPU context is lost, and the daemon must restart")   \
    X(OUT_OF_MEMORY, "out_of_memory", 503, "Host or GPU memory ran out")                           \
    X(NOT_READY, "not_ready", 503, "The daemon is still warming up")                               \
    X(STOPPING, "stopping", 503, "The daemon is shutting down")

/* name, code, meaning */
#define WARNING_CODES(X)                                                                           \
    X(UNIT_ASSUMED, "unit_assumed", "The frame names no unit, so it was read as nanometres")       \
    X(WEDGE_ASSUMED, "wedge_assumed",                                                              \
      "The file does not settle whether its heights are of the surface")                           \
    X(WAVELENGTH_ASSUMED, "wavelength_assumed", "The file is in waves, but names no wavelength")   \
    X(LAYOUT_ASSUMED, "layout_assumed",                                                            \
      "Which rows and columns of a table are heights is in doubt")                                 \
    X(MAYBE_TRUNCATED, "maybe_truncated", "The file's last number may have been cut short")        \
    X(OPTION_IGNORED, "option_ignored", "An option cannot apply to this frame")                    \
    X(CONSTANT_BORDER, "constant_border", "Padding around the part was fitted as surface")         \
    X(STRAY_PIXELS, "stray_pixels", "A few pixels apart from the part set its outline")            \
    X(TERMS_REDUCED, "terms_reduced", "The aperture carries fewer than 36 terms")                  \
    X(ILL_CONDITIONED, "ill_conditioned", "The coefficients are sensitive to noise")               \
    X(PRECISION_RAISED, "precision_raised", "Mixed precision was too coarse, so double was used")  \
    X(CACHE_TOO_SMALL, "cache_too_small", "The dense solver cannot keep all that it needs warm")   \
    X(TARGET_MISSED, "target_missed", "No number of terms leaves a residual within the target")    \
    X(METRIC_SKIPPED, "metric_skipped", "A metric that the frame cannot give was left out")        \
    X(PART_LEFT_OUT, "part_left_out", "A step or a metric saw only some of the part")              \
    X(FORM_FILTERED, "form_filtered", "Figures of form were taken after a high-pass")              \
    X(FIGURE_LEAKS, "figure_leaks", "Low-order figure adds to a band of the PSD")                  \
    X(PLANE_LEAKS, "plane_leaks", "Piston or tilt that was not fitted may be in the modes")        \
    X(NOT_COVERED, "not_covered", "Pixels outside what was subtracted became no data")             \
    X(REFERENCE_DOUBTFUL, "reference_doubtful", "The calibration has a warning that matters here") \
    X(TREATED_DIFFERENTLY, "treated_differently",                                                  \
      "What was subtracted was read or corrected otherwise")                                       \
    X(MAPS_REPEATED, "maps_repeated", "An average took one frame more than once")                  \
    X(OUTLIERS_REJECTED, "outliers_rejected", "An average left out whole maps")                    \
    X(CLOSURE_FAILED, "closure_failed", "No set of flats explains the maps within the limit")      \
    X(CLOSURE_UNCHECKED, "closure_unchecked", "The set has no redundancy to check itself with")    \
    X(LIKELY_CAUSE, "likely_cause", "The set closes far better if a mistake is undone")            \
    X(UNOBSERVABLE, "unobservable", "The set cannot see some terms")                               \
    X(WEAK_TERMS, "weak_terms", "The set magnifies noise in some terms")                           \
    X(BARELY_OBSERVABLE, "barely_observable",                                                      \
      "The set magnifies errors over ten times in some terms")                                     \
    X(DETAIL_UNOBSERVABLE, "detail_unobservable",                                                  \
      "The set cannot see some detail beyond its order")                                           \
    X(DETAIL_DISAGREES, "detail_disagrees", "A map has detail that the others do not bear out")    \
    X(NOISE_UNDERSTATED, "noise_understated", "Closure implies more noise than was assumed")       \
    X(HOLES_FILLED, "holes_filled", "Missing pixels were filled, for a calibration or a PSD")      \
    X(CIRCLE_REDUCED, "circle_reduced", "A gap in the rim of a map made the circle smaller")       \
    X(CENTRES_DIFFER, "centres_differ", "The maps' circles are not concentric")

#define X(name, ...) ERR_##name,
enum error_code { ERROR_CODES(X) ERROR_CODE_COUNT };
#undef X

#define X(name, ...) WARN_##name,
enum warning_code { WARNING_CODES(X) WARNING_CODE_COUNT };
#undef X

struct code_info {
    const char *code;
    int status; /* 0 for a warning */
    const char *meaning;
};

extern const struct code_info error_codes[ERROR_CODE_COUNT];
extern const struct code_info warning_codes[WARNING_CODE_COUNT];

enum { MESSAGE_SIZE = 400 };

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* The message says what was wrong and what would work. */
struct error {
    enum error_code code;
    char message[MESSAGE_SIZE];
};

PRINTF_LIKE(3) void error_format(struct error *err, enum error_code code, const char *format, ...);

/* These fill *err and give false. As macros, they let the static analyser see the false. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())
#define error_no_memory(err) error_set(err, ERR_OUT_OF_MEMORY, "memory ran out; try again later")
#define error_stopping(err)                                                                        \
    error_set(err, ERR_STOPPING, "the daemon is stopping; send this again later")

static inline bool error_false(void)
{
    return false;
}

/* At most one message a code; an empty message means no warning. Start zeroed. */
struct warnings {
    char message[WARNING_CODE_COUNT][MESSAGE_SIZE];
};

/* A second message under one code is joined to the first. */
PRINTF_LIKE(3)
void warning_add(struct warnings *warnings, enum warning_code code, const char *format, ...);

void warnings_merge(struct warnings *into, const struct warnings *from);
