/*
 * jansson, without its traps: it drops NaN and bad UTF-8 silently, and prints 0.1 with 17 digits.
 */
#pragma once

#include "optics/base/error.h"

#include <jansson.h>
#include <stdalign.h>
#include <stddef.h>

/* The most JSON that is parsed. A parsed document can take 80 times its text. */
enum { JSON_MAX_BYTES = 64 * 1024 };

enum { NUMBER_TEXT_SIZE = 32 };

/*
 * Lets the functions below notice every allocation that fails in jansson. It sets jansson's
 * allocator for the whole process, so a program calls it as it starts, and libflatd never does.
 */
void json_watch_allocations(void);

/* Room for the hundreds of small values of one document. What does not fit goes to malloc. */
struct json_scratch {
    size_t used;
    alignas(max_align_t) char bytes[48 * 1024];
};

/*
 * Between these two, a program that watches allocations makes this thread's values in `memory`.
 * Release them all before the end, and add none to a value that was made earlier. They do not nest.
 */
void json_scratch_begin(struct json_scratch *memory);
void json_scratch_end(void);

/* null when the value is not finite. */
json_t *json_finite(double value);

/* Rounded to a microsecond. */
json_t *json_milliseconds(double value);

/* The member at a path such as "metrics.bands[2].rms_nm", or NULL. */
json_t *json_at(json_t *value, const char *path);

/* NaN for anything else, so that nothing missing reads as a zero. */
double json_number_or_nan(const json_t *value);

/* Bytes that are not UTF-8 become U+FFFD. null for NULL or empty text. */
json_t *json_text(const char *text);

/* Takes both references. NULL, and no array with a hole in it, when either is NULL. */
json_t *json_append(json_t *array, json_t *item);

/* Takes both references. NULL when either is. */
json_t *json_merge(json_t *object, json_t *more);

/* Compact, ending in a newline. Takes the reference. NULL when memory runs out; else free() it. */
char *json_finish(json_t *value);

/* An object with no repeated key. `what` names the text in errors. NULL on failure. */
json_t *json_parse_object(const void *text, size_t size, const char *what, struct error *err);

/* As json_parse_object, with another limit than JSON_MAX_BYTES. */
json_t *json_parse_within(const void *text, size_t size, size_t limit, const char *what,
                          struct error *err);

/* As json_parse_within, for text that is known to be UTF-8 with no byte-order mark. */
json_t *json_parse_utf8(const void *text, size_t size, size_t limit, const char *what,
                        struct error *err);

/* JSON that flatd wrote, of any size. NULL when memory runs out. */
json_t *json_parse_own(const char *text);

/* The value in as few digits as read back exactly. Returns `text`. */
char *number_text(double value, char text[NUMBER_TEXT_SIZE]);
