#include "proto/base/json_print.h"

#include "proto/base/json.h"

#include <stdlib.h>
#include <string.h>

static void put(struct text *text, const char *word)
{
    text_append(text, word, strlen(word));
}

static int put_piece(const char *piece, size_t size, void *text)
{
    text_append(text, piece, size);
    return 0;
}

/* Not by printf, which is several times slower once a library has hooked it, as Fortran's does. */
static void print_integer(json_int_t value, struct text *text)
{
    char digits[NUMBER_TEXT_SIZE], *end = digits + sizeof digits, *first = end;
    for (json_int_t left = value; left != 0 || first == end; left /= 10)
        *--first = (char)('0' + llabs(left % 10));
    if (value < 0)
        *--first = '-';
    text_append(text, first, end - first);
}

/* Turns 1e+22 into 1e22, and 1e-07 into 1e-7. */
static void trim_exponent(char *exponent)
{
    char *digits = exponent + (*exponent == '-');
    const char *kept = digits + strspn(digits, "+0");
    memmove(digits, kept, strlen(kept) + 1);
}

/* With 17 digits, unless a run of zeros or nines shows that fewer may read back the same. */
static void print_real(double value, struct text *text)
{
    char full[NUMBER_TEXT_SIZE], shorter[NUMBER_TEXT_SIZE];
    int length = strfromd(full, sizeof full, "%.17g", value);
    char *exponent = strchr(full, 'e');
    if (exponent)
        trim_exponent(exponent + 1);
    else if (!strchr(full, '.'))
        memcpy(full + length, ".0", sizeof ".0"); /* or it would read back as an integer */
    bool shortens = strlen(full) > 17 && strchr(full, '.') &&
                    (strstr(full, "0000") || strstr(full, "9999")) &&
                    strlen(number_text(value, shorter)) < strlen(full);
    put(text, shortens ? shorter : full);
}

/* Whatever is not plain ASCII is left to jansson to check and escape. */
static void print_string(const char *string, size_t size, struct text *text)
{
    bool plain = true;
    for (const char *c = string; c < string + size; c++)
        plain &= *c >= ' ' && *c <= '~' && *c != '"' && *c != '\\';
    if (plain) {
        put(text, "\"");
        text_append(text, string, size);
        put(text, "\"");
        return;
    }
    json_t *value = json_stringn(string, size);
    if (json_dump_callback(value, put_piece, text, JSON_ENCODE_ANY) != 0)
        text->failed = true;
    json_decref(value);
}

static void print_array(json_t *array, struct text *text)
{
    put(text, "[");
    for (size_t i = 0, count = json_array_size(array); i < count; i++) {
        if (i > 0)
            put(text, ",");
        json_print(json_array_get(array, i), text);
    }
    put(text, "]");
}

static void print_object(json_t *object, struct text *text)
{
    const char *name;
    json_t *value;
    int count = 0;
    put(text, "{");
    json_object_foreach (object, name, value) {
        if (count++ > 0)
            put(text, ",");
        print_string(name, strlen(name), text);
        put(text, ":");
        json_print(value, text);
    }
    put(text, "}");
}

void json_print(json_t *value, struct text *text)
{
    if (!value)
        text->failed = true;
    else if (json_is_object(value))
        print_object(value, text);
    else if (json_is_array(value))
        print_array(value, text);
    else if (json_is_string(value))
        print_string(json_string_value(value), json_string_length(value), text);
    else if (json_is_integer(value))
        print_integer(json_integer_value(value), text);
    else if (json_is_real(value))
        print_real(json_real_value(value), text);
    else
        put(text, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
}
