/* POST /v1/combinations: a weighted sum of measurements. */
#include "daemon/jobs/summing.h"

static const struct option_def rows[] = {
    {"align", &option_keyword, 0, "camera", KEYWORDS(alignment_names)}};
static const struct option_table table = OPTION_TABLE(rows);

/* NULL on failure. */
static struct summing *read_request(struct derivation_request *request, struct error *err)
{
    struct summing *summing = alloc_zeroed(sizeof *summing, err);
    if (!summing)
        return NULL;
    summing->request = request;
    summing->maps.are_weighted = true;
    if (placed_maps_read(&summing->maps, request->inputs, MOST_SUMMED, err) &&
        options_parse(&table, &request->options, &summing->maps.align, err))
        return summing;
    summing_free(summing);
    return NULL;
}

static bool check(struct derivation_request *request, struct error *err)
{
    struct summing *summing = read_request(request, err);
    bool ok = summing && summing_check(summing, false, err);
    summing_free(summing);
    return ok;
}

static json_t *summary_of(struct summing *summing)
{
    return placed_maps_json(&summing->maps, true);
}

static struct buffer *derive(struct derivation_request *request, struct error *err)
{
    struct summing *summing = read_request(request, err);
    struct buffer *file = summing && summing_check(summing, false, err)
                              ? summing_derive(summing, summary_of, err)
                              : NULL;
    summing_free(summing);
    return file;
}

static bool derived(json_t *summary, struct derivation_request *request)
{
    struct summing *summing = read_request(request, &(struct error){0});
    bool same = summing && json_contains(summary, placed_maps_json(&summing->maps, false));
    summing_free(summing);
    return same;
}

const struct procedure procedure_combine = {
    &measurement_job, "combination", {"maps"}, OPTION_TABLE(rows), check, derive, derived};
