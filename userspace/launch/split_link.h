/*
 * The connection between a stand-in and its agent (split_run.h). Both run the same program file.
 *
 *   stand-in                                  agent
 *   split_greeting, then each descriptor  ->
 *                                         <-  briefing, once the hooks are attached
 *   split_news, when the command ends     ->
 *   split_news, when the linger is over   ->
 *                                         <-  the result of agent_finish(), as a bool
 *
 * After `profkeep stop` the result comes early. An agent that cannot start says why on the user's
 * standard error, and hangs up. An agent whose stand-in has hung up finishes the output.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An abstract name; the launcher chooses the rest. */
#define SPLIT_SOCKET_FORMAT "profkeep-launcher-%s"

struct split_greeting {
	int command_pid;
	uint32_t umask;
	uint64_t outer_token;
	uint32_t outer_shares_pids;
	char program[PATH_MAX]; /* the command's file; empty if there is none */
};

/* The descriptors, in their order. */
enum split_descriptor {
	SPLIT_STANDARD_ERROR,
	SPLIT_WORKING_DIRECTORY,
	SPLIT_PID_LISTENER,
	SPLIT_OUTER_AGENT,
	SPLIT_DESCRIPTOR_COUNT,
};

struct split_news {
	int status; /* the command's, as a shell reports it */
	uint32_t is_over;
};

/* These return 0 or a negative errno. */
int split_link_send(int link, const void *message, size_t size);
/* Waits for a message of exactly this size. -EPIPE when the other side has hung up. */
int split_link_receive(int link, void *message, size_t size);
/* A negative `fd` stands for none, and arrives as -1. */
int split_link_send_fd(int link, int fd);
int split_link_receive_fd(int link, int *fd);

/* Whether split_link_receive() would return at once. */
bool split_link_is_ready(int link);
