/* A cloud's picture: a dot for each point. Where dots overlap, the nearer point shows. */
#include "optics/metrics/views.h"

/* Of the points' usual distance apart. */
#define DOT_RADIUS 0.6
#define LEAST_RADIUS_PX 0.75

/* `nearest` has each pixel's distance from the point that it shows. */
static void draw_dot(struct circle dot, float value, const struct patch *picture,
                     const struct patch *nearest)
{
    int last_row = min_int((int)(dot.cy + dot.radius), picture->window.height - 1);
    for (int row = max_int((int)(dot.cy - dot.radius), 0); row <= last_row; row++) {
        struct span span = circle_span(&dot, row, picture->window.width);
        for (int column = span.first; column <= span.last; column++) {
            float distance = (float)hypot(column - dot.cx, row - dot.cy);
            if (distance < patch_row(nearest, row)[column]) {
                patch_row(nearest, row)[column] = distance;
                patch_row(picture, row)[column] = value;
            }
        }
    }
}

bool cloud_plot(const struct workspace *ws, struct frame *map, struct error *err)
{
    struct cloud cloud = ws->backend->cloud;
    struct patch picture, nearest;
    if (!cloud.places)
        return true;
    if (!image_alloc(ws, map->width, map->height, &picture, err) ||
        !image_alloc(ws, map->width, map->height, &nearest, err))
        return false;
    for (size_t i = 0; i < frame_size(map); i++)
        picture.pixels[i] = NAN, nearest.pixels[i] = INFINITY;
    double apart = sqrt((double)frame_size(map) / (double)cloud.count),
           radius = fmin(fmax(DOT_RADIUS * apart, LEAST_RADIUS_PX), CLOUD_MARGIN_PX);
    for (size_t i = 0; i < cloud.count; i++)
        if (!isnan(cloud_pixel(map, i)))
            draw_dot((struct circle){cloud.places[i].column, cloud.places[i].row, radius, 1},
                     cloud_pixel(map, i), &picture, &nearest);
    image_free(ws, &nearest);
    map->pixels = picture.pixels;
    return true;
}
