#include "daemon/zmq/endpoint.h"

#include "daemon/log.h"

#include <string.h>
#include <zmq.h>

static bool set_int(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

bool endpoint_open(struct endpoint *endpoint, int type, const char *address, int64_t largest_part,
                   const char *verb, struct error *err)
{
    endpoint->context = zmq_ctx_new();
    void *socket = endpoint->socket =
        endpoint->context ? zmq_socket(endpoint->context, type) : NULL;
    char bound[300];
    size_t size = sizeof bound;
    /* The high-water mark counts messages for each peer, and a message may be a whole frame. */
    if (!socket || !set_int(socket, ZMQ_LINGER, 500) ||
        !set_int(socket, ZMQ_RCVHWM, type == ZMQ_ROUTER ? 1 : 1000) ||
        !set_int(socket, ZMQ_IPV6, strchr(address, '[') != NULL) ||
        (type == ZMQ_ROUTER && !set_int(socket, ZMQ_ROUTER_HANDOVER, 1)) ||
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest_part, sizeof largest_part) != 0 ||
        zmq_bind(socket, address) != 0 ||
        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, bound, &size) != 0)
        return error_set(err, ERR_SYSTEM_FAILURE,
                         "cannot listen on %s: %s; choose another with --%s", address,
                         zmq_strerror(zmq_errno()), type == ZMQ_ROUTER ? "zmq" : "publish");
    log_line("%s on %s", verb, bound);
    return true;
}

void endpoint_close(struct endpoint *endpoint)
{
    if (endpoint->socket)
        zmq_close(endpoint->socket);
    while (endpoint->context && zmq_ctx_term(endpoint->context) != 0 && zmq_errno() == EINTR)
        continue;
}
