#include "daemon/base/digest.h"

#include <gnutls/crypto.h>

bool digest(struct bytes content, uint8_t sum[DIGEST_SIZE], struct error *err)
{
    int status = gnutls_hash_fast(GNUTLS_DIG_SHA256, content.data, content.size, sum);
    return status == 0 ||
           error_set(err, ERR_SYSTEM_FAILURE, "SHA-256 failed: %s", gnutls_strerror(status));
}

bool digest_text(struct bytes content, char text[CHECKSUM_SIZE], struct error *err)
{
    uint8_t sum[DIGEST_SIZE];
    if (!digest(content, sum, err))
        return false;
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        snprintf(text + 2 * i, 3, "%02x", sum[i]);
    return true;
}
