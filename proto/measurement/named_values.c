#include "proto/measurement/named_values.h"

#include "proto/options/settings.h"

#include <string.h>

#define AT(field) offsetof(struct measured, field)
#define OF_FIT(path, group, field) {path, METRIC_ALL, group, AT(fit.field), 0, false}
#define OF(metric, group, field) {METRICS_PATH #field, metric, group, AT(metrics.field), 0, false}
#define SIGNED(metric, group, field)                                                               \
    {METRICS_PATH #field, metric, group, AT(metrics.field), 0, true}

const struct named_value named_values[] = {
    OF_FIT("surface.pv_nm", ON_SURFACE, surface.pv_nm),
    OF_FIT("surface.rms_nm", ON_SURFACE, surface.rms_nm),
    OF_FIT("surface.peak_nm", ON_SURFACE | ON_SIGN, surface.peak_nm),
    {"surface.valley_nm", METRIC_ALL, ON_SURFACE | ON_SIGN, AT(fit.surface.valley_nm), 0, true},
    OF_FIT("residual.pv_nm", ON_RESIDUAL, residual.pv_nm),
    OF_FIT("residual.rms_nm", ON_RESIDUAL, residual.rms_nm),
    OF_FIT("aperture.radius", ON_APERTURE, circle.radius),
    OF_FIT("aperture.coverage", ON_APERTURE, coverage),
    {"fit.coefficients_nm[]", METRIC_ALL, ON_COEFFICIENTS, AT(fit.coefficients_nm), sizeof(double),
     true},
    OF(METRIC_PVR, ON_FIGURE, pvr_nm),
    OF(METRIC_PVQ, ON_SURFACE, pvq_nm),
    OF(METRIC_SA, ON_SURFACE, sa_nm),
    SIGNED(METRIC_POWER, ON_POWER, power_nm),
    SIGNED(METRIC_POWER, ON_POWER, radius_m),
    SIGNED(METRIC_SEIDEL, ON_SEIDEL | ON_SIGN, seidel.focus_nm),
    OF(METRIC_SEIDEL, ON_SEIDEL, seidel.astigmatism_nm),
    OF(METRIC_SEIDEL, ON_SEIDEL | ON_SIGN, seidel.astigmatism_deg),
    OF(METRIC_SEIDEL, ON_SEIDEL, seidel.coma_nm),
    OF(METRIC_SEIDEL, ON_SEIDEL | ON_SIGN, seidel.coma_deg),
    SIGNED(METRIC_SEIDEL, ON_SEIDEL, seidel.spherical_nm),
    OF(METRIC_STREHL, ON_FIGURE, strehl),
    OF(METRIC_ISO, ON_POWER, iso.a_nm),
    OF(METRIC_ISO, ON_IRREGULARITY, iso.b_nm),
    OF(METRIC_ISO, ON_IRREGULARITY, iso.c_nm),
    OF(METRIC_ISO, ON_POWER, iso.rmst_nm),
    OF(METRIC_ISO, ON_IRREGULARITY, iso.rmsi_nm),
    OF(METRIC_ISO, ON_IRREGULARITY, iso.rmsa_nm),
    OF(METRIC_SLOPE, ON_SLOPE, slope.rms_urad),
    OF(METRIC_SLOPE, ON_SLOPE, slope.max_urad),
    OF(METRIC_SLOPE, ON_SLOPE, slope.coverage),
    OF(METRIC_SUBAPERTURE, ON_SUBAPERTURE, subaperture.rms_nm),
    OF(METRIC_SUBAPERTURE, ON_SUBAPERTURE, subaperture.cx),
    OF(METRIC_SUBAPERTURE, ON_SUBAPERTURE, subaperture.cy),
    OF(METRIC_SUBAPERTURE, ON_SUBAPERTURE, subaperture.width_px),
    OF(METRIC_SUBAPERTURE, ON_SUBAPERTURE, subaperture.height_px),
    OF(METRIC_SUBAPERTURE, ON_SUBAPERTURE, subaperture.coverage),
    /* The history's CSV has its columns in this order, so new values go last. */
    OF(METRIC_PVR, ON_FIGURE, pvr_raw_nm),
    OF(METRIC_PARALLELISM, ON_TILT, parallelism.deviation_arcsec),
    OF(METRIC_PARALLELISM, ON_TILT, parallelism.angle_arcsec),
    SIGNED(METRIC_PARALLELISM, ON_TILT | ON_SIGN, parallelism.azimuth_deg),
    OF(METRIC_PSF, ON_FIGURE, psf.strehl),
    OF(METRIC_PSF, ON_FIGURE, psf.radius50_lambda_d),
    OF(METRIC_PSF, ON_FIGURE, psf.radius80_lambda_d),
    OF(METRIC_PSF, ON_FIGURE, psf.radius50_urad),
    OF(METRIC_PSF, ON_FIGURE, psf.radius80_urad),
    {"homogeneity.pv_ppm", METRIC_ALL, ON_SURFACE, AT(homogeneity.pv_ppm), 0, false},
    {"homogeneity.rms_ppm", METRIC_ALL, ON_SURFACE, AT(homogeneity.rms_ppm), 0, false},
    {METRICS_PATH "bands[].rms_nm", METRIC_PSD, ON_BANDS, AT(metrics.bands[0].rms_nm),
     sizeof(struct band), false},
};

const size_t named_value_count = COUNT_OF(named_values);

#define OF_FIELDS(metric, group, name, field)                                                      \
    {METRICS_PATH "test_fields." name, metric, group, AT(metrics.test_fields.field), 0, false}

/* They have no place among the others, since only a callout can give the fields' diameter. */
static const struct named_value field_values[] = {
    OF_FIELDS(METRIC_ISO, ON_POWER, "a_nm", iso.a_nm),
    OF_FIELDS(METRIC_ISO, ON_IRREGULARITY, "b_nm", iso.b_nm),
    OF_FIELDS(METRIC_ISO, ON_IRREGULARITY, "c_nm", iso.c_nm),
    OF_FIELDS(METRIC_ISO, ON_POWER, "rmst_nm", iso.rmst_nm),
    OF_FIELDS(METRIC_ISO, ON_IRREGULARITY, "rmsi_nm", iso.rmsi_nm),
    OF_FIELDS(METRIC_ISO, ON_IRREGULARITY, "rmsa_nm", iso.rmsa_nm),
    OF_FIELDS(METRIC_PVR, ON_FIGURE, "pvr_nm", pvr_nm),
};

static const char *last_name(const struct named_value *named)
{
    return strrchr(named->path, '.') + 1;
}

const struct named_value *named_value_of_fields(const struct named_value *named)
{
    for (size_t i = 0; i < COUNT_OF(field_values); i++)
        if (strcmp(last_name(&field_values[i]), last_name(named)) == 0)
            return &field_values[i];
    return NULL;
}

const struct named_value *named_value_of_whole(const struct named_value *named)
{
    for (size_t i = 0; i < named_value_count; i++)
        if (named_value_of_fields(&named_values[i]) == named)
            return &named_values[i];
    return named;
}

bool named_value_is_of_fields(const struct named_value *named)
{
    for (size_t i = 0; i < COUNT_OF(field_values); i++)
        if (named == &field_values[i])
            return true;
    return false;
}

static const struct named_value *find(const struct named_value *values, size_t count,
                                      const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (names_equal(values[i].path, path))
            return &values[i];
    return NULL;
}

const struct named_value *named_value_at(const char *path)
{
    return find(named_values, named_value_count, path);
}

const struct named_value *named_value_of_fields_at(const char *path)
{
    return find(field_values, COUNT_OF(field_values), path);
}

/* Any mode may hold some of a plane, whose own terms follow the modes. */
unsigned named_value_groups(const struct named_value *named, int position, int modes)
{
    bool of_plane = named->group == ON_COEFFICIENTS && position < modes + TERMS_OF_PLANE;
    return named->group | (of_plane ? ON_TILT : 0);
}

int named_value_length(const struct named_value *named, const struct measured *found)
{
    return !named->stride                ? 1
           : named->metric == METRIC_PSD ? found->metrics.band_count
                                         : found->fit.terms;
}

double named_value_in(const struct named_value *named, int position, const struct measured *found)
{
    if (named->metric != METRIC_ALL && !(found->metrics.measured >> named->metric & 1))
        return NAN;
    return *(const double *)((const char *)found + named->offset + position * named->stride);
}

/* The path has one dot at most. Takes the value. */
static bool put_at(json_t *object, const char *path, json_t *value)
{
    const char *dot = strchr(path, '.');
    if (dot && !json_object_getn(object, path, dot - path))
        json_object_setn_new(object, path, dot - path, json_object());
    return json_object_set_new(dot ? json_object_getn(object, path, dot - path) : object,
                               dot ? dot + 1 : path, value) == 0;
}

static json_t *bands_json(const struct metric_values *values)
{
    static const char *const tapers[] = {"disc", "ring", "rectangle", "outline"};
    json_t *bands = json_array();
    for (const struct band *band = values->bands; band < values->bands + values->band_count; band++)
        bands = json_append(bands,
                            json_pack("{so so so}", "shortest_mm", json_finite(band->shortest_mm),
                                      "longest_mm", json_finite(band->longest_mm), "rms_nm",
                                      json_finite(band->rms_nm)));
    return json_pack("{so ss}", "bands", bands, "psd_window", tapers[values->taper]);
}

static json_t *test_fields_json(const struct measured *found)
{
    const struct worst_of_fields *fields = &found->metrics.test_fields;
    json_t *object = json_pack("{so si}", "diameter_mm", json_finite(fields->diameter_mm), "count",
                               fields->count);
    for (size_t i = 0; i < COUNT_OF(field_values); i++)
        object =
            json_merge(object, json_pack("{so}", last_name(&field_values[i]),
                                         json_finite(named_value_in(&field_values[i], 0, found))));
    return json_pack("{so}", "test_fields", object);
}

json_t *metrics_json(const struct measured *found)
{
    json_t *object = json_object();
    for (const struct named_value *named = named_values;
         object && named < named_values + named_value_count; named++) {
        if (!(found->metrics.measured >> named->metric & 1))
            continue;
        if (named->metric == METRIC_PSD) {
            object = json_merge(object, bands_json(&found->metrics));
        } else if (!put_at(object, named->path + strlen(METRICS_PATH),
                           json_finite(named_value_in(named, 0, found)))) {
            json_decref(object);
            object = NULL;
        }
    }
    return found->metrics.test_fields.diameter_mm > 0 ? json_merge(object, test_fields_json(found))
                                                      : object;
}
