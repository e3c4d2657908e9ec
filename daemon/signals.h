/* The signals that stop the daemon. */
#pragma once

/* Call before starting any thread: the threads inherit a mask that keeps signals away from them. */
void signals_catch(void);

/* Waits for SIGTERM or SIGINT, and returns which. */
int signals_wait(void);
