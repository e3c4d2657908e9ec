#include "proto/statistics/gauge.h"

#include <string.h>

/* Once it is sorted and balanced, trial t of part p by operator o is at (p × operators + o) ×
 * repeats + t. */
struct study {
    struct trial *trials;
    int count, parts, operators, repeats;
};

static int compare_parts(const struct trial *a, const struct trial *b)
{
    int order = strcmp(a->part, b->part);
    return order ? order : a->number - b->number;
}

static int compare_operators(const void *a, const void *b)
{
    return strcmp(((const struct trial *)a)->by, ((const struct trial *)b)->by);
}

static int compare_cells(const void *a, const void *b)
{
    int order = compare_parts(a, b);
    return order ? order : compare_operators(a, b);
}

/* How many trials from `start` on are of this cell. */
static int cell_size(const struct study *study, int start, const struct trial *cell)
{
    int end = start;
    while (end < study->count && compare_cells(&study->trials[end], cell) == 0)
        end++;
    return end - start;
}

/* The size of the most cells, and of those that tie, the largest. `tally` is zeroed. */
static int usual_size(const struct study *study, int *tally)
{
    int usual = 0;
    for (int i = 0, size; i < study->count; i += size) {
        size = cell_size(study, i, &study->trials[i]);
        if (++tally[size] > tally[usual] || (tally[size] == tally[usual] && size > usual))
            usual = size;
    }
    return usual;
}

static bool refuse_cell(const struct trial *cell, int size, int usual, struct error *err)
{
    char number[NUMBER_TEXT_SIZE] = "";
    if (cell->number)
        snprintf(number, sizeof number, " (number %d)", cell->number);
    return error_set(err, ERR_UNDETERMINED,
                     "the study is unbalanced: part \"%.80s\"%s has %d measurement%s by operator "
                     "\"%.80s\", where others have %d; each operator must measure each part "
                     "equally often",
                     cell->part, number, size, size == 1 ? "" : "s", cell->by, usual);
}

/* `operators` and `tally` have room for one more than the trials. */
static bool arrange(struct study *study, const char **operators, int *tally, struct error *err)
{
    struct trial *trials = study->trials;
    qsort(trials, study->count, sizeof *trials, compare_operators);
    for (int i = 0; i < study->count; i++)
        if (i == 0 || compare_operators(&trials[i - 1], &trials[i]) != 0)
            operators[study->operators++] = trials[i].by;
    qsort(trials, study->count, sizeof *trials, compare_cells);
    study->repeats = usual_size(study, tally);
    for (int next = 0; next < study->count; study->parts++) {
        struct trial cell = trials[next];
        for (int i = 0; i < study->operators; i++, next += study->repeats) {
            cell.by = operators[i];
            int size = cell_size(study, next, &cell);
            if (size != study->repeats)
                return refuse_cell(&cell, size, study->repeats, err);
        }
    }
    return (study->parts > 1 && study->operators > 1 && study->repeats > 1) ||
           error_set(
               err, ERR_UNDETERMINED,
               "a gauge study needs at least 2 parts, 2 operators and 2 measurements of each "
               "part by each; the results that name a part and an operator have %d, %d and %d",
               study->parts, study->operators, study->repeats);
}

enum source { OF_PARTS, OF_OPERATORS, OF_INTERACTION, OF_REPEATS, SOURCES };

struct anova {
    double mean;
    struct {
        int df;
        double ss, ms;
    } rows[SOURCES];
};

/* Of `groups` runs of trials, which begin `stride` apart. Equal values give exactly that value. */
static double mean_of(const struct trial *first, int run, int groups, int stride)
{
    double sum = 0;
    for (int group = 0; group < groups; group++)
        for (int i = 0; i < run; i++)
            sum += first[group * stride + i].value - first->value;
    return first->value + sum / (run * groups);
}

/* `part_means` has room for each part's. */
static struct anova analyse(const struct study *study, double *part_means)
{
    int parts = study->parts, operators = study->operators, repeats = study->repeats,
        of_part = operators * repeats;
    struct anova anova = {mean_of(study->trials, study->count, 1, 0),
                          {[OF_PARTS] = {.df = parts - 1},
                           [OF_OPERATORS] = {.df = operators - 1},
                           [OF_INTERACTION] = {.df = (parts - 1) * (operators - 1)},
                           [OF_REPEATS] = {.df = parts * operators * (repeats - 1)}}};
    for (int p = 0, at = 0; p < parts; p++, at += of_part)
        part_means[p] = mean_of(study->trials + at, of_part, 1, 0);
    for (int o = 0; o < operators; o++) {
        const struct trial *cell = study->trials + (ptrdiff_t)o * repeats;
        double bias = mean_of(cell, repeats, parts, of_part) - anova.mean;
        for (int p = 0; p < parts; p++) {
            const struct trial *trials = cell + (ptrdiff_t)p * of_part;
            double cell_mean = mean_of(trials, repeats, 1, 0);
            for (int t = 0; t < repeats; t++) {
                const double effects[] = {[OF_PARTS] = part_means[p] - anova.mean,
                                          [OF_OPERATORS] = bias,
                                          [OF_INTERACTION] = cell_mean - part_means[p] - bias,
                                          [OF_REPEATS] = trials[t].value - cell_mean};
                for (int source = 0; source < SOURCES; source++)
                    anova.rows[source].ss += effects[source] * effects[source];
            }
        }
    }
    for (int source = 0; source < SOURCES; source++)
        anova.rows[source].ms = anova.rows[source].ss / anova.rows[source].df;
    return anova;
}

/* Parts and operators are random effects, so what they must exceed is the interaction. */
static double ms_beneath(const struct anova *anova, enum source source)
{
    return source == OF_REPEATS
               ? 0
               : anova->rows[source == OF_INTERACTION ? OF_REPEATS : OF_INTERACTION].ms;
}

/* Chance can make an estimate negative, which is taken as 0. `shared_by` trials have one effect. */
static double variance_of(const struct anova *anova, enum source source, int shared_by)
{
    return fmax(anova->rows[source].ms - ms_beneath(anova, source), 0) / shared_by;
}

/* With one limit, it reaches down to 0 if the figure does, and else as far past the mean. */
static double tolerance_width(const struct value_series *series, struct tolerance limits,
                              double mean)
{
    if (!isnan(limits.lower) && !isnan(limits.upper))
        return limits.upper - limits.lower;
    bool from_zero = !isnan(limits.upper) && (series->absolute || !series->figure.named->has_sign);
    double width = from_zero ? limits.upper : 2 * fmin(limits.upper - mean, mean - limits.lower);
    return width > 0 ? width : NAN;
}

/* clang-format off */
static json_t *anova_json(const struct anova *anova)
{
    static const char *const names[SOURCES] = {"part", "operator", "interaction", "repeatability"};
    json_t *rows = json_array();
    for (int source = 0; source < SOURCES; source++)
        rows = json_append(rows, json_pack("{ss si so so so}",
            "source", names[source],
            "df", anova->rows[source].df,
            "ss", json_finite(anova->rows[source].ss),
            "ms", json_finite(anova->rows[source].ms),
            "f", json_finite(anova->rows[source].ms / ms_beneath(anova, source))));
    return rows;
}

static json_t *study_json(const struct value_series *series, const struct study *study, const struct anova *anova)
{
    double repeatability = variance_of(anova, OF_REPEATS, 1),
           interaction = variance_of(anova, OF_INTERACTION, study->repeats),
           of_operators = variance_of(anova, OF_OPERATORS, study->parts * study->repeats),
           of_parts = variance_of(anova, OF_PARTS, study->operators * study->repeats),
           gauge = repeatability + of_operators + interaction;
    json_t *notes = json_array();
    struct tolerance limits = series_tolerance(series, &notes);
    double width = tolerance_width(series, limits, anova->mean);
    if (isnan(width) && !(isnan(limits.lower) && isnan(limits.upper)))
        series_note(&notes, "limits_not_a_range", "The mean is past the one limit, so the tolerance has no width.");
    if (repeatability == 0) {
        series_note(&notes, "no_spread", "Every repeat gave the same value, as copies of one file do, so the study says nothing of the gauge.");
        gauge = NAN;
    }
    return json_merge(series_json(series, limits, notes), json_pack("{si sI si si si so so so so so so so so so so so so}",
        "count", study->count,
        "unnamed", (json_int_t)series->count - study->count,
        "parts", study->parts,
        "operators", study->operators,
        "trials", study->repeats,
        "mean", json_finite(anova->mean),
        "repeatability_sd", json_finite(sqrt(repeatability)),
        "reproducibility_sd", json_finite(sqrt(of_operators + interaction)),
        "operator_sd", json_finite(sqrt(of_operators)),
        "interaction_sd", json_finite(sqrt(interaction)),
        "gauge_sd", json_finite(sqrt(gauge)),
        "part_sd", json_finite(sqrt(of_parts)),
        "total_sd", json_finite(sqrt(gauge + of_parts)),
        "tolerance", json_finite(width),
        "tolerance_share", json_finite(6 * sqrt(gauge) / width),
        "variation_share", json_finite(sqrt(gauge / (gauge + of_parts))),
        "anova", anova_json(anova)));
}
/* clang-format on */

json_t *gauge_json(const struct value_series *series, struct trial *trials, int count,
                   struct error *err)
{
    struct study study = {trials, .count = count};
    const char **operators = calloc(count + 1, sizeof *operators);
    int *tally = calloc(count + 1, sizeof *tally);
    double *part_means = calloc(count + 1, sizeof *part_means);
    json_t *answer = NULL;
    if (((operators && tally && part_means) || error_no_memory(err)) &&
        series_check_alike(series, err) && arrange(&study, operators, tally, err)) {
        struct anova anova = analyse(&study, part_means);
        if (!(answer = study_json(series, &study, &anova)))
            error_no_memory(err);
    }
    free(operators);
    free(tally);
    free(part_means);
    return answer;
}
