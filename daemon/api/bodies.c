#include "daemon/api/bodies.h"

#include "daemon/api/routes.h"
#include "daemon/api/service.h"
#include "daemon/maps/unpack.h"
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

/* The file is copied, so that it is aligned, and is all that gets stored. */
static bool open_form(struct request *request, struct error *err)
{
    struct bytes body = buffer_bytes(request->body), file;
    struct pool_reader own = pool_reader_open(&request->service->loader, body);
    if (!multipart_open(header_text(request, "Content-Type"), body, &file, &request->query, err))
        return false;
    if (file.data == body.data)
        return true;
    void *copy = own.reader.take(&own.reader, file.size, err);
    if (!copy)
        return false;
    memcpy(copy, file.data, file.size);
    replace_body(request, own.buffers[0]);
    return true;
}

bool body_unwrap(struct request *request, struct error *err)
{
    return buffer_bytes(request->body).size == 0 ||
           ((!is_compressed(request) || inflate_body(request, err)) &&
            (!is_multipart(header_text(request, "Content-Type")) || open_form(request, err)));
}
