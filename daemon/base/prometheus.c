#include "daemon/base/prometheus.h"

#include "proto/options/timestamp.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Clients name the sources, so all past these share one label. */
enum { MOST_SOURCES = 100, MOST_ANSWERS = 512 };
#define OTHER_SOURCES "(other)"

static const double compute_bounds_s[] = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10};

/* The measurement that a source sent last, as it was last analysed. */
struct latest {
    char original[ID_SIZE], id[ID_SIZE]; /* of its first analysis and its last; empty for none */
    long long received_ms;
    const char *quantity; /* NULL if it failed, and so has no figures */
    bool doubted;
    double pv_nm, rms_nm;
};

struct counts {
    long long problems[ERROR_CODE_COUNT], warnings[WARNING_CODE_COUNT];
    long long compute[COUNT_OF(compute_bounds_s) + 1];
    double compute_s;
    int source_count, answer_count;
    struct source_count {
        char name[LABEL_MAX + 1];
        long long done, failed, verdicts[COUNT_OF(verdict_names)];
        struct latest latest;
    } sources[MOST_SOURCES + 1];
    struct answer_count {
        const char *method, *route;
        int status;
        long long count;
    } answers[MOST_ANSWERS];
};

struct prometheus {
    pthread_mutex_t lock;
    struct counts counts;
};

struct prometheus *prometheus_new(void)
{
    struct prometheus *prometheus = calloc(1, sizeof *prometheus);
    if (prometheus)
        pthread_mutex_init(&prometheus->lock, NULL);
    return prometheus;
}

void prometheus_answered(struct prometheus *prometheus, const char *method, const char *route,
                         int status)
{
    struct counts *counts = &prometheus->counts;
    pthread_mutex_lock(&prometheus->lock);
    struct answer_count *answer = counts->answers, *end = answer + counts->answer_count;
    while (answer < end &&
           !(answer->method == method && answer->route == route && answer->status == status))
        answer++;
    if (answer == end && counts->answer_count < MOST_ANSWERS)
        counts->answers[counts->answer_count++] = (struct answer_count){method, route, status, 0};
    if (answer < counts->answers + MOST_ANSWERS)
        answer->count++;
    pthread_mutex_unlock(&prometheus->lock);
}

void prometheus_problem(struct prometheus *prometheus, enum error_code code)
{
    pthread_mutex_lock(&prometheus->lock);
    prometheus->counts.problems[code]++;
    pthread_mutex_unlock(&prometheus->lock);
}

static struct source_count *count_for(struct counts *counts, const char *source)
{
    for (int i = 0; i < counts->source_count; i++)
        if (strcmp(counts->sources[i].name, source) == 0)
            return &counts->sources[i];
    if (counts->source_count >= MOST_SOURCES && strcmp(source, OTHER_SOURCES) != 0)
        return count_for(counts, OTHER_SOURCES);
    struct source_count *added = &counts->sources[counts->source_count++];
    snprintf(added->name, sizeof added->name, "%s", source);
    return added;
}

/* An old frame must not pass for news, whether it is analysed again or its job ends late. */
static bool replaces_latest(const struct latest *latest, const struct provenance *provenance,
                            bool done)
{
    if (*provenance->parent)
        return done && strcmp(provenance->origin, latest->original) == 0;
    bool clock_went_back = latest->received_ms > timestamp_now();
    return provenance->received_ms >= latest->received_ms || clock_went_back;
}

static void note_latest(struct latest *latest, const char *id, const struct provenance *provenance,
                        const struct result *result)
{
    if (!*provenance->parent) {
        *latest = (struct latest){.received_ms = provenance->received_ms};
        snprintf(latest->original, ID_SIZE, "%s", id);
    }
    snprintf(latest->id, ID_SIZE, "%s", id);
    if (!result)
        return;
    latest->quantity = quantity_names[result->input.in_force.quantity];
    latest->doubted = (warnings_bearing_on(&result->warnings, ON_SURFACE) &
                       ~acceptable(result->options.accept)) != 0;
    latest->pv_nm = result->found.fit.surface.pv_nm;
    latest->rms_nm = result->found.fit.surface.rms_nm;
}

void prometheus_measured(struct prometheus *prometheus, const char *source, const char *id,
                         const struct provenance *provenance, const struct result *result)
{
    struct counts *counts = &prometheus->counts;
    pthread_mutex_lock(&prometheus->lock);
    struct source_count *count = count_for(counts, source);
    ++*(result ? &count->done : &count->failed);
    if (strcmp(count->name, OTHER_SOURCES) != 0 &&
        replaces_latest(&count->latest, provenance, result != NULL))
        note_latest(&count->latest, id, provenance, result);
    if (result) {
        double seconds = result->timing.compute_ms / 1e3;
        size_t bucket = 0;
        while (bucket < COUNT_OF(compute_bounds_s) && seconds > compute_bounds_s[bucket])
            bucket++;
        counts->compute[bucket]++;
        counts->compute_s += seconds;
        if (result->verdict.outcome != VERDICT_NONE)
            count->verdicts[result->verdict.outcome]++;
        for (int code = 0; code < WARNING_CODE_COUNT; code++)
            counts->warnings[code] += result->warnings.message[code][0] != '\0';
    }
    pthread_mutex_unlock(&prometheus->lock);
}

void prometheus_deleted(struct prometheus *prometheus, const char *id)
{
    struct counts *counts = &prometheus->counts;
    pthread_mutex_lock(&prometheus->lock);
    for (int i = 0; i < counts->source_count; i++)
        if (strcmp(counts->sources[i].latest.id, id) == 0)
            counts->sources[i].latest = (struct latest){0};
    pthread_mutex_unlock(&prometheus->lock);
}

void prometheus_print_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP flatd_%s %s\n# TYPE flatd_%s %s\n", name, help, name, type);
}

static void print_label(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
    }
    fputc('"', out);
}

/* Leaves the braces open, for more labels. */
static void print_series(FILE *out, const char *name, const struct source_count *source)
{
    fprintf(out, "flatd_%s{source=", name);
    print_label(out, source->name);
}

static void print_by_source(FILE *out, const char *name, const struct source_count *source,
                            const char *label, const char *value, long long count)
{
    print_series(out, name, source);
    fprintf(out, ",%s=\"%s\"} %lld\n", label, value, count);
}

static void print_figure(FILE *out, const char *name, const struct source_count *source,
                         double value)
{
    char number[NUMBER_TEXT_SIZE];
    if (!source->latest.quantity || !isfinite(value))
        return;
    print_series(out, name, source);
    fprintf(out, ",quantity=\"%s\",doubted=\"%s\"} %s\n", source->latest.quantity,
            source->latest.doubted ? "true" : "false", number_text(value, number));
}

static void print_latest(const struct counts *counts, FILE *out)
{
    const struct source_count *first = counts->sources, *end = first + counts->source_count;
    prometheus_print_heading(out, "latest_pv_nm", "gauge",
                             "The PV of each source's latest measurement, unless that failed.");
    for (const struct source_count *source = first; source < end; source++)
        print_figure(out, "latest_pv_nm", source, source->latest.pv_nm);
    prometheus_print_heading(out, "latest_rms_nm", "gauge", "The RMS of that measurement.");
    for (const struct source_count *source = first; source < end; source++)
        print_figure(out, "latest_rms_nm", source, source->latest.rms_nm);
    prometheus_print_heading(out, "latest_timestamp_seconds", "gauge",
                             "When that measurement was received.");
    for (const struct source_count *source = first; source < end; source++) {
        if (!*source->latest.id)
            continue;
        print_series(out, "latest_timestamp_seconds", source);
        fprintf(out, "} %.3f\n", (double)source->latest.received_ms / 1e3);
    }
}

static void print_by_code(const struct counts *counts, FILE *out)
{
    prometheus_print_heading(out, "problems_total", "counter", "Problem documents sent.");
    for (int i = 0; i < ERROR_CODE_COUNT; i++)
        fprintf(out, "flatd_problems_total{code=\"%s\"} %lld\n", error_codes[i].code,
                counts->problems[i]);
    prometheus_print_heading(out, "warnings_total", "counter", "Results with each warning.");
    for (int i = 0; i < WARNING_CODE_COUNT; i++)
        fprintf(out, "flatd_warnings_total{code=\"%s\"} %lld\n", warning_codes[i].code,
                counts->warnings[i]);
}

static void print_compute(const struct counts *counts, FILE *out)
{
    prometheus_print_heading(out, "compute_seconds", "histogram",
                             "Time on a lane for each measurement.");
    long long total = 0;
    for (size_t i = 0; i < COUNT_OF(counts->compute); i++) {
        char bound[NUMBER_TEXT_SIZE] = "+Inf";
        total += counts->compute[i];
        fprintf(out, "flatd_compute_seconds_bucket{le=\"%s\"} %lld\n",
                i < COUNT_OF(compute_bounds_s) ? number_text(compute_bounds_s[i], bound) : bound,
                total);
    }
    fprintf(out, "flatd_compute_seconds_sum %.9g\nflatd_compute_seconds_count %lld\n",
            counts->compute_s, total);
}

void prometheus_print(struct prometheus *prometheus, FILE *out)
{
    pthread_mutex_lock(&prometheus->lock);
    const struct counts counts = prometheus->counts;
    pthread_mutex_unlock(&prometheus->lock);

    const struct source_count *first = counts.sources, *end = first + counts.source_count;
    prometheus_print_heading(out, "measurements_total", "counter",
                             "Measurements that were done, or acknowledged and then failed.");
    for (const struct source_count *source = first; source < end; source++) {
        print_by_source(out, "measurements_total", source, "status", "done", source->done);
        print_by_source(out, "measurements_total", source, "status", "failed", source->failed);
    }
    prometheus_print_heading(out, "verdicts_total", "counter",
                             "Measurements that were held against limits.");
    for (const struct source_count *source = first; source < end; source++)
        for (size_t i = 0; i < COUNT_OF(verdict_names); i++)
            print_by_source(out, "verdicts_total", source, "verdict", verdict_names[i],
                            source->verdicts[i]);
    prometheus_print_heading(out, "requests_total", "counter",
                             "Requests answered, over both transports.");
    for (const struct answer_count *answer = counts.answers;
         answer < counts.answers + counts.answer_count; answer++)
        fprintf(out, "flatd_requests_total{method=\"%s\",route=\"%s\",status=\"%d\"} %lld\n",
                answer->method, answer->route, answer->status, answer->count);
    print_latest(&counts, out);
    print_by_code(&counts, out);
    print_compute(&counts, out);
}
