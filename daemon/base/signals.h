/* The signals that stop and reload the daemon. */
#pragma once

#include <stdbool.h>

/* Call before starting any thread: the threads inherit a mask that keeps signals away from them. */
void signals_catch(void);

/* Sleeps until a signal, signals_wake, or this reading of monotonic_ms. */
void signals_wait(double until_ms);
void signals_wake(void);

/* SIGTERM or SIGINT once one has come, else 0. */
int signals_stop(void);

/* Whether SIGHUP has come since the last call. */
bool signals_take_reload(void);
