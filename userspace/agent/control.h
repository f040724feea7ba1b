/* Requests from other profkeep commands to a running agent. */
#pragma once

#include "base/error.h"
#include "collect/label_file.h"
#include "runtime/counters/protocol.h"

enum control_verb {
	CONTROL_SNAPSHOT = 1,
	CONTROL_STOP = 2,
	CONTROL_MARK = 3,
};

struct control_request {
	struct protocol_head head;
	uint32_t verb;
	uint32_t padding;
	/* The label, for CONTROL_MARK. */
	char name[LABEL_MAX_BYTES + 8];
};

/* Sent when the work is done. */
struct control_reply {
	int32_t result; /* 0 or a negative errno */
	struct error error;
};

/*
 * Sends a request to the agent of an output directory, and waits for its result. `name` may be
 * NULL. Returns -ESRCH if the agent has finished, and -ECONNREFUSED if it is gone without
 * finishing.
 */
int control_ask(const char *directory, enum control_verb verb, const char *name,
		struct error *error);
/* Answers on the connection, and closes it. `error` may be NULL with a `result` of 0. */
void control_answer(int connection, int result, const struct error *error);
