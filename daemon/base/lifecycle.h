/* Where the daemon is between its start and its end. Long work reads this to know when to stop. */
#pragma once

#include <stdatomic.h>

enum service_state { SERVICE_WARMING, SERVICE_READY, SERVICE_STOPPING };

struct lifecycle {
    _Atomic enum service_state state;
    atomic_bool backend_lost;
    atomic_bool given_up; /* a shutdown has waited long enough, so work still running should end */
    double started_ms;
};
