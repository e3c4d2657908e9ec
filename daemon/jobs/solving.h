/* The work of one calibration: reading its measurements' frames, solving, and writing the outcome.
 */
#pragma once

#include "daemon/jobs/runner.h"
#include "daemon/maps/input_map.h"
#include "daemon/store/calibrations.h"
#include "proto/calibration/calibration.h"

struct solving {
    struct job job;
    struct calibration_request request;
    struct calibration_record record; /* its input files are on disk before the solve */
    struct calibration_record first;  /* that has its name */
    struct entry entries[SET_MAX_MAPS];
    struct input_map inputs[SET_MAX_MAPS];
    struct circle circle;     /* before any rim has made it smaller */
    struct warnings warnings; /* about the circle, and how the maps were read */
    bool prepared;
    bool has_written; /* files that the database may not want */
};

/* Given the entries, finds the circle, and refuses all that can be refused without a frame. */
bool solving_prepare(struct solving *solving, struct error *err);

/*
 * Gives the record its body, checksum and files; detail goes to the incoming folder. One pixel
 * solve runs at a time, and it takes a lane only for each map's fit.
 */
bool solving_run(struct solving *solving, enum method method, struct error *err);
