/*
 * Whether a JVM may be sent SIGQUIT, which is how it is asked to open its attach socket.
 *
 * That signal kills a JVM that has no handler for it, because it is still starting or has -Xrs. A
 * JVM with -XX:+DisableAttachMechanism prints all its threads on the program's standard output.
 */
#pragma once

#include "base/error.h"

/* 0 if the signal is safe, -EAGAIN if it may become so in a moment, or another negative errno. */
int jvm_signal_check(int pid, struct error *error);
