/* Programs that shut themselves in, and then fork or exec. Each counts 120. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common.h"

#define RULE(name, action)                                                                         \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ALLOW SECCOMP_RET_ALLOW
#define KILL SECCOMP_RET_KILL_PROCESS

static void fork_and_count(void)
{
	int status = 0;

	hits(100);
	if (fork() == 0) {
		hits(10);
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	hits(10);
	_exit(0);
}

/* Not even asking whether there is a filter is allowed. */
static void allow_list(void)
{
	struct sock_filter rules[] = {LOAD_NUMBER,
				      RULE(clone, ALLOW),
				      RULE(wait4, ALLOW),
				      RULE(set_robust_list, ALLOW),
				      RULE(rt_sigprocmask, ALLOW),
				      RULE(exit_group, ALLOW),
				      BPF_STMT(BPF_RET | BPF_K, KILL)};
	struct sock_fprog program = {sizeof(rules) / sizeof(rules[0]), rules};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
	fork_and_count();
}

/* Through a name that the runtime does not watch, as a library that is not linked with it would. */
static void forbid_sharing(void)
{
	int (*unwatched_prctl)(int option, ...) = dlsym(RTLD_DEFAULT, "prctl");
	struct sock_filter rules[] = {LOAD_NUMBER, RULE(socket, KILL), RULE(memfd_create, KILL),
				      BPF_STMT(BPF_RET | BPF_K, ALLOW)};
	struct sock_fprog program = {sizeof(rules) / sizeof(rules[0]), rules};

	CHECK(unwatched_prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(unwatched_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void deny_list(void)
{
	forbid_sharing();
	fork_and_count();
}

static void deny_list_and_exec(void)
{
	forbid_sharing();
	execl(arguments[0], arguments[0], "fork_and_count", NULL);
}

static void set_limit(int resource)
{
	struct rlimit none = {0, 0};

	CHECK(setrlimit(resource, &none) == 0);
}

static void no_file_size(void)
{
	set_limit(RLIMIT_FSIZE);
	fork_and_count();
}

static void no_descriptors(void)
{
	set_limit(RLIMIT_NOFILE);
	fork_and_count();
}

static void no_network(void)
{
	CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0);
	fork_and_count();
}

static void no_files(void)
{
	CHECK(unshare(CLONE_NEWUSER) == 0 && chroot(".") == 0);
	fork_and_count();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fork_and_count),     SCENARIO(allow_list),   SCENARIO(deny_list),
		SCENARIO(deny_list_and_exec), SCENARIO(no_file_size), SCENARIO(no_descriptors),
		SCENARIO(no_network),	      SCENARIO(no_files),     {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
