/* The PUB socket: a topic, "measurement.SOURCE" and a newline, then the result. */
#pragma once

#include "daemon/base/access.h"

struct publisher;

/* NULL on failure. */
struct publisher *publisher_open(const struct config *config, struct access *access,
                                 struct error *err);
void publisher_close(struct publisher *publisher);

/* Never waits: a subscriber that is far behind misses results. */
void publisher_send(struct publisher *publisher, const char *source, const char *document);
