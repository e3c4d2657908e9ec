/* A socket belongs to one thread. Others queue their answers for it, and wake it by an eventfd. */
#include "daemon/zmq/router.h"

#include "daemon/api/routes.h"
#include "daemon/zmq/endpoint.h"
#include "daemon/zmq/message.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { TICK_MS = 1000 };

struct call {
    struct message message;
    struct router *router;
    STAILQ_ENTRY(call) link;
};

STAILQ_HEAD(calls, call);

struct router {
    struct gateway *gateway;
    struct endpoint endpoint;
    int wakeup;
    pthread_t thread;
    bool started;
    atomic_bool closing;
    pthread_mutex_t lock;
    struct calls outbox;
    struct outgoing outgoing;
};

static void on_answered(struct request *request)
{
    struct call *call = CONTAINER_OF(request, struct call, message.request);
    struct router *router = call->router;
    pthread_mutex_lock(&router->lock);
    STAILQ_INSERT_TAIL(&router->outbox, call, link);
    pthread_mutex_unlock(&router->lock);
    eventfd_write(router->wakeup, 1);
}

static void call_free(struct call *call)
{
    message_close(&call->message);
    free(call);
}

static void send_answers(struct router *router)
{
    eventfd_t wakeups;
    eventfd_read(router->wakeup, &wakeups);
    struct calls answered = STAILQ_HEAD_INITIALIZER(answered);
    pthread_mutex_lock(&router->lock);
    STAILQ_CONCAT(&answered, &router->outbox);
    pthread_mutex_unlock(&router->lock);
    for (struct call *call = STAILQ_FIRST(&answered), *next; call; call = next) {
        next = STAILQ_NEXT(call, link);
        message_reply(&call->message, router->endpoint.socket, &router->outgoing);
        call_free(call);
    }
}

static void take_request(struct router *router)
{
    struct call *call = calloc(1, sizeof *call);
    if (!call)
        return; /* the message waits in the socket */
    call->router = router;
    struct request *request = &call->message.request;
    struct error err;
    if (!message_open(&call->message, router->gateway, on_answered) ||
        !message_receive(&call->message, router->endpoint.socket))
        call_free(call);
    else if (message_admit(&call->message, &err))
        routes_run(request);
    else
        respond_problem(request, &err);
}

static void *serve(void *argument)
{
    struct router *router = argument;
    zmq_pollitem_t items[] = {{.socket = router->endpoint.socket, .events = ZMQ_POLLIN},
                              {.fd = router->wakeup, .events = ZMQ_POLLIN}};
    while (!router->closing) {
        outgoing_drop_stalled(&router->outgoing, router->gateway->config->transfer_timeout_s);
        if (zmq_poll(items, COUNT_OF(items), TICK_MS) <= 0)
            continue;
        if (items[1].revents)
            send_answers(router);
        if (items[0].revents)
            take_request(router);
    }
    send_answers(router);
    return NULL;
}

struct router *router_start(struct gateway *gateway, struct error *err)
{
    struct router *router = alloc_zeroed(sizeof *router, err);
    if (!router)
        return NULL;
    router->gateway = gateway;
    router->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&router->lock, NULL);
    STAILQ_INIT(&router->outbox);
    pthread_mutex_init(&router->outgoing.lock, NULL);
    if (endpoint_open(&router->endpoint, LISTENER_ZMQ, gateway->config, gateway->access, err)) {
        router->started =
            router->wakeup >= 0 && pthread_create(&router->thread, NULL, serve, router) == 0;
        if (router->started)
            return router;
        error_set(err, ERR_SYSTEM_FAILURE, "cannot start the ZeroMQ thread");
    }
    router_stop(router);
    return NULL;
}

void router_stop(struct router *router)
{
    if (!router)
        return;
    if (router->started) {
        router->closing = true;
        eventfd_write(router->wakeup, 1);
        pthread_join(router->thread, NULL);
    }
    endpoint_close(&router->endpoint);
    if (router->wakeup >= 0)
        close(router->wakeup);
    pthread_mutex_destroy(&router->outgoing.lock);
    pthread_mutex_destroy(&router->lock);
    free(router);
}
