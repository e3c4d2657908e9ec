#include "proto/base/json.h"

#include "optics/base/common.h"
#include "proto/base/json_print.h"

#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/*
 * Of arrays and objects within each other. What comes in may be stored, and served inside other
 * JSON, so this is far below the depth at which any reader gives up.
 */
enum { MOST_LEVELS = 32 };

json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value + 0.0) : json_null(); /* -0 + 0 is 0 */
}

/* jansson passes over some failed allocations, and then misreads or drops part of a string. */
static _Thread_local bool starved;

static _Thread_local struct json_scratch *scratch;

static void *watched_malloc(size_t size)
{
    if (scratch && size < sizeof scratch->bytes - scratch->used) {
        void *piece = scratch->bytes + scratch->used;
        scratch->used += round_up(size, alignof(max_align_t));
        return piece;
    }
    void *memory = malloc(size);
    starved |= !memory;
    return memory;
}

static void watched_free(void *memory)
{
    if (!scratch || (uintptr_t)memory - (uintptr_t)scratch->bytes >= sizeof scratch->bytes)
        free(memory);
}

void json_watch_allocations(void)
{
    json_set_alloc_funcs(watched_malloc, watched_free);
}

void json_scratch_begin(struct json_scratch *memory)
{
    assert(!scratch);
    memory->used = 0;
    scratch = memory;
}

void json_scratch_end(void)
{
    scratch = NULL;
}

static json_t *load(const char *text, size_t size, json_error_t *why, bool *ran_out)
{
    bool before = starved;
    starved = false;
    json_t *value = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, why);
    *ran_out = starved;
    starved = before;
    if (!*ran_out)
        return value;
    json_decref(value);
    return NULL;
}

json_t *json_parse_own(const char *text)
{
    bool ran_out;
    return load(text, strlen(text), NULL, &ran_out);
}

json_t *json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_merge(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *json_milliseconds(double value)
{
    return json_finite(round(value * 1e3) / 1e3);
}

json_t *json_at(json_t *value, const char *path)
{
    while (value && *path) {
        size_t length = strcspn(path + 1, ".[") + 1;
        value = *path == '['   ? json_array_get(value, strtoul(path + 1, NULL, 10))
                : *path == '.' ? json_object_getn(value, path + 1, length - 1)
                               : json_object_getn(value, path, length);
        path += length;
    }
    return value;
}

double json_number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

char *number_text(double value, char text[NUMBER_TEXT_SIZE])
{
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        strfromd(text, NUMBER_TEXT_SIZE, formats[i], value);
        if (strtod(text, NULL) == value)
            break;
    }
    return text;
}

char *json_finish(json_t *value)
{
    struct text text = {0};
    json_print(value, &text);
    text_append(&text, "\n", 1);
    char *fitted = !text.failed && !starved ? realloc(text.data, text.size + 1) : NULL;
    json_decref(value);
    starved = false;
    if (!fitted)
        free(text.data);
    return fitted;
}

static bool nests_within(json_t *value, int levels)
{
    if (!json_is_array(value) && !json_is_object(value))
        return true;
    bool within = levels > 0;
    for (size_t i = 0; within && i < json_array_size(value); i++)
        within = nests_within(json_array_get(value, i), levels - 1);
    for (void *at = json_object_iter(value); within && at; at = json_object_iter_next(value, at))
        within = nests_within(json_object_iter_value(at), levels - 1);
    return within;
}

json_t *json_parse_utf8(const void *text, size_t size, size_t limit, const char *what,
                        struct error *err)
{
    if (size > limit) {
        error_set(err, ERR_TOO_LARGE, "%s is %zu bytes; the limit for JSON is %zu", what, size,
                  limit);
        return NULL;
    }
    json_error_t why;
    bool ran_out;
    json_t *value = load(size ? text : "", size, &why, &ran_out);
    if (json_is_object(value) && nests_within(value, MOST_LEVELS))
        return value;
    if (ran_out)
        error_no_memory(err);
    else if (json_is_object(value) ||
             (!value && json_error_code(&why) == json_error_stack_overflow))
        error_set(err, ERR_BAD_REQUEST, "%s nests too deeply; the limit for JSON is %d levels",
                  what, MOST_LEVELS);
    else if (value)
        error_set(err, ERR_BAD_REQUEST, "%s must be a JSON object", what);
    else
        error_set(err, ERR_BAD_REQUEST, "%s is not JSON: %s, at byte %d", what, why.text,
                  why.position);
    json_decref(value);
    return NULL;
}
