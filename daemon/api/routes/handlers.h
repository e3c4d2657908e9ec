/* The handlers that the route table in routes.c names, by the file that defines them. */
#pragma once

#include "daemon/api/routes.h"
#include "daemon/api/service.h"

/* measurements.c */
route_handler post_keep, get_measurement, get_given_options, get_coefficients, get_report;
extern const struct option_table report_option_table;

/* examine.c */
route_handler post_examine;

/* views.c */
route_handler get_map, get_curve, post_match;

/* jobs.c */
route_handler post_job, delete_job;

/* calibrations.c */
route_handler get_calibration_plan, list_calibrations, get_calibration, get_flat_map,
    get_flat_coefficients, get_calibration_frame, get_calibration_bundle, put_calibration_bundle;

/* history.c */
route_handler get_history, get_latest, get_events, list_deletions;
extern const struct option_table history_option_table, events_option_table, source_option_table,
    deletions_option_table;

/* statistics.c */
route_handler get_statistics, get_gauge, list_lots;
extern const struct option_table statistics_option_table, gauge_option_table, lots_option_table;

/* resources.c */
route_handler list_resources, get_resource, put_profile, put_mask, put_basis, delete_resource;

/* status.c */
route_handler get_info, get_metrics, get_health, get_readiness, get_index;

/* openapi.c */
route_handler get_openapi;

/* web.c */
route_handler get_dashboard, get_web_file;
