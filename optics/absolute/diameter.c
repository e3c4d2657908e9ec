#include "optics/absolute/diameter.h"

static bool shows(const struct setup *setup, int flat)
{
    return setup->reference == flat || setup->test == flat;
}

bool set_is_classical(const struct set *set)
{
    if (set->maps != 3 || set->flats != 3)
        return false;
    const struct setup *setups = set->setups;
    for (int i = 0; i < 3; i++)
        if (fmod(setups[i].pose.angle_deg, 360) != 0 ||
            shows(&setups[0], i) + shows(&setups[1], i) + shows(&setups[2], i) != 2)
            return false;
    return true;
}

static void remove_line(double *heights, int rows)
{
    double n = 0, y = 0, yy = 0, z = 0, yz = 0;
    for (int row = 0; row < rows; row++)
        if (!isnan(heights[row]))
            n++, y += row, yy += (double)row * row, z += heights[row], yz += row * heights[row];
    double slope = (n * yz - y * z) / (n * yy - y * y);
    for (int row = 0; row < rows; row++)
        heights[row] -= z / n + slope * (row - y / n);
}

void diameter_solve(const struct set *set, const double *maps, int rows, double *flats)
{
    for (int flat = 0; flat < 3; flat++, flats += rows) {
        for (int row = 0; row < rows; row++) {
            flats[row] = 0;
            for (int i = 0; i < 3; i++)
                flats[row] += (shows(&set->setups[i], flat) ? 0.5 : -0.5) * maps[i * rows + row];
        }
        remove_line(flats, rows);
    }
}
