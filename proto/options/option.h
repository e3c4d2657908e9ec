/*
 * An option is declared once, as a row of a table. Parsing, range checks, the echo in a result,
 * --help and the reference page all walk the same rows.
 */
#pragma once

#include "optics/base/common.h"
#include "proto/options/settings.h"

#include <stdio.h>

struct option_def;
struct step;

enum { MOST_OPTION_WORDS = 4 };

struct option_type {
    /* False when the text is not a value of this type. It never sees one of the `words`. */
    bool (*parse)(const struct option_def *option, const char *text, void *field);
    /* null leaves the option out of the echo. */
    json_t *(*to_json)(const struct option_def *option, const void *field);

    /* What it takes, for people: `values` and then what `describe` prints. Either may be NULL. */
    void (*describe)(const struct option_def *option, FILE *out);
    const char *values;

    size_t size;       /* of `unset` and of each word's value, which go at the start of the field */
    const void *unset; /* the value of an option without a default, which is never echoed */

    /* Texts that stand for a value, and are its echo. One without a value unsets the option. */
    struct option_word {
        const char *text;
        const void *value;
    } words[MOST_OPTION_WORDS];
};

#define UNSET_AS(type, value)                                                                      \
    .size = sizeof(type), .unset = &(const type)                                                   \
    {                                                                                              \
        value                                                                                      \
    }

/* Words that switch an option off again, over a profile or in a re-analysis. */
/* clang-format off */
#define OFF_WORDS {.text = "none"}, {.text = ""}
#define OFF_OR_ZERO OFF_WORDS, {.text = "0"}
/* clang-format on */

/* The names of an enum's values, which may be one member of an array of structs. */
struct keywords {
    const char *const *first;
    size_t stride;
    int count;
};

#define KEYWORDS(array) .keywords = {(array), sizeof *(array), COUNT_OF(array)}
#define KEYWORDS_IN(array) .keywords = {&(array)[0].name, sizeof *(array), COUNT_OF(array)}

struct option_def {
    const char *name;
    const struct option_type *type;
    size_t offset;
    const char *fallback; /* the default, or NULL */
    const char *help;
    double min, max;
    struct keywords keywords;
    const struct step *step; /* the step that it switches on, if it shapes the measured map */
};

struct option_table {
    const struct option_def *rows;
    size_t count;
};

#define OPTION_TABLE(rows) {(rows), COUNT_OF(rows)}

enum { OPTION_UNSET = -1, OPTION_AUTO = 0 };

/* Each type, its field, and that field when unset. */
extern const struct option_type option_integer;         /* int; OPTION_UNSET */
extern const struct option_type option_integer_or_auto; /* int, or OPTION_AUTO */
extern const struct option_type option_number;          /* double; NaN */
extern const struct option_type option_boolean;         /* bool */
extern const struct option_type option_keyword;         /* int; OPTION_UNSET */
extern const struct option_type option_keyword_set;     /* unsigned, a bit for each keyword */
extern const struct option_type option_keyword_or_name; /* char[max + 1] */
extern const struct option_type option_text;            /* char[max + 1]; empty */
extern const struct option_type option_warning_set;     /* warning_set; empty */
extern const struct option_type option_invalid;         /* double, or INVALID_NONE; NaN */

/* These are zero while they are off. */
extern const struct option_type option_amount; /* double */
extern const struct option_type option_target; /* double, or TARGET_PLATEAU */
extern const struct option_type option_count;  /* int */
extern const struct option_type option_parts;  /* int, or PARTS_EACH */
extern const struct option_type option_flags;  /* unsigned, a bit for each keyword */

/* Those of option_text, for a type that only parses differently. */
json_t *option_text_to_json(const struct option_def *option, const void *field);
void option_text_describe(const struct option_def *option, FILE *out);

/* A finite decimal number with nothing but blanks around it. */
bool parse_number(const char *text, double *value);

const char *option_keyword_name(const struct option_def *option, int value);

/* A list of its keywords. NULL when memory runs out. */
json_t *option_keywords_json(const struct option_def *option);

/* NULL when the table has no such row. */
const struct option_def *options_find(const struct option_table *table, const char *name);

/* Levenshtein's distance, doubled; a name that merely lacks its ending ("wavelength") scores 1. */
int name_unlikeness(const char *typed, const char *name);

/* Fills *err with the nearest name in any of the tables, and returns false. */
bool options_refuse_name(const struct option_table *const *tables, int count, const char *name,
                         struct error *err);

/* What it takes, as in "top or bottom". */
void option_describe_values(const struct option_def *option, char text[MESSAGE_SIZE]);

bool option_set(const struct option_def *option, const char *text, void *values, struct error *err);

/* Sets every field of *values: the defaults, then the settings. */
bool options_parse(const struct option_table *table, const struct settings *settings, void *values,
                   struct error *err);

/* As options_parse, from the members of a JSON object. */
bool options_parse_json(const struct option_table *table, json_t *object, void *values,
                        struct error *err);

/* Sets only the fields that the settings name. */
bool options_apply(const struct option_table *table, const struct settings *settings, void *values,
                   struct error *err);

/* Every option that is set, in a form that parses back. */
json_t *options_to_json(const struct option_table *table, const void *values);

enum { OPTION_DESCRIPTION_SIZE = 3 * MESSAGE_SIZE };

/* Its help, values and default. Returns `text`. */
char *option_description(const struct option_def *option, char text[OPTION_DESCRIPTION_SIZE]);

/* As flags, for --help. */
void options_print_help(const struct option_table *table, FILE *out);
