#include "daemon/warm.h"

#include "optics/simulate.h"

#include <string.h>

enum { MOST_BUFFERS = 1024 };

/* Far above rounding at any condition that terms=auto allows, and far below a real fault. */
#define TOLERANCE_NM 0.1

/* `whole` plants all 36 terms. Otherwise it is a plane, which any aperture can carry. */
static void plant(const struct warm_size *size, bool whole, struct simulation *part)
{
    const struct aperture *given = &size->aperture;
    *part = (struct simulation){size->width, size->height,
                                circle_inscribed(size->width, size->height, 1),
                                .term_count = whole ? TERMS_DEFAULT : TERMS_LEAST_AUTO};
    if (given->kind == APERTURE_GIVEN)
        part->circle = (struct circle){given->cx, given->cy, given->radius, 1};
    for (int i = 0; i < part->term_count; i++) {
        part->terms[i] = bases[BASIS_FRINGE].term(i);
        part->coeffs_nm[i] = (i % 2 ? 50.0 : -50.0) / (i + 1);
    }
}

static bool recover(struct workspace *ws, const struct frame *frame, const struct fit_spec *spec,
                    const struct simulation *part, bool same_circle, struct error *err)
{
    struct fit_result fit;
    struct warnings warnings = {0};
    if (!fit_load(ws, frame, err) || !fit_loaded(ws, spec, &fit, &warnings, err))
        return false;
    bool right = fit.residual.pv_nm < TOLERANCE_NM;
    for (int i = 0; same_circle && i < part->term_count; i++)
        right = right && i < fit.terms &&
                fabs(fit.coefficients_nm[i] - part->coeffs_nm[i]) < TOLERANCE_NM;
    return right ||
           error_set(err, ERR_BACKEND_FAILURE,
                     "the back end gave wrong numbers for a known frame; suspect the GPU, its "
                     "driver, or OpenBLAS (try OPENBLAS_CORETYPE=Haswell)");
}

static bool warm_size(struct service *service, const struct warm_size *size, bool whole,
                      struct error *err)
{
    struct measure_options defaults;
    struct buffer *buffer =
        pool_take(service->pool, sizeof(float) * size->width * size->height, err);
    if (!buffer)
        return false;
    struct simulation part;
    uint64_t seed = 0;
    plant(size, whole, &part);
    bool ok = measure_options_parse(&(struct settings){0}, &defaults, err) &&
              (simulate_frame(&part, &seed, (float *)buffer->data) || error_no_memory(err));
    buffer_pin(buffer);
    struct frame frame = {
        (const float *)buffer->data, size->width, size->height, false, NAN, 0, 1, NULL};
    struct fit_spec *spec = &defaults.recipe.fit;
    spec->normalization = NORMALIZATION_RMS;
    bool given = size->aperture.kind == APERTURE_GIVEN;
    if (given)
        spec->plan.pupil.aperture = size->aperture;
    for (int i = 0; ok && i < service->config.lanes; i++)
        ok = recover(lanes_workspace(service->compute.lanes, i), &frame, spec, &part, given, err);
    buffer_release(buffer);
    return ok;
}

/*
 * Until recent frames have filled their share of the pool, each upload needs a buffer of its own.
 */
static void stock_pool(struct service *service, const struct warm_size *size)
{
    const struct config *config = &service->config;
    size_t bytes = sizeof(float) * size->width * size->height;
    size_t share = min_int(config->recent_mib, config->pool_mib / 2) * MIB / config->warm.count;
    struct buffer *buffers[MOST_BUFFERS];
    size_t count = 0;
    for (; count < MOST_BUFFERS && count * bytes <= share; count++) {
        /* A little over, so that it serves a file with a header too. */
        buffers[count] = pool_take(service->pool, bytes + 1, &(struct error){0});
        if (!buffers[count])
            break;
        memset(buffers[count]->data, 0, bytes);
        buffer_pin(buffers[count]);
    }
    while (count > 0)
        buffer_release(buffers[--count]);
}

bool warm_up(struct service *service, struct error *err)
{
    const struct warm_size probe = {96, 80, {APERTURE_GIVEN, 47, 40, 38.5}};
    if (!warm_size(service, &probe, true, err))
        return false;
    const struct warm_list *warm = &service->config.warm;
    for (int i = 0; i < warm->count; i++) {
        const struct warm_size *size = &warm->sizes[i];
        if (!warm_size(service, size, false, err))
            return error_prefix(err, "cannot warm %dx%d", size->width, size->height);
        stock_pool(service, size);
    }
    return true;
}
