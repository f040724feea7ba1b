/* The ways for a process to end. tests/scenarios/scenario.py has the status that each gives. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "interpreter.h"

/* As in a server's sandbox, opening a file is fatal. A stock runtime does that when it writes. */
static void forbid_opening(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};

	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
	require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
}

static void touch_forbidden_page(void)
{
	volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;
}

void die(const char *how)
{
	if (is(how, "exit")) {
		exit(3);
	} else if (is(how, "_exit")) {
		_exit(4);
	} else if (is(how, "quick_exit")) {
		quick_exit(5);
	} else if (is(how, "abort")) {
		abort();
	} else if (is(how, "segv")) {
		touch_forbidden_page();
	} else if (is(how, "kill")) {
		raise(SIGKILL);
	} else if (is(how, "term")) {
		raise(SIGTERM);
	} else if (is(how, "by-parent")) {
		raise(SIGSTOP);
	} else if (is(how, "sandboxed")) {
		forbid_opening();
		exit(0);
	}
	require(false, how);
}
