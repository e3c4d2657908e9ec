/* How the dashboard lays out a measurement's options, and which control each of them gets. */
#pragma once

#include "proto/base/json.h"

/* daemon/web/constants.d.ts has its fields. NULL when memory runs out. */
json_t *measure_form_json(void);
