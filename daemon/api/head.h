/* The JSON object that stands for HTTP's first line and headers on the other transports. */
#pragma once

#include "daemon/api/request.h"

/* Sets the request's target, options and headers. The tag is left to the caller. */
bool head_read(struct request *request, json_t *head, struct error *err);

/* `tag` may be NULL. NULL when memory runs out; else free() it. */
char *head_of_reply(const struct response *response, json_t *tag);
