#include "daemon/base/cancellation.h"
#include "optics/base/common.h"

#include <poll.h>

/* libmicrohttpd does not watch a connection while another thread has its request. */
static bool client_has_gone(struct cancellation *cancellation)
{
    if (cancellation->socket != NO_SOCKET && monotonic_ms() >= cancellation->next_look_ms) {
        cancellation->next_look_ms = monotonic_ms() + CANCEL_POLL_MS;
        if (poll(&(struct pollfd){.fd = cancellation->socket, .events = POLLRDHUP}, 1, 0) > 0)
            cancellation->hung_up = true;
    }
    return cancellation->hung_up;
}

static bool check(struct cancel_token *token, struct error *err)
{
    struct cancellation *cancellation = CONTAINER_OF(token, struct cancellation, token);
    if (cancellation->lifecycle->given_up)
        return error_stopping(err);
    if (cancellation->job.contested)
        return error_set(err, ERR_CANCELLED, "the job is being deleted");
    return !client_has_gone(cancellation) ||
           error_set(err, ERR_CANCELLED, "the client has closed its connection");
}

/* Short work ends before the first look at the socket, and so makes no system call. */
void cancellation_begin(struct cancellation *cancellation, const struct lifecycle *lifecycle,
                        int socket)
{
    *cancellation = (struct cancellation){{check},
                                          cancel_token(),
                                          lifecycle,
                                          socket,
                                          .next_look_ms = monotonic_ms() + CANCEL_POLL_MS};
    cancel_set_token(&cancellation->token);
}

void cancellation_end(struct cancellation *cancellation)
{
    cancel_set_token(cancellation->outer);
    key_lock_release(&cancellation->job);
}
