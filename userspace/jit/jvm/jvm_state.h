/* Whether a JVM can be attached to without harm, as far as /proc shows. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether the command line or a variable has this option. Files of options are not read. */
bool jvm_state_has_option(int pid, const char *option);
/* By a signal or a debugger. Such a JVM would act on a request only after we have given up. */
bool jvm_state_is_stopped(int pid);
/* A JVM has its attach socket before it is ready for an agent. */
bool jvm_state_has_started(int pid);

/*
 * Returns 0 if a JVM that has started may be sent SIGQUIT, which asks it to open its attach socket.
 * That signal kills a JVM that has no handler for it, as with -Xrs. A JVM with
 * -XX:+DisableAttachMechanism prints all its threads on the program's standard output.
 */
int jvm_state_check_signal(int pid, struct error *error);
