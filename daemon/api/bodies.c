#include "daemon/api/bodies.h"

#include "daemon/api/routes.h"
#include "daemon/api/service.h"
#include "daemon/maps/unpack.h"
#include "proto/formats/bundle.h"
#include "proto/formats/gzip.h"
#include "proto/formats/multipart.h"

#include <string.h>

static struct slice header_text(const struct request *request, const char *name)
{
    const char *value = settings_get(&request->headers, name);
    return slice_trim(slice_of(value ? value : ""), BLANKS);
}

static bool is_compressed(const struct request *request)
{
    return slice_among(header_text(request, "Content-Encoding"), "gzip x-gzip");
}

bool body_is_wrapped(const struct request *request)
{
    return is_compressed(request) || is_multipart(header_text(request, "Content-Type"));
}

bool body_check_encoding(const struct request *request, struct error *err)
{
    struct slice encoding = header_text(request, "Content-Encoding");
    return encoding.at == encoding.end || is_compressed(request) ||
           slice_among(encoding, "identity") ||
           error_set(err, ERR_UNKNOWN_FORMAT,
                     "the body has Content-Encoding \"%.*s\"; send it plain, or as gzip",
                     QUOTE(encoding));
}

static void replace_body(struct request *request, struct buffer *body)
{
    buffer_release(request->body);
    request->body = body;
}

static bool inflate_body(struct request *request, struct error *err)
{
    struct bytes body = buffer_bytes(request->body);
    struct pool_reader own = pool_reader_open(&request->service->loader, body);
    if (request->route->body == BODY_JSON)
        own.reader.room = JSON_MAX_BYTES;
    bool ok = gzip_inflate(&own.reader, &body, err);
    struct buffer *plain = pool_reader_close(&own, ok ? body.data : NULL);
    if (ok)
        replace_body(request, plain);
    return ok;
}

/* A profile is not looked up yet, and may be the one to say so. */
static bool may_be_stack(const struct request *request)
{
    return request->route->body == BODY_FRAME && (settings_get(&request->query, "interferogram") ||
                                                  settings_get(&request->query, "profile"));
}

/* The files are copied, so that they are aligned, and are all that gets stored. */
static bool open_form(struct request *request, struct error *err)
{
    struct bytes body = buffer_bytes(request->body);
    struct pool_reader own = pool_reader_open(&request->service->loader, body);
    struct form form;
    if (!multipart_open(header_text(request, "Content-Type"), body, &form, &request->query, err))
        return false;
    if (form.files[0].data == body.data)
        return true;
    bool several = form.count > 1;
    if (several && !may_be_stack(request))
        return error_set(err, ERR_BAD_REQUEST,
                         "the form holds %d files; send exactly one, with curl as -F file=@FILE, "
                         "or to measure a camera's frames add interferogram=stack",
                         form.count);
    size_t size = several ? bundle_size(form.files, form.count) : form.files[0].size;
    uint8_t *copy = own.reader.take(&own.reader, size, err), *places[MOST_FRAMES] = {copy};
    if (!copy)
        return false;
    if (several)
        bundle_lay_out(STACK_SIGNATURE, form.files, form.count, copy, places);
    for (int i = 0; i < form.count; i++)
        memcpy(places[i], form.files[i].data, form.files[i].size);
    replace_body(request, own.buffers[0]);
    return true;
}

bool body_unwrap(struct request *request, struct error *err)
{
    return buffer_bytes(request->body).size == 0 ||
           ((!is_compressed(request) || inflate_body(request, err)) &&
            (!is_multipart(header_text(request, "Content-Type")) || open_form(request, err)));
}
