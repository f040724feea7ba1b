/*
 * HotSpot's attach protocol, which jcmd speaks too.
 *
 * The JVM listens on the socket /tmp/.java_pidPID. It opens that on SIGQUIT, if it then finds the
 * file /tmp/.attach_pidPID. A request is the protocol's version, a command and three arguments,
 * each ending in NUL. The reply is a status on a line of its own, and then text until the
 * connection ends.
 */
#pragma once

#include "jit/jvm/jvm_process.h"

/* Waits for the JVM to start, and has it open its socket if that is safe (jvm_state.h). */
int jvm_socket_prepare(const struct jvm_process *jvm, uint64_t deadline_ns, struct error *error);

/*
 * Sends a command with its three arguments, and sets `*reply` to the text, to free(). -EREMOTEIO if
 * the JVM refuses the command; `error` then quotes the JVM.
 */
int jvm_socket_ask(const struct jvm_process *jvm, const char *const words[4], uint64_t deadline_ns,
		   char **reply, struct error *error);
