/*
 * `profkeep run` is three processes, beside the command:
 *
 *   front      the one that the shell started. It stays in the job with the command, and waits.
 *   collector  the command's parent. It leaves the job's session, so that Ctrl-C or a timeout that
 *              kills the whole job cannot keep it from finishing the output.
 *   witness    stays in the job too. A signal that it did not get was sent to the front alone, and
 *              has to be passed on; one that it got has reached the command already.
 */
#pragma once

#include "agent/agent.h"
#include "launch/signals.h"

/* Returns the exit status. */
int front_run(const struct agent_options *options);

/* The collector. `link_fd` first carries the command's pid out, then signal numbers in. */
int supervisor_run(const struct agent_options *options, const struct signal_state *signals,
		   int signal_fd, int link_fd);

/* Points standard input and output at /dev/null, so that only the command holds them. */
void detach_input_and_output(void);
