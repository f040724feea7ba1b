/*
 * Usage: confine COMMAND...
 *
 * Runs a command under a seccomp filter like Docker's default one. The filter refuses the calls
 * that Docker allows only with a capability, unless the bounding set has that capability.
 */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
	int call;
	int capability;
} rules[] = {
	{SYS_bpf, CAP_BPF},
	{SYS_perf_event_open, CAP_PERFMON},
	{SYS_open_by_handle_at, CAP_DAC_READ_SEARCH},
	{SYS_kcmp, CAP_SYS_PTRACE},
	{SYS_pidfd_getfd, CAP_SYS_PTRACE},
	{SYS_get_mempolicy, CAP_SYS_NICE},
	{SYS_set_mempolicy, CAP_SYS_NICE},
	{SYS_syslog, CAP_SYSLOG},
	{SYS_clone3, CAP_SYS_ADMIN},
	{SYS_fsopen, CAP_SYS_ADMIN},
	{SYS_mount, CAP_SYS_ADMIN},
	{SYS_setns, CAP_SYS_ADMIN},
	{SYS_unshare, CAP_SYS_ADMIN},
};
#define RULE_COUNT (sizeof(rules) / sizeof(*rules))

int main(int argc, char **argv)
{
	struct sock_filter code[2 * RULE_COUNT + 2] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
	struct sock_fprog filter = {1, code};

	for (size_t i = 0; i < RULE_COUNT; i++) {
		/* After ENOSYS, libc falls back to clone(). */
		int refusal = rules[i].call == SYS_clone3 ? ENOSYS : EPERM;

		if (prctl(PR_CAPBSET_READ, rules[i].capability) == 1)
			continue;
		code[filter.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
								  rules[i].call, 0, 1);
		code[filter.len++] =
			(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusal);
	}
	code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	if (argc > 1 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(argv[1], argv + 1);
	perror("confine");
	return 1;
}
