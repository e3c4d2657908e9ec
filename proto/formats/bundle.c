#include "proto/formats/bundle.h"

#include <endian.h>
#include <string.h>

enum { ALIGNMENT = 64, NUMBER_SIZE = 8 };

static size_t head_size(size_t count)
{
    return BUNDLE_SIGNATURE_SIZE + NUMBER_SIZE * (1 + count);
}

size_t bundle_size(const struct bytes *parts, int count)
{
    size_t size = head_size(count);
    for (int i = 0; i < count; i++)
        size = round_up(size, ALIGNMENT) + parts[i].size;
    return size;
}

void bundle_lay_out(const char *signature, const struct bytes *parts, int count, uint8_t *out,
                    uint8_t **places)
{
    uint8_t *next = mempcpy(out, signature, BUNDLE_SIGNATURE_SIZE);
    for (int i = -1; i < count; i++) {
        uint64_t number = htole64(i < 0 ? (size_t)count : parts[i].size);
        next = mempcpy(next, &number, NUMBER_SIZE);
    }
    for (int i = 0; i < count; i++) {
        places[i] = out + round_up(next - out, ALIGNMENT);
        memset(next, 0, places[i] - next);
        next = places[i] + parts[i].size;
    }
}

static uint64_t number_at(struct bytes bundle, size_t index)
{
    uint64_t number;
    memcpy(&number, bundle.data + BUNDLE_SIGNATURE_SIZE + NUMBER_SIZE * index, NUMBER_SIZE);
    return le64toh(number);
}

bool bundle_open(const char *signature, struct bytes bundle, struct bytes *parts, int *count,
                 struct error *err)
{
    if (bundle.size < head_size(0) || memcmp(bundle.data, signature, BUNDLE_SIGNATURE_SIZE) != 0)
        return error_set(err, ERR_UNKNOWN_FORMAT, "the body does not begin with %s and a count",
                         signature);
    uint64_t declared = number_at(bundle, 0);
    bool ok = declared > 0 && declared <= (uint64_t)*count && head_size(declared) <= bundle.size;
    size_t end = head_size(declared);
    for (*count = 0; ok && (uint64_t)*count < declared; ++*count) {
        size_t start = round_up(end, ALIGNMENT), size = number_at(bundle, 1 + *count);
        ok = start <= bundle.size && size <= bundle.size - start;
        parts[*count] = (struct bytes){bundle.data + (ok ? start : 0), size};
        end = start + size;
    }
    return (ok && end == bundle.size) ||
           error_set(err, ERR_DAMAGED_FRAME,
                     "the file is cut short or damaged: its parts do not add up to its %zu bytes",
                     bundle.size);
}
