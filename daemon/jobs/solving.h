/* The work of one calibration, from its measurements' frames to its findings. */
#pragma once

#include "daemon/maps/input_map.h"
#include "daemon/store/calibrations.h"
#include "proto/calibration/calibration.h"

/* Start zeroed, with the service. */
struct solving {
    struct service *service;
    struct calibration_request request;
    struct calibration_record record; /* its input files are on the shelves before the solve */
    bool stored;                      /* it has been acknowledged, and will go on after a restart */
    struct entry entries[SET_MAX_MAPS];
    struct source sources[SET_MAX_MAPS];
    struct circle circle;     /* before any rim has made it smaller */
    struct warnings warnings; /* about the circle */
};

/* Given the entries, finds the circle, and refuses all that can be refused without a frame. */
bool solving_prepare(struct solving *solving, struct error *err);

/*
 * Gives the filing its body, checksum and files; detail goes to the incoming shelf. One pixel solve
 * runs at a time, and it takes a lane only for each map's fit.
 */
bool solving_run(struct solving *solving, enum method method, struct error *err);
