#include "daemon/base/ids.h"

#include <sys/random.h>

bool id_make(const char *prefix, char id[ID_SIZE], struct error *err)
{
    uint8_t random[12];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_set(err, ERR_SYSTEM_FAILURE, "the system gave no random bytes for an id");
    char *next = id + snprintf(id, ID_SIZE, "%s-", prefix);
    for (size_t i = 0; i < sizeof random; i++)
        *next++ = "0123456789abcdefghjkmnpqrstvwxyz"[random[i] % 32];
    *next = '\0';
    return true;
}
