/* Any bytes as a calibration: a request, a stored body, or a bundle of one. */
#include "tests/fuzz/fuzz.h"

#include "proto/calibration/calibration.h"
#include "proto/formats/bundle.h"

static struct calibration_request request, again;
static struct calibration calibration;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct settings none = {0};
    struct bytes bytes = {data, size}, parts[4];
    struct error err;
    int count = COUNT_OF(parts);
    if (bundle_open("FLATDCA1", bytes, parts, &count, &err))
        require(parts[count - 1].data + parts[count - 1].size == data + size);
    if (calibration_read(bytes, &calibration, &err))
        require(detail_file_size(&calibration.circle) < 1100 * MIB);
    if (calibration_request_parse(bytes, &none, &request, &err)) {
        char *text = json_finish(calibration_request_json(&request));
        require(calibration_request_parse(text_bytes(text), &none, &again, &err));
        require(again.set.maps == request.set.maps && again.set.flats == request.set.flats);
        free(text);
    }
    return 0;
}
