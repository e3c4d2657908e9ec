/* What the route table points at. */
#pragma once

#include "daemon/routes.h"

/* measurements.c */
route_handler post_measurement, get_measurement, get_latest, get_map;

/* status.c */
route_handler get_info, get_health, get_readiness, get_index;
