/* The CUDA back end. CUDA's types and C++ stay inside this folder. */
#pragma once

#include "optics/backend/backend.h"

/* NULL, and the reason, when there is no usable GPU or this build has no CUDA. */
struct backend *cuda_backend_new(int device, struct error *err);
