#include "daemon/zmq/endpoint.h"

#include "daemon/base/activation.h"
#include "daemon/base/log.h"
#include "optics/base/parallel.h"
#include "proto/base/secret.h"

#include <string.h>
#include <zmq.h>

enum { LINGER_MS = 500, LARGEST_SUBSCRIPTION = 1024, MOST_IO_THREADS = 8 };

/* By itself, Linux first asks a silent peer whether it is still there after two hours. */
enum { KEEPALIVE_IDLE_S = 30, KEEPALIVE_INTERVAL_S = 10 };

/*
 * A part this far past the pool's budget still gets a problem document, not a dropped connection.
 */
#define REFUSAL_MARGIN (256 * MIB)

static bool set_int(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool configure(void *socket, enum listener listener, const struct config *config)
{
    bool requests = listener == LISTENER_ZMQ;
    int64_t largest_part =
        requests ? (int64_t)(config->pool_mib * MIB + REFUSAL_MARGIN) : LARGEST_SUBSCRIPTION;
    /* With a domain, libzmq refuses ZMTP 1.0, which has no greeting: a web page's POST can pass for
     * it. */
    if (zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "flatd", strlen("flatd")) != 0)
        return false;
    /* A client that lost power comes back under its identity while its old connection still seems
     * open. Without a handover, libzmq ignores the new one. */
    if (requests && !set_int(socket, ZMQ_ROUTER_HANDOVER, 1))
        return false;
    /* The high-water mark counts messages for each peer, and a message may be a whole frame. With
     * CURVE, the peer's credential takes one place for ever. The retransmission limit also hangs up
     * on a peer that has stopped reading. */
    return set_int(socket, ZMQ_LINGER, LINGER_MS) &&
           set_int(socket, ZMQ_USE_FD, activation_socket(listener)) &&
           set_int(socket, ZMQ_TCP_MAXRT, (int)(config->transfer_timeout_s * 1e3)) &&
           set_int(socket, ZMQ_TCP_KEEPALIVE, 1) &&
           set_int(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_S) &&
           set_int(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_INTERVAL_S) &&
           zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest_part, sizeof largest_part) == 0 &&
           (!requests || set_int(socket, ZMQ_RCVHWM, *config->curve_key_file ? 2 : 1));
}

static bool secure(struct endpoint *endpoint, const char *key_file, struct access *access,
                   struct error *err)
{
    char key[CURVE_KEY_SIZE];
    bool ok =
        secret_read_curve_key(key_file, key, err) &&
        zap_open(&endpoint->zap, endpoint->context, access, err) &&
        ((set_int(endpoint->socket, ZMQ_CURVE_SERVER, 1) &&
          zmq_setsockopt(endpoint->socket, ZMQ_CURVE_SECRETKEY, key, sizeof key) == 0) ||
         error_set(err, ERR_BAD_OPTION, "libzmq does not take the CURVE key in %s", key_file));
    explicit_bzero(key, sizeof key);
    return ok;
}

bool endpoint_open(struct endpoint *endpoint, enum listener listener, const struct config *config,
                   struct access *access, struct error *err)
{
    bool requests = listener == LISTENER_ZMQ;
    const char *address = requests ? config->zmq : config->publish;
    endpoint->context = zmq_ctx_new();
    /* One thread receives about one frame at a time. Peers are shared out among them. */
    if (endpoint->context && requests)
        zmq_ctx_set(endpoint->context, ZMQ_IO_THREADS,
                    min_int(max_int(usable_cores() / 4, 1), MOST_IO_THREADS));
    void *socket = endpoint->socket =
        endpoint->context ? zmq_socket(endpoint->context, requests ? ZMQ_ROUTER : ZMQ_PUB) : NULL;
    if (socket && *config->curve_key_file && !secure(endpoint, config->curve_key_file, access, err))
        return false;
    char bound[300];
    size_t size = sizeof bound;
    if (!socket || !configure(socket, listener, config) ||
        !set_int(socket, ZMQ_IPV6, strchr(address, '[') != NULL) ||
        zmq_bind(socket, address) != 0 ||
        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, bound, &size) != 0)
        return error_set(err, ERR_SYSTEM_FAILURE,
                         "cannot listen on %s: %s; choose another with --%s", address,
                         zmq_strerror(zmq_errno()), requests ? "zmq" : "publish");
    if (!access_check_listener(access, listener, bound, err))
        return false;
    log_line("%s on %s%s", requests ? "listening" : "publishing", bound,
             endpoint->zap.started ? " with CURVE" : "");
    return true;
}

void endpoint_close(struct endpoint *endpoint)
{
    if (!endpoint->context)
        return;
    if (endpoint->socket)
        zmq_close(endpoint->socket);
    zmq_ctx_shutdown(endpoint->context);
    zap_close(&endpoint->zap);
    while (zmq_ctx_term(endpoint->context) != 0 && zmq_errno() == EINTR)
        continue;
}
