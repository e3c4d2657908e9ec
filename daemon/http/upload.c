#include "daemon/http/upload.h"

#include "daemon/api/intake.h"
#include "daemon/api/routes.h"

#include <stdlib.h>
#include <string.h>

struct head {
    struct request *request;
    const char *length, *transfer;
    bool conflict, failed;
    struct error *err;
};

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                    size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    struct head *head = context;
    if (strlen(name) != name_size || (value && strlen(value) != value_size))
        head->failed = !error_set(head->err, ERR_BAD_OPTION, "%.60s holds a NUL byte", name);
    else if (*name || value)
        head->failed = !settings_add(&head->request->query, name, value ? value : "", head->err);
    return head->failed ? MHD_NO : MHD_YES;
}

static enum MHD_Result on_header(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    struct head *head = context;
    const char **field = strcasecmp(name, "Content-Length") == 0      ? &head->length
                         : strcasecmp(name, "Transfer-Encoding") == 0 ? &head->transfer
                                                                      : NULL;
    head->failed =
        head->failed || !request_add_header(head->request, name, value ? value : "", head->err);
    if (field) {
        head->conflict |= *field != NULL;
        *field = value ? value : "";
    }
    return MHD_YES;
}

/* libmicrohttpd would pick one of two conflicting lengths, and wait on an unknown coding. */
static bool read_framing(struct upload *upload, const struct head *head, struct error *err)
{
    if (head->conflict || (head->length && head->transfer))
        return error_set(
            err, ERR_BAD_REQUEST,
            "the body's length is given twice; send one Content-Length or one Transfer-Encoding");
    if (head->transfer && strcasecmp(head->transfer, "chunked") != 0)
        return error_set(err, ERR_BAD_REQUEST,
                         "Transfer-Encoding can only be chunked, not \"%.40s\"", head->transfer);
    if (head->length && (!*head->length || head->length[strspn(head->length, "0123456789 \t")]))
        return error_set(err, ERR_BAD_REQUEST, "Content-Length must be a number, not \"%.40s\"",
                         head->length);
    upload->chunked = head->transfer != NULL;
    upload->declared = head->length ? strtoull(head->length, NULL, 10) : 0;
    return true;
}

bool upload_read_head(struct upload *upload, struct request *request,
                      struct MHD_Connection *connection, struct error *err)
{
    struct head head = {.request = request, .err = err};
    MHD_get_connection_values(connection, MHD_HEADER_KIND, on_header, &head);
    upload->declared = SIZE_MAX; /* a body of no sure length cannot be read past */
    return read_framing(upload, &head, err) && !head.failed;
}

bool upload_admit(struct upload *upload, struct request *request, struct MHD_Connection *connection,
                  struct error *err)
{
    struct head head = {.request = request, .err = err};
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, on_parameter, &head);
    if (head.failed || !routes_admit(request, err))
        return false;
    if (!upload->chunked &&
        (!routes_admit_body(request, upload->declared, true, err) ||
         (request->route->body != BODY_NONE &&
          !(request->body = pool_take(request->gateway->pool, upload->declared, err)))))
        return false;
    intake_begin(request);
    if (upload->chunked || upload->declared > 0)
        arrival_begin(&upload->arrival, request);
    return true;
}

/* A chunked body's size is known only at its end. */
static bool grow(struct request *request, size_t kept, size_t needed, struct error *err)
{
    struct pool *pool = request->gateway->pool;
    struct buffer *larger = pool_take(pool, 2 * needed, err);
    if (!larger && pool_could_hold(pool, kept + needed, err))
        larger = pool_take(pool, needed + (pool_stats(pool).budget_bytes - kept - needed) / 2, err);
    if (!larger)
        return false;
    if (request->body)
        memcpy(larger->data, request->body->data, kept);
    buffer_release(request->body);
    request->body = larger;
    return true;
}

static bool append(struct upload *upload, struct request *request, const char *data, size_t size,
                   struct error *err)
{
    size_t kept = upload->received;
    upload->received += size;
    if (upload->chunked && !routes_admit_body(request, upload->received, false, err))
        return false;
    if (upload->received > buffer_bytes(request->body).size &&
        !grow(request, kept, upload->received, err))
        return false;
    intake_append(request, kept, (struct bytes){(const uint8_t *)data, size});
    return true;
}

bool upload_append(struct upload *upload, struct request *request, const char *data, size_t size,
                   struct error *err)
{
    bool ok = arrival_lock(&upload->arrival, err);
    if (ok) {
        ok = append(upload, request, data, size, err);
        arrival_unlock(&upload->arrival, size);
    }
    if (!ok)
        upload_close(upload);
    return ok;
}

bool upload_finish(struct upload *upload, struct request *request, struct error *err)
{
    if (!arrival_end(&upload->arrival, err))
        return false;
    if (request->body)
        request->body->size = upload->received;
    return true;
}

void upload_close(struct upload *upload)
{
    arrival_end(&upload->arrival, &(struct error){0});
}
