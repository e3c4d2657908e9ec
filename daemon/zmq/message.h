/* One ZeroMQ request and its reply: [envelope..., empty, JSON part, body]. */
#pragma once

#include "daemon/api/request.h"
#include "daemon/zmq/outgoing.h"

#include <zmq.h>

enum { MOST_PARTS = 16 };

/* Start zeroed, with the request opened. */
struct message {
    struct request request;
    zmq_msg_t parts[MOST_PARTS];
    int count;    /* of the parts that were kept */
    size_t extra; /* parts beyond those */
    int envelope; /* leading parts that go back with the reply, without the empty one */
    json_t *tag;
};

/* Takes a whole message off the socket. False when none is waiting. */
bool message_receive(struct message *message, void *socket);

/* Turns the parts into an admitted request. */
bool message_admit(struct message *message, struct error *err);

/* Sends the response, unless the peer has gone or has stopped reading. */
void message_reply(struct message *message, void *socket, struct outgoing *outgoing);

void message_close(struct message *message);
