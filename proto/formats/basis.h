/* A stored basis: a .npy array of (modes, rows, columns). */
#pragma once

#include "optics/basis/modes.h"
#include "proto/formats/format.h"

/* Of the file, and of its modes as float32. SQLite takes no row of 10^9 bytes. */
#define BASIS_MAX_BYTES (768 * MIB)

/* Finished, but without an id. NULL on failure. */
struct modes *basis_decode(struct bytes file, struct error *err);
