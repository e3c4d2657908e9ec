#include "client/flatctl/procedures/derive.h"

#include "client/flatctl/list_text.h"
#include "client/flatctl/measure.h"
#include "client/flatctl/progress.h"
#include "proto/measurement/layers.h"
#include "proto/measurement/measure_options.h"
#include "proto/measurement/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_COLUMNS = 5, MOST_LISTED = 360 };

/* The table of options is in the order of the steps, and all that comes before this one is the
 * camera's. */
#define FIRST_OF_OUTCOME "transform"

static bool share(struct derive *derive, const struct setting *option, bool on_camera,
                  struct error *err)
{
    const struct option_def *row = options_find(&measure_option_table, option->name);
    bool is_early = row < options_find(&measure_option_table, FIRST_OF_OUTCOME) &&
                    !names_equal(option->name, "parts"),
         is_circle = names_equal(option->name, "aperture"),
         is_of_both = (is_circle && on_camera) || names_equal(option->name, "accept") ||
                      names_equal(option->name, "source");
    return (!(is_early || is_circle || is_of_both) ||
            settings_add(&derive->of_maps, option->name, option->value, err)) &&
           (((is_early || is_circle) && !is_of_both) ||
            settings_add(&derive->of_outcome, option->name, option->value, err));
}

/* One that is not kept cannot be a job. */
static bool is_kept(const struct settings *options)
{
    struct measure_options parsed;
    return options_parse(&measure_option_table, options, &parsed, &(struct error){0}) &&
           parsed.keep != KEEP_NONE && !parsed.draft;
}

enum outcome derive_share_options(struct derive *derive, bool on_camera)
{
    struct settings profile = {0}, all = {0};
    struct error err;
    struct answer answer = fetch_profile(derive->invocation, &profile);
    enum outcome outcome = tell("the profile", answer);
    bool ok = layers_add_profile(&all, &profile, &err) &&
              layers_add_request(&all, &derive->invocation->options, &err) &&
              (!settings_get(&all, "key") ||
               error_set(&err, ERR_BAD_OPTION, "one key cannot serve several frames"));
    if (answer.json)
        settings_remove(&all, "profile");
    for (int i = 0; ok && i < all.count; i++)
        ok = share(derive, &all.items[i], on_camera, &err);
    ok = ok && settings_add(&derive->of_maps, "keep", is_kept(&all) ? "frame" : "none", &err);
    json_decref(answer.json);
    settings_clear(&profile);
    settings_clear(&all);
    return ok || outcome != OUTCOME_DONE ? outcome : complain(OUTCOME_USAGE, "%s", err.message);
}

static bool read_heading(char *line, const struct option_table *columns,
                         const char *names[MOST_COLUMNS], int *count, struct error *err)
{
    char *rest;
    *count = 0;
    for (char *name = strtok_r(line, " \t;,\"", &rest); name;
         name = strtok_r(NULL, " \t;,\"", &rest)) {
        const struct option_def *column = options_find(columns, name);
        const char *known = *count > 0                  ? (column ? column->name : NULL)
                            : names_equal(name, "file") ? "file"
                            : names_equal(name, "id")   ? "id"
                                                        : NULL;
        for (int i = 0; known && i < *count; i++)
            known = names[i] == known ? NULL : known;
        if (!known) {
            error_format(err, ERR_BAD_REQUEST,
                         "\"%.40s\" is out of place; the first line names the columns, which are "
                         "file or id, and then any of",
                         name);
            for (size_t i = 0; i < columns->count; i++)
                error_format(err, err->code, "%s %s", err->message, columns->rows[i].name);
            return false;
        }
        names[(*count)++] = known;
    }
    return *count > 0 || error_set(err, ERR_BAD_REQUEST, "the first line must name the columns");
}

/* Gives an object with the line's fields under their names. NULL on failure. */
static json_t *read_row(char *line, const struct option_table *columns, const char *const *names,
                        int count, struct error *err)
{
    char *fields[MOST_COLUMNS];
    if (!list_split(line, fields, count)) {
        error_format(err, ERR_BAD_REQUEST, "it needs %d fields, as the heading has", count);
        return NULL;
    }
    json_t *row = json_pack("{ss}", names[0], fields[0]);
    for (int i = 1; i < count; i++) {
        const struct option_def *column = options_find(columns, names[i]);
        double value;
        bool is_number = column->type == &option_number && list_number(fields[i], &value);
        if (!option_set(column, fields[i], &(double){0}, err)) {
            json_decref(row);
            return NULL;
        }
        row = json_merge(row, json_pack("{so}", names[i],
                                        is_number ? json_real(value) : json_string(fields[i])));
    }
    if (!row)
        error_no_memory(err);
    return row;
}

static bool read_list(char *text, const struct option_table *columns, json_t *rows,
                      struct error *err)
{
    const char *names[MOST_COLUMNS];
    int number = 0, count = 0;
    for (char *line; (line = list_next_line(&text, &number));) {
        json_t *row = NULL;
        if (count == 0 ? !read_heading(line, columns, names, &count, err)
                       : !(row = read_row(line, columns, names, count, err)) ||
                             (json_array_append_new(rows, row) != 0 && !error_no_memory(err)))
            return error_prefix(err, "line %d", number);
        if (json_array_size(rows) > MOST_LISTED)
            return error_set(err, ERR_TOO_LARGE, "a list may have up to %d maps", MOST_LISTED);
    }
    for (size_t i = 0; i < columns->count; i++)
        if (json_array_size(rows) > 0 && !columns->rows[i].fallback &&
            !json_object_get(json_array_get(rows, 0), columns->rows[i].name))
            return error_set(err, ERR_BAD_REQUEST, "it lacks the column %s", columns->rows[i].name);
    return json_array_size(rows) > 0 || error_set(err, ERR_BAD_REQUEST, "it lists no map");
}

static const char *file_of(json_t *rows, size_t index)
{
    return json_string_value(json_object_get(json_array_get(rows, index), "file"));
}

/* A file that is listed again keeps the id that it was given. */
static enum outcome measure_rows(const struct derive *derive, const char *list_path, json_t *rows)
{
    json_t *ids = json_array();
    enum outcome outcome = OUTCOME_DONE;
    char path[PATH_MAX];
    for (size_t i = 0; outcome == OUTCOME_DONE && file_of(rows, i); i++) {
        list_locate(list_path, file_of(rows, i), path);
        outcome = access(path, R_OK) == 0 ? OUTCOME_DONE
                                          : complain(OUTCOME_REFUSED, "cannot read %s: %m", path);
    }
    for (size_t i = 0, first = 0; outcome == OUTCOME_DONE && file_of(rows, i); i++, first = 0) {
        while (strcmp(file_of(rows, first), file_of(rows, i)) != 0)
            first++;
        if (first == i)
            outcome = measure_listed(derive->invocation, &derive->of_maps, list_path,
                                     file_of(rows, i), ids);
        else
            json_array_append(ids, json_array_get(ids, first));
    }
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_object_del(json_array_get(rows, i), "file");
        json_object_set(json_array_get(rows, i), "id", json_array_get(ids, i));
    }
    json_decref(ids);
    return outcome;
}

enum outcome derive_measure_list(const struct derive *derive, const char *list_path,
                                 const struct option_table *columns, json_t **maps)
{
    enum outcome outcome;
    struct error err;
    char *text = list_load(list_path, &outcome);
    *maps = json_array();
    if (text)
        outcome = read_list(text, columns, *maps, &err)
                      ? measure_rows(derive, list_path, *maps)
                      : complain(OUTCOME_USAGE, "%s: %s", list_path, err.message);
    free(text);
    return outcome;
}

enum outcome derive_ask(const struct derive *derive, const char *label, const char *route,
                        json_t *body)
{
    struct node node = own_node(derive->invocation);
    struct measure_options options;
    json_t *result;
    char path[ID_SIZE + sizeof "/v1/measurements/"];
    bool polls =
        is_kept(&derive->of_outcome) &&
        options_parse(&measure_option_table, &derive->of_outcome, &options, &(struct error){0}) &&
        options.wait;
    body = json_merge(json_merge(settings_to_json(&derive->invocation->own),
                                 settings_to_json(&derive->of_outcome)),
                      body);
    enum outcome outcome =
        post_json(node, label, route,
                  polls ? json_merge(body, json_pack("{sb}", "wait", false)) : body, &result);
    snprintf(path, sizeof path, "/v1/measurements/%s", report_text(result, "id"));
    if (outcome == OUTCOME_DONE && polls)
        outcome = progress_await(node, path, "step", "steps", &result);
    json_t *failure = json_object_get(result, "error");
    if (outcome == OUTCOME_DONE && !failure && !derive->invocation->json)
        putchar('\n');
    if (outcome == OUTCOME_DONE)
        outcome =
            failure
                ? tell(label, (struct answer){OUTCOME_REFUSED, 422, failure})
                : print_measured(
                      derive->invocation, label,
                      (struct answer){outcome, json_object_get(result, "fit") ? 200 : 202, result},
                      false);
    json_decref(result);
    return outcome;
}

void derive_clear(struct derive *derive)
{
    settings_clear(&derive->of_maps);
    settings_clear(&derive->of_outcome);
}
