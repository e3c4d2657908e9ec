/* The JSON object that begins a request or a reply, on ZeroMQ and on the Unix socket. */
#pragma once

#include "client/lib/connection.h"

/* Unless `size_key` is NULL, it gives the message's size. NULL on failure; else free() it. */
char *head_write(const struct outbound *message, const char *token, const char *size_key,
                 struct error *err);

bool head_read_status(const void *head, size_t size, int *status, struct error *err);
