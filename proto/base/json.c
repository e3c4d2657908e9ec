#include "proto/base/json.h"

#include "proto/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value + 0.0) : json_null(); /* -0 + 0 is 0 */
}

/* jansson passes over some failed allocations, and then misreads or drops part of a string. */
static _Thread_local bool starved;

static void *watched_malloc(size_t size)
{
    void *memory = malloc(size);
    starved |= !memory;
    return memory;
}

void json_watch_allocations(void)
{
    json_set_alloc_funcs(watched_malloc, free);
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

double json_number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

char *number_text(double value, char text[NUMBER_TEXT_SIZE])
{
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, NUMBER_TEXT_SIZE, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    return text;
}

/* Copies one number, as 632.8 where jansson wrote 632.79999999999995. Never lengthens it. */
static char *copy_number(char *to, const char *number, size_t length)
{
    char shorter[NUMBER_TEXT_SIZE];
    if (length > 17 && memchr(number, '.', length) &&
        (memmem(number, length, "0000", 4) || memmem(number, length, "9999", 4))) {
        size_t new_length = strlen(number_text(strtod(number, NULL), shorter));
        if (new_length < length)
            return mempcpy(to, shorter, new_length);
    }
    return (char *)memmove(to, number, length) + length;
}

static int add_piece(const char *piece, size_t size, void *text)
{
    text_append(text, piece, size);
    return 0;
}

/* Not json_dumps: a program that uses libflatd may have given jansson an allocator of its own. */
char *json_finish(json_t *value)
{
    struct text text = {0};
    bool whole = json_dump_callback(value, add_piece, &text, JSON_COMPACT) == 0 && !starved;
    json_decref(value);
    starved = false;
    text_append(&text, "\n", 1);
    char *fitted = whole && !text.failed ? realloc(text.data, text.size + 1) : NULL;
    if (!fitted) {
        free(text.data);
        return NULL;
    }
    char *to = fitted;
    bool quoted = false;
    for (const char *from = fitted; *from;) {
        size_t digits = quoted ? 0 : strspn(from, "0123456789.e+-");
        if (digits > 0) {
            to = copy_number(to, from, digits);
            from += digits;
            continue;
        }
        if (*from == '\\')
            *to++ = *from++;
        else if (*from == '"')
            quoted = !quoted;
        *to++ = *from++;
    }
    *to = '\0';
    return fitted;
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
    if (json_is_object(value))
        return value;
    if (ran_out)
        error_no_memory(err);
    else if (value)
        error_set(err, ERR_BAD_REQUEST, "%s must be a JSON object", what);
    else
        error_set(err, ERR_BAD_REQUEST, "%s is not JSON: %s, at byte %d", what, why.text,
                  why.position);
    json_decref(value);
    return NULL;
}
