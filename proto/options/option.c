#include "proto/options/option.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 40, HELP_INDENT = 24, HELP_WIDTH = 80 };

const struct option_def *options_find(const struct option_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (names_equal(table->rows[i].name, name))
            return &table->rows[i];
    return NULL;
}

int name_unlikeness(const char *typed, const char *name)
{
    int length = (int)strnlen(typed, LONGEST_NAME), costs[LONGEST_NAME + 1];
    if (length >= 3 && strncasecmp(typed, name, length) == 0)
        return 1;
    for (int i = 0; i <= length; i++)
        costs[i] = i;
    for (; *name; name++) {
        int diagonal = costs[0]++;
        for (int i = 1; i <= length; i++) {
            int replaced = diagonal + (tolower((unsigned char)typed[i - 1]) != *name);
            diagonal = costs[i];
            costs[i] = min_int(replaced, min_int(costs[i], costs[i - 1]) + 1);
        }
    }
    return 2 * costs[length];
}

bool options_refuse_name(const struct option_table *const *tables, int count, const char *name,
                         struct error *err)
{
    const char *nearest = NULL;
    for (int t = 0; t < count; t++)
        for (size_t i = 0; i < tables[t]->count; i++)
            if (!nearest ||
                name_unlikeness(name, tables[t]->rows[i].name) < name_unlikeness(name, nearest))
                nearest = tables[t]->rows[i].name;
    if (!nearest)
        return error_set(err, ERR_UNKNOWN_OPTION, "there is no option \"%.60s\": this takes none",
                         name);
    return error_set(err, ERR_UNKNOWN_OPTION, "there is no option \"%.60s\"; the nearest is \"%s\"",
                     name, nearest);
}

void option_describe_values(const struct option_def *option, char text[MESSAGE_SIZE])
{
    text[0] = text[MESSAGE_SIZE - 1] = '\0';
    FILE *out = fmemopen(text, MESSAGE_SIZE - 1, "w");
    if (!out)
        return;
    fputs(option->type->values ? option->type->values : "", out);
    if (option->type->describe)
        option->type->describe(option, out);
    fclose(out);
}

/* A word that is a number has all of that number's spellings. */
static bool is_word(const char *text, const char *word)
{
    double typed, meant;
    return names_equal(text, word) ||
           (parse_number(word, &meant) && parse_number(text, &typed) && typed == meant);
}

bool option_set(const struct option_def *option, const char *text, void *values, struct error *err)
{
    const struct option_type *type = option->type;
    void *field = (char *)values + option->offset;
    for (int i = 0; i < MOST_OPTION_WORDS && type->words[i].text; i++)
        if (is_word(text, type->words[i].text)) {
            memcpy(field, type->words[i].value ? type->words[i].value : type->unset, type->size);
            return true;
        }
    if (type->parse(option, text, field))
        return true;
    char expected[MESSAGE_SIZE];
    option_describe_values(option, expected);
    bool lost_plus = strstr(expected, "a number") && strcasestr(text, "e ");
    return error_set(err, ERR_BAD_OPTION, "%s cannot be \"%.60s\"; it takes %s%s", option->name,
                     text, expected, lost_plus ? " (in a URL, write + as %2B)" : "");
}

bool options_parse(const struct option_table *table, const struct settings *settings, void *values,
                   struct error *err)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct option_def *option = &table->rows[i];
        assert(option->fallback || option->type->unset);
        if (!option->fallback)
            memcpy((char *)values + option->offset, option->type->unset, option->type->size);
        else if (!option_set(option, option->fallback, values, err))
            return false;
    }
    return options_apply(table, settings, values, err);
}

bool options_parse_json(const struct option_table *table, json_t *object, void *values,
                        struct error *err)
{
    struct settings settings = {0};
    bool ok = (json_is_object(object) || error_set(err, ERR_BAD_REQUEST, "it must be an object")) &&
              settings_add_json(&settings, object, err) &&
              options_parse(table, &settings, values, err);
    settings_clear(&settings);
    return ok;
}

bool options_apply(const struct option_table *table, const struct settings *settings, void *values,
                   struct error *err)
{
    for (int i = 0; i < settings->count; i++) {
        const struct setting *setting = &settings->items[i];
        const struct option_def *option = options_find(table, setting->name);
        if (!option)
            return options_refuse_name(&table, 1, setting->name, err);
        if (!option_set(option, setting->value, values, err))
            return false;
    }
    return true;
}

static json_t *echo(const struct option_def *option, const void *field)
{
    const struct option_type *type = option->type;
    if (type->unset && memcmp(field, type->unset, type->size) == 0)
        return json_null();
    for (int i = 0; i < MOST_OPTION_WORDS; i++)
        if (type->words[i].value && memcmp(field, type->words[i].value, type->size) == 0)
            return json_string(type->words[i].text);
    return type->to_json(option, field);
}

json_t *options_to_json(const struct option_table *table, const void *values)
{
    json_t *object = json_object();
    for (size_t i = 0; object && i < table->count; i++) {
        const struct option_def *option = &table->rows[i];
        json_t *value = echo(option, (const char *)values + option->offset);
        if (!json_is_null(value) && json_object_set_new(object, option->name, value) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

char *option_description(const struct option_def *option, char text[OPTION_DESCRIPTION_SIZE])
{
    char values[MESSAGE_SIZE];
    option_describe_values(option, values);
    snprintf(text, OPTION_DESCRIPTION_SIZE, "%s (%s%s%s)", option->help, values,
             option->fallback ? "; default " : "", option->fallback ? option->fallback : "");
    return text;
}

static void print_wrapped(const char *text, int column, FILE *out)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > HELP_INDENT && column + 1 + length > HELP_WIDTH)
            column = fprintf(out, "\n") - 1;
        column += fprintf(out, "%*s%.*s", max_int(HELP_INDENT - column, 1), "", length, text);
        text += length + strspn(text + length, " ");
    }
    fputc('\n', out);
}

void options_print_help(const struct option_table *table, FILE *out)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct option_def *option = &table->rows[i];
        int column = fprintf(out, "  --");
        for (const char *c = option->name; *c; c++, column++)
            fputc(*c == '_' ? '-' : *c, out);
        char text[OPTION_DESCRIPTION_SIZE];
        print_wrapped(option_description(option, text), column, out);
    }
}
