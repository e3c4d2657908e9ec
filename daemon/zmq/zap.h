/*
 * The ZeroMQ Authentication Protocol handler, which checks each client's CURVE key. Without one, a
 * CURVE server lets in any key at all.
 */
#pragma once

#include "daemon/base/access.h"

#include <pthread.h>

/* Start zeroed. */
struct zap {
    struct access *access;
    void *socket;
    pthread_t thread;
    bool started;
};

/* Lets in the listed keys, each as its own User-Id. Open it before any socket is bound. */
bool zap_open(struct zap *zap, void *context, struct access *access, struct error *err);

/* Once the context has been shut down. */
void zap_close(struct zap *zap);
