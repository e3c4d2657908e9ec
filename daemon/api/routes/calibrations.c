/* The routes for calibrations. */
#include "daemon/api/exports.h"
#include "daemon/api/routes/handlers.h"
#include "daemon/jobs/calibrate.h"
#include "daemon/jobs/transfer.h"
#include "daemon/maps/flats.h"
#include "proto/formats/npy.h"

bool list_calibrations(struct request *request, struct error *err)
{
    json_t *list = calibrations_list(request->service->archive.store, err), *item;
    size_t i;
    json_array_foreach (list, i, item)
        if (json_is_null(json_object_get(item, "sha256")) &&
            solve_slot_progress(&request->service->jobs.solve_slot,
                                json_string_value(json_object_get(item, "name"))) >= 0)
            json_object_set_new(item, "status", json_string("running"));
    return list && respond_object(request, json_pack("{so}", "calibrations", list));
}

bool get_calibration(struct request *request, struct error *err)
{
    char *document = calibration_document(&request->service->jobs, request->name, err);
    if (document)
        respond_json(request, document);
    return document != NULL;
}

static bool respond_with(struct request *request, const char *content_type, struct buffer *file)
{
    if (file)
        respond_buffer(request, content_type, file);
    return file != NULL;
}

static struct buffer *draw_flat(struct request *request, const struct stored_calibration *stored,
                                struct error *err)
{
    const struct calibration *calibration = &stored->calibration;
    struct pool *pool = request->service->pool;
    struct window window = calibration->first.grid.window;
    size_t size = NPY_HEADER_SIZE + sizeof(float) * window_size(window),
           detail =
               calibration->files > calibration->maps ? detail_file_size(&calibration->circle) : 0;
    struct buffer *file = pool_take_beside(pool, size, pool_cost(detail), err);
    if (!file)
        return NULL;
    npy_write_header(SAMPLE_F32, window.width, window.height, file->data);
    if (stored_calibration_draw(&request->service->loader, stored, request->item, NULL,
                                &(struct patch){(float *)(file->data + NPY_HEADER_SIZE), window},
                                err))
        return file;
    buffer_release(file);
    return NULL;
}

/* Call it only once the calibration and the flat are found, which shows their names to be safe. */
static char *flat_file_name(const struct request *request, char name[PATH_SIZE])
{
    snprintf(name, PATH_SIZE, "%.100s-%.100s", request->name, request->item);
    return name;
}

bool get_flat_map(struct request *request, struct error *err)
{
    if (!exports_check(&request->options.map, err))
        return false;
    struct stored_calibration *stored =
        stored_calibration_open(&request->service->loader, request->name, NULL, err);
    if (!stored)
        return false;
    char name[PATH_SIZE];
    struct window window = stored->calibration.first.grid.window;
    struct drawn_map map = {
        draw_flat(request, stored, err),
        flat_file_name(request, name),
        stored->calibration.first.grid,
        NAN,
        VIEW_SURFACE,
        false,
        {stored->calibration.circle.cx - window.left, stored->calibration.circle.cy - window.top}};
    stored_calibration_close(stored);
    return respond_with_map(request, map, err);
}

bool get_flat_coefficients(struct request *request, struct error *err)
{
    struct stored_calibration *stored =
        stored_calibration_open(&request->service->loader, request->name, NULL, err);
    if (!stored)
        return false;
    char name[PATH_SIZE];
    json_t *body = json_parse_own(stored->record.body),
           *flat = json_object_get(json_object_get(body, "flats"), request->item);
    bool ok =
        (flat || !body ||
         error_set(err, ERR_NOT_FOUND, "%s has no flat %.80s", stored->record.name, request->item));
    stored_calibration_close(stored);
    ok = ok && respond_with_terms(request, flat, flat_file_name(request, name), err);
    json_decref(body);
    return ok;
}

bool get_calibration_frame(struct request *request, struct error *err)
{
    struct stored_calibration *stored =
        stored_calibration_open(&request->service->loader, request->name, NULL, err);
    struct buffer *file = NULL;
    double number;
    if (stored && parse_number(request->item, &number) && number == floor(number) && number >= 1 &&
        number <= stored->calibration.maps)
        file = stored_calibration_file(&request->service->loader, stored, (int)number - 1, err);
    else if (stored)
        error_set(err, ERR_NOT_FOUND, "%s has frames 1 to %d", stored->record.name,
                  stored->calibration.maps);
    stored_calibration_close(stored);
    return respond_with(request, BYTES_TYPE, file);
}

bool get_calibration_bundle(struct request *request, struct error *err)
{
    char checksum[CHECKSUM_SIZE], etag[ETAG_SIZE];
    struct buffer *bundle =
        calibration_export(&request->service->loader, request->name, checksum, err);
    if (bundle)
        respond_header(request, "ETag", etag_of(checksum, etag));
    return respond_with(request, BYTES_TYPE, bundle);
}

bool put_calibration_bundle(struct request *request, struct error *err)
{
    char checksum[CHECKSUM_SIZE];
    return calibration_import(&request->service->loader, request->name, buffer_bytes(request->body),
                              preconditions_of(&request->headers), checksum, err) &&
           respond_object(request, json_pack("{ss ss}", "name", request->name, "sha256", checksum));
}

bool get_calibration_plan(struct request *request, struct error *err)
{
    struct set_plan plan;
    return set_plan_make(&request->options.plan, &plan, err) &&
           respond_object(request, set_plan_json(&plan));
}
