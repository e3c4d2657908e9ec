/* flatctl keygen: a CURVE key pair. */
#include "client/flatctl/flatctl.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

static enum outcome run(struct invocation *invocation)
{
    char public_key[CURVE_KEY_SIZE], secret_key[CURVE_KEY_SIZE];
    if (invocation->word_count != 1)
        return complain(OUTCOME_USAGE, "name one new file for the secret key");
    if (zmq_curve_keypair(public_key, secret_key) != 0)
        return complain(OUTCOME_REFUSED, "this libzmq has no CURVE");
    const char *path = invocation->words[0];
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && dprintf(file, "%s\n# public key: %s\n", secret_key, public_key) > 0;
    if ((file >= 0 && close(file) != 0) || !written) {
        complain(OUTCOME_REFUSED, "cannot write %s: %s", path, strerror(errno));
        if (file >= 0)
            unlink(path);
        return OUTCOME_REFUSED;
    }
    puts(public_key);
    return OUTCOME_DONE;
}

const struct verb verb_keygen = {
    "keygen",  "FILE", "Write a new CURVE secret key, and print its public key",
    &no_flags, run,    false};
