/* One request on the Unix socket, from its first byte to the last of its reply. */
#pragma once

#include "daemon/local/loan.h"

/* Waits for the client, and for the answer. False when the connection cannot go on. */
bool call_serve(const struct gateway *gateway, int socket, struct loan *loan);
