/*
 * The environment that the command would have had without sudo.
 *
 * It is the one that sudo was given, with the changes that were made on purpose on the way to
 * profkeep: by `sudo NAME=value`, by `sudo env NAME=value`, or by a script in between.
 */
#pragma once

#include "base/buffer.h"
#include "launch/sudo_process.h"

#define ENVIRONMENT_MAX_BYTES (8 << 20)

/* Appends it to `out` as "NAME=value" strings, each with its NUL. 0 or a negative errno. */
int environment_before_sudo(const struct sudo_process *sudo, struct buffer *out);

/*
 * Adds such strings to this process's environment. They become part of it, so `variables` must
 * never be freed. 0 or -ENOMEM.
 */
int environment_add(const struct buffer *variables);
