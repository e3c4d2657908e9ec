/* Random ids for measurements, calibrations and stores. */
#pragma once

#include "proto/measurement/measure_options.h"

/* The prefix, then 60 random bits in an alphabet without look-alikes. */
bool id_make(const char *prefix, char id[ID_SIZE], struct error *err);
