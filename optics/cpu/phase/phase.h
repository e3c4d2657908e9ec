/* The CPU's operations on phase. */
#pragma once

#include "optics/backend/phase_ops.h"
#include "optics/cpu/image/rows.h"

#define DECLARE(name) PHASE_OP_TYPE(name) cpu_phase_##name;
PHASE_OPS(DECLARE)
#undef DECLARE
