#include "daemon/local/inflow.h"

#include "daemon/api/arrivals.h"
#include "daemon/api/intake.h"
#include "daemon/api/routes.h"
#include "proto/base/packet.h"

struct inflow inflow_begin(int socket, size_t size, const struct config *config)
{
    return (struct inflow){socket, size, monotonic_ms() + config->transfer_timeout_s * 1e3,
                           config->idle_timeout_s * 1e3};
}

/* Once it has failed, it fails at once. */
static bool await_more(struct inflow *inflow)
{
    if (packet_await(inflow->socket, fmin(inflow->end_ms, monotonic_ms() + inflow->silence_ms)))
        return true;
    inflow->end_ms = 0;
    return false;
}

static bool error_cut_short(struct error *err)
{
    return error_set(err, ERR_CANCELLED, "the body stopped before its end");
}

/* The lock is not held while waiting, so that a stalled body can be displaced. */
static bool receive_more(struct inflow *inflow, struct arrival *arrival, struct error *err)
{
    if (!await_more(inflow))
        return error_cut_short(err);
    if (!arrival_lock(arrival, err))
        return false;
    struct buffer *body = arrival->request->body;
    ssize_t count =
        packet_receive_some(inflow->socket, body->data + body->size - inflow->left, inflow->left);
    size_t arrived = count > 0 ? count : 0;
    inflow->left -= arrived;
    intake_advance(arrival->request, body->size - inflow->left);
    arrival_unlock(arrival, arrived);
    return count >= 0 || error_cut_short(err);
}

bool inflow_receive(struct inflow *inflow, struct request *request, struct error *err)
{
    if (!routes_admit_body(request, inflow->left, true, err))
        return false;
    if (inflow->left == 0)
        return true;
    if (!(request->body = pool_take(request->gateway->pool, inflow->left, err)))
        return false;
    struct arrival arrival;
    intake_begin(request);
    arrival_begin(&arrival, request);
    bool ok = true;
    while (ok && inflow->left > 0)
        ok = receive_more(inflow, &arrival, err);
    return arrival_end(&arrival, err) && ok;
}

bool inflow_discard(struct inflow *inflow)
{
    char scrap[64 * 1024];
    while (inflow->left > 0) {
        size_t most = inflow->left < sizeof scrap ? inflow->left : sizeof scrap;
        ssize_t count = await_more(inflow) ? packet_receive_some(inflow->socket, scrap, most) : -1;
        if (count < 0)
            return false;
        inflow->left -= count;
    }
    return true;
}
