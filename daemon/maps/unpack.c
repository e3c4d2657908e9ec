#include "daemon/maps/unpack.h"

#include "daemon/api/routes.h"
#include "proto/formats/gzip.h"
#include "proto/formats/multipart.h"

struct loan {
    struct reader reader;
    struct service *service;
    struct buffer *buffers[READER_MOST_TAKES];
    int count;
    size_t held;
};

static void *take(struct reader *reader, size_t size, struct error *err)
{
    struct loan *loan = CONTAINER_OF(reader, struct loan, reader);
    struct pool *pool = loan->service->pool;
    struct buffer *buffer = pool_take_beside(pool, size, loan->held, err);
    if (!buffer)
        return NULL;
    loan->held += pool_cost(size);
    loan->buffers[loan->count++] = buffer;
    return buffer->data;
}

static bool isolate(struct reader *reader, struct bytes file, struct header *header,
                    struct error *err)
{
    return decoders_read(CONTAINER_OF(reader, struct loan, reader)->service->decoders, reader, file,
                         header, err);
}

static struct loan loan_beside(struct service *service, struct bytes file)
{
    size_t held = pool_cost(file.size), budget = pool_stats(service->pool).budget_bytes;
    return (struct loan){
        {.room = budget > held ? budget - held : 0, take, isolate}, service, .held = held};
}

/* Gives back all but the buffer that `wanted` points into, if any does. */
static struct buffer *settle(const struct loan *loan, const uint8_t *wanted)
{
    struct buffer *kept = NULL;
    for (int i = 0; i < loan->count; i++)
        if ((uintptr_t)wanted - (uintptr_t)loan->buffers[i]->data <= loan->buffers[i]->size &&
            !kept)
            kept = loan->buffers[i];
        else
            buffer_release(loan->buffers[i]);
    return kept;
}

bool unpack_frame(struct service *service, struct bytes file, const struct input_options *options,
                  struct input *input, struct warnings *warnings, struct buffer **samples,
                  struct error *err)
{
    struct loan loan = loan_beside(service, file);
    loan.reader.options = options;
    loan.reader.warnings = warnings;
    bool ok = input_describe(&loan.reader, file, input, err);
    *samples = settle(&loan, ok ? input->header.data : NULL);
    return ok;
}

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
    struct loan loan = loan_beside(request->service, body);
    if (request->route->body == BODY_JSON)
        loan.reader.room = JSON_MAX_BYTES;
    bool ok = gzip_inflate(&loan.reader, &body, err);
    struct buffer *plain = settle(&loan, ok ? body.data : NULL);
    if (ok)
        replace_body(request, plain);
    return ok;
}

/* The file is copied, so that it is aligned, and is all that gets stored. */
static bool open_form(struct request *request, struct error *err)
{
    struct bytes body = buffer_bytes(request->body), file;
    struct loan loan = loan_beside(request->service, body);
    if (!multipart_open(header_text(request, "Content-Type"), body, &file, &request->query, err))
        return false;
    if (file.data == body.data)
        return true;
    void *copy = take(&loan.reader, file.size, err);
    if (!copy)
        return false;
    memcpy(copy, file.data, file.size);
    replace_body(request, loan.buffers[0]);
    return true;
}

bool body_unwrap(struct request *request, struct error *err)
{
    return buffer_bytes(request->body).size == 0 ||
           ((!is_compressed(request) || inflate_body(request, err)) &&
            (!is_multipart(header_text(request, "Content-Type")) || open_form(request, err)));
}
