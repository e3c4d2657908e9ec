/* ZeroMQ's RFC 27 gives the parts of a request and of its reply. */
#include "daemon/zmq/gate.h"

#include "proto/secret.h"

#include <string.h>
#include <zmq.h>

enum { PART_VERSION, PART_REQUEST_ID, PART_MECHANISM = 5, PART_KEY, PARTS };
enum { LONGEST_PART = 256, KEY_BYTES = 32 };

struct knock {
    char parts[PARTS][LONGEST_PART];
    int sizes[PARTS];
};

/* False once the context is shutting down. */
static bool receive(void *socket, struct knock *knock)
{
    *knock = (struct knock){0};
    size_t size = sizeof(int);
    for (int i = 0, more = 1; more; i++) {
        char surplus[1];
        int got = i < PARTS ? zmq_recv(socket, knock->parts[i], LONGEST_PART - 1, 0)
                            : zmq_recv(socket, surplus, 0, 0);
        if (got < 0 || zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &size) != 0)
            return false;
        if (i < PARTS)
            knock->sizes[i] = min_int(got, LONGEST_PART - 1);
    }
    return true;
}

static void *keep_gate(void *argument)
{
    struct gate *gate = argument;
    struct knock knock;
    while (receive(gate->socket, &knock)) {
        char key[CURVE_KEY_SIZE] = "";
        bool listed = strcmp(knock.parts[PART_MECHANISM], "CURVE") == 0 &&
                      knock.sizes[PART_KEY] == KEY_BYTES &&
                      zmq_z85_encode(key, (const uint8_t *)knock.parts[PART_KEY], KEY_BYTES) &&
                      access_role_of_key(gate->access, key) != ROLE_NONE;
        zmq_send(gate->socket, "1.0", 3, ZMQ_SNDMORE);
        zmq_send(gate->socket, knock.parts[PART_REQUEST_ID], knock.sizes[PART_REQUEST_ID],
                 ZMQ_SNDMORE);
        zmq_send(gate->socket, listed ? "200" : "400", 3, ZMQ_SNDMORE);
        zmq_send(gate->socket, "", 0, ZMQ_SNDMORE);
        zmq_send(gate->socket, key, listed ? strlen(key) : 0, ZMQ_SNDMORE);
        zmq_send(gate->socket, "", 0, 0);
    }
    return NULL;
}

bool gate_open(struct gate *gate, void *context, struct access *access, struct error *err)
{
    int linger = 0;
    gate->access = access;
    gate->socket = zmq_socket(context, ZMQ_REP);
    gate->started = gate->socket &&
                    zmq_setsockopt(gate->socket, ZMQ_LINGER, &linger, sizeof linger) == 0 &&
                    zmq_bind(gate->socket, "inproc://zeromq.zap.01") == 0 &&
                    pthread_create(&gate->thread, NULL, keep_gate, gate) == 0;
    return gate->started ||
           error_set(err, ERR_SYSTEM_FAILURE, "cannot start the check of CURVE keys");
}

void gate_close(struct gate *gate)
{
    if (gate->started)
        pthread_join(gate->thread, NULL);
    if (gate->socket)
        zmq_close(gate->socket);
}
