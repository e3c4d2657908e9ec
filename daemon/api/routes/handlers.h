/* What the route table points at. */
#pragma once

#include "daemon/api/routes.h"

/* measurements.c */
route_handler post_measurement, post_reanalysis, post_keep, get_measurement, delete_measurement,
    get_coefficients;

/* drawings.c */
route_handler get_map, get_profile, get_histogram, get_psd;

/* averages.c */
route_handler post_average;

/* calibrations.c */
route_handler get_calibration_plan, post_calibration, list_calibrations, get_calibration,
    delete_calibration, get_flat_map, get_flat_coefficients, get_calibration_frame,
    get_calibration_bundle, put_calibration_bundle;

/* history.c */
route_handler get_history, get_latest, get_events;
extern const struct option_table history_option_table, events_option_table, source_option_table;

/* resources.c */
route_handler list_resources, get_resource, put_profile, put_mask, put_basis, delete_resource;

/* status.c */
route_handler get_info, get_metrics, get_health, get_readiness, get_index;

/* openapi.c */
route_handler get_openapi;

/* web.c */
route_handler get_dashboard, get_web_file;
