/* A file's samples as a camera's counts, for an interferogram. */
#pragma once

#include "proto/formats/input.h"

/* Checks the number of frames, and fills in input->stack. The header's unit becomes fringes. */
bool counts_describe(struct reader *reader, struct input *input, struct error *err);
