/* Errors as values. Their codes are stable: programs outside match on them. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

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
    X(STORE_REPLACED, "store_replaced", 409, "The seq is of a store that has since been replaced") \
    X(FRAME_GONE, "frame_gone", 410, "The measurement's frame is no longer held")                  \
    X(PRECONDITION_FAILED, "precondition_failed", 412, "If-Match or If-None-Match does not hold")  \
    X(TOO_LARGE, "too_large", 413, "The input is past a limit")                                    \
    X(UNKNOWN_FORMAT, "unknown_format", 415, "The body is in no format that flatd reads")          \
    X(WRONG_NODE, "wrong_node", 421, "The request names another node")                             \
    X(LENGTH_MISMATCH, "length_mismatch", 422, "The body's length does not match its shape")       \
    X(DAMAGED_FRAME, "damaged_frame", 422, "The file is cut short or contradicts itself")          \
    X(BAD_SHAPE, "bad_shape", 422, "The frame is too small or not two-dimensional")                \
    X(AMBIGUOUS, "ambiguous", 422,                                                                 \
      "The input can be read in two ways, and an option must say which")                           \
    X(DECODER_FAILED, "decoder_failed", 422, "The file crashed its decoder, or took too long")     \
    X(NOT_HEIGHTS, "not_heights", 422, "The values are wrapped phase, or of another type")         \
    X(NO_FRINGES, "no_fringes", 422, "The frames hold no fringes whose phase can be found")        \
    X(NO_VALID_PIXELS, "no_valid_pixels", 422, "No pixel takes part in the fit")                   \
    X(TOO_FEW_PIXELS, "too_few_pixels", 422, "Too few pixels take part for the terms")             \
    X(ILL_CONDITIONED, "ill_conditioned", 422, "The pixels cannot tell the terms apart")           \
    X(MASK_MISMATCH, "mask_mismatch", 422, "The mask and the frame differ in size")                \
    X(GRID_MISMATCH, "grid_mismatch", 422, "The frames are not on one camera grid")                \
    X(NO_OVERLAP, "no_overlap", 422, "The maps do not cover the same part of the camera")          \
    X(TOO_MANY_HOLES, "too_many_holes", 422, "A map lacks more than 1% of the common circle")      \
    X(UNDETERMINED, "undetermined", 422, "The measurements cannot give what is asked of them")     \
    X(CLOSURE_FAILED, "closure_failed", 422, "The reference's set failed its closure check")       \
    X(JOB_FAILED, "job_failed", 422, "The job has failed, and asking again will not help")         \
    X(KEY_REUSED, "key_reused", 422, "The retry key belongs to another frame or other options")    \
    X(BUSY, "busy", 429, "The queue or the frame pool is full")                                    \
    X(CANCELLED, "cancelled", 499,                                                                 \
      "The client left before the answer; only the metrics show this")                             \
    X(BACKEND_FAILURE, "backend_failure", 500, "The back end failed")                              \
    X(SYSTEM_FAILURE, "system_failure", 500, "The operating system refused a resource")            \
    X(JOB_CRASHED, "job_crashed", 500, "The job brought the daemon down twice")                    \
    X(STORAGE_FAILURE, "storage_failure", 503, "The disk is full or failing")                      \
    X(STORE_DAMAGED, "store_damaged", 503, "The state folder is damaged or has been removed")      \
    X(BACKEND_LOST, "backend_lost", 503, "The GPU context is lost, and the daemon must restart")   \
    X(OUT_OF_MEMORY, "out_of_memory", 503, "Host or GPU memory ran out")                           \
    X(NOT_READY, "not_ready", 503, "The daemon is still warming up")                               \
    X(STOPPING, "stopping", 503, "The daemon is shutting down")

#define X(name, ...) ERR_##name,
enum error_code { ERROR_CODES(X) ERROR_CODE_COUNT };
#undef X

struct error_info {
    const char *code;
    int status;
    const char *meaning;
};

extern const struct error_info error_codes[ERROR_CODE_COUNT];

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
/* Keeps the code, and puts more text and a colon before the message. */
#define error_prefix(err, format, ...)                                                             \
    error_set(err, (err)->code, format ": %s", __VA_ARGS__, (err)->message)
#define error_no_memory(err) error_set(err, ERR_OUT_OF_MEMORY, "memory ran out; try again later")
#define error_stopping(err)                                                                        \
    error_set(err, ERR_STOPPING, "the daemon is stopping; send this again later")

static inline bool error_false(void)
{
    return false;
}

/* As calloc, but fills *err when it returns NULL. */
static inline void *alloc_zeroed(size_t bytes, struct error *err)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        error_no_memory(err);
    return memory;
}
