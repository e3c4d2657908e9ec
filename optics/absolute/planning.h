/* Chooses the angles at which a set's flats are turned, for the least noise gain. */
#pragma once

#include "optics/absolute/design.h"

/* For each m to the order, the largest gain of any flat; infinite where a term is unobservable. */
bool set_gains(const struct set *set, double *gains, struct error *err);

/*
 * Gives the set's last one or two setups the whole-degree angles with the least worst gain. They
 * must repeat an unturned setup.
 */
bool set_choose_angles(struct set *set, int turns, struct error *err);
