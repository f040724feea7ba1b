/*
 * A program with the library of library.c, either of which may have another release's runtime.
 * Each scenario counts 120 in the program, 12 in the library, and 11 in the counter "named".
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <profkeep/counters.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

void library_hits(long count);

static uint64_t *named;

static void forks(void)
{
	int status = 0;

	hits(100);
	library_hits(10);
	*named += 1;
	if (fork() == 0) {
		hits(10);
		library_hits(1);
		*named += 10;
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	hits(10);
	library_hits(1);
	_exit(0);
}

/* A runtime that is not told of this filter asks about it at the fork, and is killed. */
static void forks_in_a_sandbox(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
	struct sock_fprog program = {sizeof(rules) / sizeof(rules[0]), rules};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	forks();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(forks), SCENARIO(forks_in_a_sandbox), {0}};

	(void)argc;
	CHECK(profkeep_counter("named", &named) == 0);
	return run_scenario(scenarios, argv);
}
