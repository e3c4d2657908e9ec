/* Listening sockets that systemd has opened. */
#pragma once

#include "daemon/base/access.h"

/* The socket named http, zmq or publish, or -1. A lone one of another name is taken for HTTP. */
int activation_socket(enum listener listener);
