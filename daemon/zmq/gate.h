/* The ZAP handler. Without one, a CURVE server lets in any client key at all. */
#pragma once

#include "daemon/access.h"

#include <pthread.h>

/* Start zeroed. */
struct gate {
    struct access *access;
    void *socket;
    pthread_t thread;
    bool started;
};

/* Lets in the listed keys, each as its own User-Id. Open it before any socket is bound. */
bool gate_open(struct gate *gate, void *context, struct access *access, struct error *err);

/* Once the context has been shut down. */
void gate_close(struct gate *gate);
