#include "client/connection.h"

#include <string.h>

struct connection *connection_open(const char *url, double timeout_s, struct error *err)
{
    bool zmq = strncmp(url, "tcp://", 6) == 0 || strncmp(url, "ipc://", 6) == 0;
    return (zmq ? zmq_connection_open : http_connection_open)(url, timeout_s, err);
}
