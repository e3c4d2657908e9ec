#include "proto/options/settings.h"

#include "proto/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int folded(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

bool names_equal(const char *a, const char *b)
{
    for (; folded(*a) == folded(*b); a++, b++)
        if (!*a)
            return true;
    return false;
}

static int position_of(const struct settings *settings, const char *name)
{
    for (int i = 0; i < settings->count; i++)
        if (names_equal(settings->items[i].name, name))
            return i;
    return -1;
}

const char *settings_get(const struct settings *settings, const char *name)
{
    int at = position_of(settings, name);
    return at < 0 ? NULL : settings->items[at].value;
}

bool settings_add(struct settings *settings, const char *name, const char *value, struct error *err)
{
    if (settings_get(settings, name))
        return error_set(err, ERR_BAD_OPTION, "%.60s is given twice; give it once", name);
    if (settings->count == SETTINGS_MAX)
        return error_set(err, ERR_BAD_REQUEST, "there are more than %d options", SETTINGS_MAX);
    char *both = malloc(strlen(name) + strlen(value) + 2);
    if (!both)
        return error_no_memory(err);
    char *second = stpcpy(both, name) + 1;
    stpcpy(second, value);
    settings->items[settings->count++] = (struct setting){both, second};
    return true;
}

bool settings_put(struct settings *settings, const char *name, const char *value, struct error *err)
{
    settings_remove(settings, name);
    return settings_add(settings, name, value, err);
}

void settings_remove(struct settings *settings, const char *name)
{
    int at = position_of(settings, name);
    if (at < 0)
        return;
    free(settings->items[at].name);
    memmove(&settings->items[at], &settings->items[at + 1],
            (--settings->count - at) * sizeof *settings->items);
}

void settings_clear(struct settings *settings)
{
    while (settings->count > 0)
        free(settings->items[--settings->count].name);
}

static bool print_scalar(FILE *out, json_t *value)
{
    char number[NUMBER_TEXT_SIZE];
    if (json_is_string(value))
        fputs(json_string_value(value), out);
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        fputs(number_text(json_real_value(value), number), out);
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", out);
    else
        return false;
    return true;
}

static bool add_value(struct settings *settings, const char *name, json_t *value, struct error *err)
{
    struct text list;
    if (!text_open(&list))
        return error_no_memory(err);
    FILE *out = list.out;
    bool plain = json_is_array(value) || print_scalar(out, value);
    for (size_t i = 0; plain && i < json_array_size(value); i++) {
        fputs(i > 0 ? "," : "", out);
        plain = print_scalar(out, json_array_get(value, i));
    }
    char *text = text_finish(&list);
    bool ok =
        !text   ? error_no_memory(err)
        : plain ? settings_add(settings, name, text, err)
                : error_set(err, ERR_BAD_OPTION,
                            "%.60s must be a string, a number, a boolean or a list of them", name);
    free(text);
    return ok;
}

bool settings_add_json(struct settings *settings, json_t *object, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        if (!json_is_null(value) && !add_value(settings, name, value, err))
            return false;
    return true;
}

bool settings_add_text(struct settings *settings, const void *text, size_t size, const char *what,
                       struct error *err)
{
    json_t *object = json_parse_utf8(text, size, JSON_MAX_BYTES, what, err);
    bool ok = object && settings_add_json(settings, object, err);
    json_decref(object);
    return ok;
}

bool settings_overlay(struct settings *settings, const struct settings *top, struct error *err)
{
    for (int i = 0; i < top->count; i++)
        if (!settings_put(settings, top->items[i].name, top->items[i].value, err))
            return false;
    return true;
}

json_t *settings_to_json(const struct settings *settings)
{
    json_t *object = json_object();
    for (int i = 0; i < settings->count; i++)
        object = json_merge(object,
                            json_pack("{ss}", settings->items[i].name, settings->items[i].value));
    return object;
}
