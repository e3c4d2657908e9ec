/* Names and values as text, on their way from a query, a JSON object, a file or a command line. */
#pragma once

#include "proto/base/json.h"

enum { SETTINGS_MAX = 100 };

struct setting {
    char *name, *value;
};

/* Start zeroed. Owns its text. */
struct settings {
    int count;
    struct setting items[SETTINGS_MAX];
};

/* Names ignore letter case, and take '-' for '_'. */
bool names_equal(const char *a, const char *b);

/* Refuses a name that is already there. */
bool settings_add(struct settings *settings, const char *name, const char *value,
                  struct error *err);

/* Replaces it. */
bool settings_put(struct settings *settings, const char *name, const char *value,
                  struct error *err);

/* Numbers and booleans become text, arrays become lists with commas, and null is left out. */
bool settings_add_json(struct settings *settings, json_t *object, struct error *err);

/* Puts each of `top`'s. */
bool settings_overlay(struct settings *settings, const struct settings *top, struct error *err);

/* An object of strings; NULL when memory runs out or a value is not UTF-8. */
json_t *settings_to_json(const struct settings *settings);

/* Adds the members of a JSON object given as text. `what` names it in errors. */
bool settings_add_text(struct settings *settings, const void *text, size_t size, const char *what,
                       struct error *err);

/* NULL when it is absent. */
const char *settings_get(const struct settings *settings, const char *name);

void settings_remove(struct settings *settings, const char *name);
void settings_clear(struct settings *settings);
