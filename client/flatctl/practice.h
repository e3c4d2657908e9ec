/* flatctl simulate --set: a three-flat test to practise on. */
#pragma once

#include "client/flatctl/flatctl.h"
#include "optics/simulate.h"

/* Takes the size, circle, noise and dropouts from `blank`. Overwrites nothing. */
enum outcome practice_write(const char *folder, const char *angles, const struct simulation *blank,
                            uint64_t seed);
