/* The self-test and warm-up that the daemon runs before it reports ready. */
#pragma once

#include "daemon/api/service.h"

/*
 * Has every lane recover planted terms from a small frame, and from each configured size. That
 * fills the cache, the pool and the lanes' memory, and stops a daemon whose driver or linear
 * algebra library computes wrongly before it has given any answer.
 */
bool warm_up(struct service *service, struct error *err);
