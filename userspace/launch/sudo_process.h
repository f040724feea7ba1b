/*
 * Finding the sudo that started profkeep.
 *
 *   parent             such as the user's shell
 *    +- sudo           its /proc/PID/environ is still the environment that the user gave it
 *        +- monitor    a fork of sudo, when sudo uses a terminal of its own
 *            +- first  what sudo ran: profkeep itself, or a script that is above profkeep
 *
 * Any process can call itself "sudo", and sudo-rs need not. So sudo is known by what the kernel
 * says: it is the nearest ancestor whose program is set-user-ID root.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct sudo_process {
	int pid;
	int parent_pid;
	int first_pid;
	gid_t gid; /* the caller's; the SUDO_GID of sudo-rs is the account's instead */
	/* sudo ran profkeep itself, so that nothing but sudo has changed what profkeep inherited.
	 */
	bool is_direct;
};

/* False unless this process is root, through a sudo that the user `uid` started. */
bool sudo_process_find(uid_t uid, struct sudo_process *sudo);
