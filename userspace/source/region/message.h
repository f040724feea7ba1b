/* Checking what the runtime sent, before anything acts on it. */
#pragma once

#include "collect/tree.h"
#include "runtime/counters/protocol.h"

struct message {
	struct protocol_message fields; /* its spans by rising address */
	struct strings command;		/* these two point into the bytes parsed */
	struct strings variables;
};

/* Parses and checks a message. Fails with -EPROTONOSUPPORT for a newer runtime, or -EBADMSG. */
int message_parse(const void *bytes, size_t size, struct message *message, struct error *error);
