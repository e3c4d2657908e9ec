#include "client/connection.h"

#include <string.h>

struct connection *connection_open(const struct peer *peer, struct error *err)
{
    const char *url = peer->url;
    bool zmq = strncmp(url, "tcp://", 6) == 0 || strncmp(url, "ipc://", 6) == 0;
    return (zmq ? zmq_connection_open : http_connection_open)(peer, err);
}
