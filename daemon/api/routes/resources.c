/* The routes for profiles, masks and bases. */
#include "daemon/store/resources.h"
#include "daemon/api/routes/handlers.h"
#include "daemon/maps/masks.h"
#include "proto/base/encoding.h"
#include "proto/base/text.h"
#include "proto/formats/basis.h"
#include "proto/measurement/layers.h"

#include <stdlib.h>
#include <string.h>

/* A larger mask is stored as a byte a pixel. */
#define LARGEST_KEPT_AS_SENT (64 * MIB)

bool list_resources(struct request *request, struct error *err)
{
    enum resource_kind kind = request->route->kind;
    json_t *list = resources_list(request->service->archive.store, kind, err);
    return list && respond_object(request, json_pack("{so}", resource_kinds[kind].many, list));
}

bool get_resource(struct request *request, struct error *err)
{
    struct service *service = request->service;
    struct resource resource = {request->route->kind, request->name, ""};
    struct buffer *content =
        resources_find(service->archive.store, &resource, err)
            ? resources_read(service->archive.store, resource.checksum, service->pool, 0, err)
            : NULL;
    if (!content)
        return false;
    char etag[ETAG_SIZE];
    respond_header(request, "ETag", etag_of(resource.checksum, etag));
    respond_buffer(request, resource_kinds[resource.kind].content_type, content);
    return true;
}

bool delete_resource(struct request *request, struct error *err)
{
    struct resource resource = {request->route->kind, request->name, ""};
    if (!resources_delete(request->service->archive.store, &resource,
                          preconditions_of(&request->headers), err))
        return false;
    respond_empty(request, 204);
    return true;
}

static bool put(struct request *request, struct bytes content, struct error *err)
{
    struct resource resource = {request->route->kind, request->name, ""};
    return text_check_name(resource.name, RESOURCE_NAME_MAX, err) &&
           resources_put(request->service->archive.store, &resource, content,
                         preconditions_of(&request->headers), err) &&
           respond_object(request,
                          json_pack("{ss ss}", "name", resource.name, "sha256", resource.checksum));
}

bool put_profile(struct request *request, struct error *err)
{
    struct bytes body = buffer_bytes(request->body);
    struct settings settings = {0};
    struct measure_options options;
    char *text = encoding_decode(body.data, &body.size, err);
    bool ok = text && settings_add_text(&settings, text, body.size, "the profile", err) &&
              options_parse(&measure_option_table, &settings, &options, err) &&
              layers_check_profile(&settings, err) &&
              ((!*options.key && !*options.profile) ||
               error_set(err, ERR_BAD_OPTION, "a profile cannot hold key or profile"));
    settings_clear(&settings);
    ok = ok && put(request, text_bytes(text), err);
    free(text);
    return ok;
}

/* What is stored must explain itself, so only a .npy that came with no options is kept as it is. */
bool put_mask(struct request *request, struct error *err)
{
    struct pool *pool = request->service->pool;
    struct bytes body = buffer_bytes(request->body);
    struct stored_mask mask = {0};
    struct buffer *file = NULL;
    bool ok =
        mask_decode(body, &request->options.measure.input, &request->service->loader, &mask, err) &&
        (bitmask_count(mask.bits) > 0 ||
         error_set(err, ERR_NO_VALID_PIXELS,
                   "the mask excludes every pixel; zero means excluded")) &&
        ((request->query.count == 0 && mask.is_npy && body.size <= LARGEST_KEPT_AS_SENT) ||
         (file = mask_encode(&mask, pool, err))) &&
        put(request, file ? buffer_bytes(file) : body, err);
    buffer_release(file);
    free(mask.bits);
    return ok;
}

bool put_basis(struct request *request, struct error *err)
{
    if (basis_is_built_in(request->name))
        return error_set(err, ERR_BAD_REQUEST, "%s is a built-in basis; choose another name",
                         request->name);
    struct bytes body = buffer_bytes(request->body);
    struct modes *modes = basis_decode(body, err);
    bool sound = modes != NULL;
    modes_free(modes);
    return sound && put(request, body, err);
}
