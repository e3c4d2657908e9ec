#include "daemon/http/server.h"

#include "daemon/base/activation.h"
#include "daemon/base/address.h"
#include "daemon/base/log.h"
#include "daemon/http/acceptor.h"
#include "daemon/http/exchange.h"
#include "daemon/http/target.h"
#include "proto/base/secret.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* Uploads are a third slower with less, and small requests slower with more. */
    CONNECTION_MEMORY = 256 * 1024,
};

#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http_server {
    struct MHD_Daemon *daemon;
    struct acceptor acceptor;
    struct deadlines deadlines;
    char *certificate, *key; /* NULL without TLS */
};

static bool start_daemon(struct http_server *server, struct gateway *gateway, struct error *err)
{
    const struct config *config = gateway->config;
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
                                   {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
                                   {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS},
                                   {MHD_OPTION_END, 0, NULL}};
    /* A frame is measured on the thread that received it, since waking another and being woken by
     * it take longer than a GPU takes over a small frame. */
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                     MHD_USE_NO_LISTEN_SOCKET | (server->key ? MHD_USE_TLS : 0);
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, exchange_on_request, gateway,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_completed, gateway,
        MHD_OPTION_NOTIFY_CONNECTION, deadlines_on_connection, &server->deadlines,
        MHD_OPTION_UNESCAPE_CALLBACK, target_unescape, NULL,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)TASK_STACK_SIZE,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        /* Out of reach, since it is the acceptor that limits connections. */
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(2 * config->connections),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)config->idle_timeout_s,
        MHD_OPTION_ARRAY, server->key ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    /* clang-format on */
    return server->daemon ||
           error_set(err, ERR_SYSTEM_FAILURE, "cannot start the HTTP server%s",
                     server->key ? "; are tls_cert_file and tls_key_file a matching PEM pair?"
                                 : "");
}

static bool listen_and_start(struct http_server *server, struct gateway *gateway, struct error *err)
{
    struct address address;
    int listener = activation_socket(LISTENER_HTTP);
    if (listener < 0 && address_parse(gateway->config->http, &address, err))
        listener = address_listen(&address, err);
    if (listener < 0)
        return false;
    char url[ADDRESS_URL_SIZE];
    if (!address_url(listener, server->key ? "https" : "http", url, err) ||
        !access_check_listener(gateway->access, LISTENER_HTTP, url, err) ||
        !start_daemon(server, gateway, err)) {
        close(listener);
        return false;
    }
    if (!acceptor_open(&server->acceptor, listener, server->daemon, &server->deadlines,
                       gateway->config->connections, err))
        return false;
    log_line("listening on %s", url);
    if (!server->key && !address_is_local(url) && access_has_tokens(gateway->access))
        log_line("tokens cross the network in the clear; tls_cert_file would protect them");
    return true;
}

struct http_server *http_start(struct gateway *gateway, struct error *err)
{
    const struct config *config = gateway->config;
    struct http_server *server = alloc_zeroed(sizeof *server, err);
    if (!server)
        return NULL;
    *server = (struct http_server){
        .deadlines = {PTHREAD_MUTEX_INITIALIZER, .first_s = exchange_head_timeout_s(config)}};
    if ((!*config->tls_key_file ||
         ((server->certificate = secret_read(config->tls_cert_file, err)) &&
          (server->key = secret_read(config->tls_key_file, err)))) &&
        listen_and_start(server, gateway, err))
        return server;
    http_stop(server);
    return NULL;
}

void http_enforce_deadlines(struct http_server *server)
{
    deadlines_enforce(&server->deadlines);
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    acceptor_close(&server->acceptor);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    secret_free(server->certificate);
    secret_free(server->key);
    free(server);
}
