/* The GPU's operations on phase. These files are compiled without fused products, as the CPU's are.
 */
#pragma once

#include "gpu/image/images.cuh"

extern "C" {
#include "optics/backend/phase_ops.h"
}

#define DECLARE(name) PHASE_OP_TYPE(name) gpu_phase_##name;
PHASE_OPS(DECLARE)
#undef DECLARE
