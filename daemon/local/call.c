#include "daemon/local/call.h"

#include "daemon/api/head.h"
#include "daemon/api/routes.h"
#include "daemon/local/inflow.h"
#include "proto/base/packet.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

struct call {
    struct request request;
    struct loan *loan;
    int file; /* the descriptor that came, or that of a new buffer; else NO_DESCRIPTOR */
    bool sends_file;
    json_t *tag;
    char *reply_head; /* NULL when memory ran out */
    struct packet reply;
    sem_t answered;
};

/* Sends what the socket takes at once, so that the client does not wait for another thread to wake.
 */
static void on_answered(struct request *request)
{
    struct call *call = CONTAINER_OF(request, struct call, request);
    const struct response *response = &request->response;
    if ((call->reply_head = head_of_reply(response, call->tag))) {
        packet_lay_out(&call->reply, call->reply_head, response->body.data,
                       response->status == 304 ? 0 : response->body.size,
                       call->sends_file ? call->file : NO_DESCRIPTOR);
        packet_send(request->socket, &call->reply, 0);
    }
    sem_post(&call->answered);
}

/* Takes the key out of the head. The size is 0 when it is not there. */
static bool take_size(json_t *head, const char *key, size_t *size, struct error *err)
{
    json_t *value = json_object_get(head, key);
    bool ok = !value || json_is_null(value) || json_integer_value(value) > 0;
    *size = ok ? json_integer_value(value) : 0;
    json_object_del(head, key);
    return ok ||
           error_set(err, ERR_BAD_REQUEST, "%s must be a whole number of bytes, above 0", key);
}

static bool lend(struct call *call, size_t size, struct error *err)
{
    bool is_new = call->file == NO_DESCRIPTOR;
    if (!loan_open(call->loan, &call->request, size, &call->file, err))
        return false;
    call->sends_file = is_new;
    respond_empty(&call->request, 204);
    return true;
}

/* Either sees to it that the request is answered, or fails and leaves that undone. */
static bool start(struct call *call, json_t *head, struct inflow *body, struct error *err)
{
    struct request *request = &call->request;
    size_t borrow, shared;
    call->tag = json_incref(json_object_get(head, "tag"));
    if (!take_size(head, "borrow", &borrow, err) || !take_size(head, "shared", &shared, err) ||
        !head_read(request, head, err))
        return false;
    if ((borrow > 0) + (shared > 0) + (body->left > 0) > 1)
        return error_set(err, ERR_BAD_REQUEST,
                         "a request has just one of borrow, shared and a body");
    if (borrow)
        return lend(call, borrow, err);
    if (!routes_admit(request, err) || !(shared ? loan_submit(call->loan, request, shared, err)
                                                : inflow_receive(body, request, err)))
        return false;
    routes_run_here(request);
    return true;
}

static void refuse_stream(struct call *call)
{
    struct error err;
    error_format(&err, ERR_BAD_REQUEST,
                 "a request here is " PACKET_SIGNATURE ", two sizes, up to %d bytes of JSON, then "
                 "the body; this socket does not speak HTTP or ZeroMQ",
                 JSON_MAX_BYTES);
    respond_problem(&call->request, &err);
}

/* Gives whether the next byte is the start of another request. */
static bool take_request(struct call *call, const char *text, struct packet_prefix prefix)
{
    struct request *request = &call->request;
    struct inflow body = inflow_begin(request->socket, prefix.body_size, request->gateway->config);
    struct error err;
    json_t *head = json_parse_object(text, prefix.head_size, "the head", &err);
    bool started = head && start(call, head, &body, &err);
    json_decref(head);
    if (started)
        return true;
    request_release_input(request);
    bool whole = inflow_discard(&body);
    respond_problem(request, &err);
    return whole;
}

static bool finish_reply(struct call *call)
{
    const struct request *request = &call->request;
    while (sem_wait(&call->answered) != 0)
        continue;
    return call->reply_head &&
           packet_send(request->socket, &call->reply,
                       monotonic_ms() + request->gateway->config->transfer_timeout_s * 1e3);
}

bool call_serve(const struct gateway *gateway, int socket, struct loan *loan)
{
    struct call call = {.loan = loan};
    request_open(&call.request, gateway, on_answered);
    call.request.socket = socket;
    sem_init(&call.answered, 0, 0);

    struct packet_prefix prefix;
    char *text = NULL;
    double end_ms = monotonic_ms() + gateway->config->idle_timeout_s * 1e3;
    bool begun = packet_receive_prefix(socket, &prefix, &call.file, end_ms), goes_on = false;
    if (begun ? prefix.head_size > JSON_MAX_BYTES : errno == EPROTO) {
        refuse_stream(&call);
        finish_reply(&call);
    } else if (begun && (text = malloc(prefix.head_size + 1)) &&
               packet_receive(socket, text, prefix.head_size, end_ms)) {
        bool whole = take_request(&call, text, prefix);
        goes_on = finish_reply(&call) && whole;
    }

    if (call.file != NO_DESCRIPTOR)
        close(call.file);
    free(text);
    free(call.reply_head);
    json_decref(call.tag);
    sem_destroy(&call.answered);
    request_close(&call.request);
    return goes_on;
}
