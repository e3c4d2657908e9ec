/* The CPU's images lie in the host's memory. */
#include "optics/cpu/image/rows.h"

void *cpu_borrow(const struct workshop *shop, size_t bytes, struct error *err)
{
    return shop->host.borrow(shop->host.context, bytes, err);
}

void cpu_give_back(const struct workshop *shop, const void *memory)
{
    shop->host.give_back(shop->host.context, memory);
}

void cpu_end_loans(const struct workshop *shop)
{
    (void)shop;
}

bool cpu_fetch(const struct workshop *shop, struct frame *frame, struct error *err)
{
    (void)shop, (void)frame, (void)err;
    return true;
}

#define ENTRY(name) .name = cpu_##name,
const struct image_ops cpu_image_ops = {IMAGE_OPS(ENTRY)};
