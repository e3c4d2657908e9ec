/* One ZeroMQ request and its reply: [envelope..., empty, JSON part, body...]. */
#pragma once

#include "daemon/api/request.h"
#include "daemon/zmq/outgoing.h"

#include <zmq.h>

/* Enough to send the tallest frame a row at a time. */
enum { MOST_PARTS = 20000 };

struct message {
    struct request request;
    zmq_msg_t *parts;
    int room;
    int count;    /* of the parts that were kept */
    size_t extra; /* parts beyond those */
    int envelope; /* leading parts that go back with the reply, without the empty one */
    json_t *tag;
};

/* For a zeroed message. False when memory runs out. Call message_close, whatever happens. */
bool message_open(struct message *message, const struct gateway *gateway,
                  void (*answered)(struct request *));

/* Takes the part. */
void message_add(struct message *message, zmq_msg_t *part);

/* Takes a whole message off the socket. False when none is waiting. */
bool message_receive(struct message *message, void *socket);

/* Turns the parts into an admitted request. */
bool message_admit(struct message *message, struct error *err);

/* Sends the response, unless the peer has gone or has stopped reading. */
void message_reply(struct message *message, void *socket, struct outgoing *outgoing);

void message_close(struct message *message);
