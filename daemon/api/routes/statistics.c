/* The routes that sum up many results: a figure's statistics, a gauge study, and the lots. */
#include "daemon/api/routes/handlers.h"
#include "daemon/store/lots.h"
#include "proto/statistics/capability.h"
#include "proto/statistics/gauge.h"

#define AT(field) offsetof(struct history_options, field)

/* A gauge study has all but the last. */
/* clang-format off */
static const struct option_def rows[] = {
    {"figure", &option_text, AT(figure), "surface.pv_nm", .max = FIGURE_TEXT_SIZE - 1,
     .help = "Any figure that a limit can name"},
    HISTORY_FILTERS(struct history_options),
    {"points", &option_boolean, AT(points), "false",
     .help = "List the values too, up to the last 10,000"},
};
static const struct option_def lots_rows[] = {
    {"limit", &option_integer, AT(query.limit), "50", .min = 1, .max = 1000, .help = "The most to list"},
};
/* clang-format on */

const struct option_table statistics_option_table = OPTION_TABLE(rows),
                          gauge_option_table = {rows, COUNT_OF(rows) - 1},
                          lots_option_table = OPTION_TABLE(lots_rows);

static bool name_points(struct store *store, json_t *points, struct error *err)
{
    size_t i;
    json_t *point;
    json_array_foreach (points, i, point) {
        json_t *names =
            lots_names_of(store, json_integer_value(json_object_get(point, "seq")), err);
        if (!names || !(json_object_update_new(point, names) == 0 || error_no_memory(err)))
            return false;
    }
    return true;
}

static bool answer_capability(const struct value_series *series, void *context, struct error *err)
{
    struct request *request = context;
    struct store *store = request->service->archive.store;
    json_t *answer = capability_json(series, request->options.history.points);
    bool ok =
        name_points(store, json_object_get(json_object_get(answer, "chart"), "beyond"), err) &&
        name_points(store, json_object_get(answer, "points"), err) &&
        respond_object(request, json_incref(answer));
    json_decref(answer);
    return ok;
}

/* The trials borrow their names from `kept`. */
static bool find_trials(struct store *store, const struct value_series *series, json_t *kept,
                        struct trial *trials, int *count, struct error *err)
{
    for (size_t i = 0; i < series->count; i++) {
        const struct series_point *point = &series->points[i];
        json_t *names = lots_names_of(store, point->seq, err);
        if (!names || !(json_array_append_new(kept, names) == 0 || error_no_memory(err)))
            return false;
        trials[*count] = (struct trial){json_string_value(json_object_get(names, "part")),
                                        json_string_value(json_object_get(names, "operator")),
                                        point->number, point->value};
        *count += trials[*count].part && trials[*count].by;
    }
    return true;
}

/* A cell may be short because a measurement that was made for it does not count. */
static void mention_left_out(const struct value_series *series, int trials, struct error *err)
{
    long long doubted = series->states[READING_DOUBTED],
              lacking = series->states[READING_NO_VALUE] + series->states[READING_FAILED],
              unnamed = (long long)series->count - trials;
    if (err->code == ERR_UNDETERMINED && doubted + lacking + unnamed > 0)
        error_format(
            err, err->code,
            "%s (left out: %lld in doubt, %lld without the figure, %lld without both names)",
            err->message, doubted, lacking, unnamed);
}

static bool answer_gauge(const struct value_series *series, void *context, struct error *err)
{
    struct request *request = context;
    if (series->count > MOST_GAUGE_TRIALS)
        return error_set(err, ERR_TOO_LARGE,
                         "a gauge study takes %d measurements at most, and these are %zu; give "
                         "the study a lot of its own",
                         MOST_GAUGE_TRIALS, series->count);
    struct trial *trials = alloc_zeroed((series->count + 1) * sizeof *trials, err);
    json_t *kept = json_array(), *answer = NULL;
    int count = 0;
    if (trials && find_trials(request->service->archive.store, series, kept, trials, &count, err) &&
        !(answer = gauge_json(series, trials, count, err)))
        mention_left_out(series, count, err);
    json_decref(kept);
    free(trials);
    return answer && respond_object(request, answer);
}

static bool answer_with(struct request *request, series_user *answer, struct error *err)
{
    struct history_options *options = &request->options.history;
    struct figure_amount figure = {0};
    char *path = options->figure + (after_blanks(options->figure) - options->figure);
    if (!figure_parse("figure", path, true, &figure, err))
        return false;
    if (figure.unit != BARE)
        return error_set(
            err, ERR_BAD_OPTION, "figure: statistics are in nanometres; ask for %s",
            figure_text(figure.named, figure.position, figure.absolute, options->figure));
    struct value_series series = {.figure = named_figure(figure.named, figure.position),
                                  .absolute = figure.absolute};
    return lots_with_series(request->service->archive.store, &options->query, &series, answer,
                            request, err);
}

bool get_statistics(struct request *request, struct error *err)
{
    return answer_with(request, answer_capability, err);
}

bool get_gauge(struct request *request, struct error *err)
{
    return answer_with(request, answer_gauge, err);
}

bool list_lots(struct request *request, struct error *err)
{
    json_t *lots =
        lots_list(request->service->archive.store, request->options.history.query.limit, err);
    return lots && respond_object(request, json_pack("{so}", "lots", lots));
}
