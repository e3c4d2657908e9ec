/* Each connection has a thread, so a client that stalls holds up nobody else. */
#include "daemon/local/server.h"

#include "daemon/base/acceptor.h"
#include "daemon/base/log.h"
#include "daemon/local/call.h"
#include "daemon/local/socket_file.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TICK_MS = 500 };

struct peer {
    struct task task;
    struct local_server *server;
    int socket;
    atomic_bool ending;
    LIST_ENTRY(peer) link;
};

struct local_server {
    struct gateway *gateway;
    struct socket_file file;
    struct acceptor acceptor;
    struct thread_pool *threads;
    atomic_int peer_count;
    pthread_mutex_t lock;
    LIST_HEAD(, peer) peers;
};

/* A grabber may wait all night for its next part, so one that has a buffer is never too idle. */
static bool await_request(const struct peer *peer, const struct loan *loan)
{
    double end_ms = loan->buffer
                        ? INFINITY
                        : monotonic_ms() + peer->server->gateway->config->idle_timeout_s * 1e3;
    while (!peer->ending && monotonic_ms() < end_ms)
        if (packet_await(peer->socket, fmin(monotonic_ms() + TICK_MS, end_ms)))
            return true;
        else if (errno != ETIMEDOUT)
            break;
    return false;
}

static void dismiss(struct peer *peer)
{
    struct local_server *server = peer->server;
    pthread_mutex_lock(&server->lock);
    LIST_REMOVE(peer, link);
    pthread_mutex_unlock(&server->lock);
    close(peer->socket);
    free(peer);
    server->peer_count--;
}

static void serve_peer(struct task *task)
{
    struct peer *peer = CONTAINER_OF(task, struct peer, task);
    struct loan loan = {0};
    while (await_request(peer, &loan) && call_serve(peer->server->gateway, peer->socket, &loan))
        continue;
    loan_close(&loan); /* first, so that a client that sees the close finds the room free */
    dismiss(peer);
}

static bool has_room(struct acceptor *acceptor, double waited_ms)
{
    (void)waited_ms;
    struct local_server *server = CONTAINER_OF(acceptor, struct local_server, acceptor);
    return server->peer_count < server->gateway->config->connections;
}

static bool admit_peer(struct acceptor *acceptor, const struct accepted *connection)
{
    struct local_server *server = CONTAINER_OF(acceptor, struct local_server, acceptor);
    int socket = connection->socket;
    struct peer *peer = malloc(sizeof *peer);
    if (!peer) {
        close(socket);
        return false;
    }
    *peer = (struct peer){{.run = serve_peer}, server, .socket = socket};
    server->peer_count++;
    pthread_mutex_lock(&server->lock);
    LIST_INSERT_HEAD(&server->peers, peer, link);
    pthread_mutex_unlock(&server->lock);
    if (thread_pool_submit(server->threads, &peer->task, &(struct error){0}))
        return true;
    dismiss(peer);
    return false;
}

struct local_server *local_start(struct gateway *gateway, struct error *err)
{
    const struct config *config = gateway->config;
    struct local_server *server = alloc_zeroed(sizeof *server, err);
    if (!server)
        return NULL;
    server->gateway = gateway;
    server->threads = thread_pool_new(config->connections, config->connections);
    pthread_mutex_init(&server->lock, NULL);
    if (socket_file_open(&server->file, config->socket, err)) {
        server->acceptor = (struct acceptor){server->file.socket, has_room, .take = admit_peer};
        if ((server->threads || error_no_memory(err)) && acceptor_start(&server->acceptor, err)) {
            log_line("listening on unix://%s", config->socket);
            return server;
        }
    }
    local_stop(server);
    return NULL;
}

static void end_peers(struct local_server *server, bool at_once)
{
    pthread_mutex_lock(&server->lock);
    for (struct peer *peer = LIST_FIRST(&server->peers); peer; peer = LIST_NEXT(peer, link)) {
        peer->ending = true;
        if (at_once)
            shutdown(peer->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&server->lock);
}

void local_end_connections(struct local_server *server)
{
    end_peers(server, false);
}

void local_stop(struct local_server *server)
{
    if (!server)
        return;
    acceptor_stop(&server->acceptor);
    socket_file_close(&server->file);
    end_peers(server, true);
    thread_pool_free(server->threads);
    pthread_mutex_destroy(&server->lock);
    free(server);
}
