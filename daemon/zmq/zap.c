/* ZeroMQ's RFC 27 gives the parts of a request and of its reply. */
#include "daemon/zmq/zap.h"

#include "proto/base/secret.h"

#include <string.h>
#include <zmq.h>

enum { PART_VERSION, PART_REQUEST_ID, PART_MECHANISM = 5, PART_KEY, PARTS };
enum { LONGEST_PART = 256, KEY_BYTES = 32 };

struct zap_request {
    char parts[PARTS][LONGEST_PART];
    int sizes[PARTS];
};

/* False once the context is shutting down. */
static bool receive(void *socket, struct zap_request *request)
{
    *request = (struct zap_request){0};
    size_t size = sizeof(int);
    for (int i = 0, more = 1; more; i++) {
        char surplus[1];
        int got = i < PARTS ? zmq_recv(socket, request->parts[i], LONGEST_PART - 1, 0)
                            : zmq_recv(socket, surplus, 0, 0);
        if (got < 0 || zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &size) != 0)
            return false;
        if (i < PARTS)
            request->sizes[i] = min_int(got, LONGEST_PART - 1);
    }
    return true;
}

static void *serve_zap(void *argument)
{
    struct zap *zap = argument;
    struct zap_request request;
    while (receive(zap->socket, &request)) {
        char key[CURVE_KEY_SIZE] = "";
        bool listed = strcmp(request.parts[PART_MECHANISM], "CURVE") == 0 &&
                      request.sizes[PART_KEY] == KEY_BYTES &&
                      zmq_z85_encode(key, (const uint8_t *)request.parts[PART_KEY], KEY_BYTES) &&
                      access_role_of_key(zap->access, key) != ROLE_NONE;
        zmq_send(zap->socket, "1.0", 3, ZMQ_SNDMORE);
        zmq_send(zap->socket, request.parts[PART_REQUEST_ID], request.sizes[PART_REQUEST_ID],
                 ZMQ_SNDMORE);
        zmq_send(zap->socket, listed ? "200" : "400", 3, ZMQ_SNDMORE);
        zmq_send(zap->socket, "", 0, ZMQ_SNDMORE);
        zmq_send(zap->socket, key, listed ? strlen(key) : 0, ZMQ_SNDMORE);
        zmq_send(zap->socket, "", 0, 0);
    }
    return NULL;
}

bool zap_open(struct zap *zap, void *context, struct access *access, struct error *err)
{
    int linger = 0;
    zap->access = access;
    zap->socket = zmq_socket(context, ZMQ_REP);
    zap->started = zap->socket &&
                   zmq_setsockopt(zap->socket, ZMQ_LINGER, &linger, sizeof linger) == 0 &&
                   zmq_bind(zap->socket, "inproc://zeromq.zap.01") == 0 &&
                   pthread_create(&zap->thread, NULL, serve_zap, zap) == 0;
    return zap->started ||
           error_set(err, ERR_SYSTEM_FAILURE, "cannot start the check of CURVE keys");
}

void zap_close(struct zap *zap)
{
    if (zap->started)
        pthread_join(zap->thread, NULL);
    if (zap->socket)
        zmq_close(zap->socket);
}
