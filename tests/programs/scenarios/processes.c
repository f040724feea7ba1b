/* The steps that start processes and programs. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "interpreter.h"

#define MAX_WORDS 1024

/* GCC cannot put libgcov's wrappers in the place of calls through these. */
static pid_t (*volatile libc_fork)(void) = fork;
static int (*volatile libc_exec)(const char *, char *const *, char *const *) = execve;

static pid_t fork_by(const char *how)
{
	pid_t child;

	if (is(how, "libc"))
		child = libc_fork();
	else if (is(how, "clone"))
		child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	else if (is(how, "_Fork"))
		child = _Fork();
	else
		child = module_calls(how)->fork();
	require(child >= 0, "fork");
	return child;
}

/* A child that stops itself is asking to be killed. */
static void wait_for(pid_t child)
{
	int status;

	require(waitpid(child, &status, WUNTRACED) == child, "waitpid");
	if (WIFSTOPPED(status)) {
		kill(child, SIGKILL);
		require(waitpid(child, &status, 0) == child, "waitpid");
	}
	if (WIFEXITED(status))
		__atomic_add_fetch(&ledger->child_statuses, WEXITSTATUS(status), __ATOMIC_RELAXED);
	else if (WTERMSIG(status) != SIGSYS) /* only where a stock runtime writes in a sandbox */
		__atomic_add_fetch(&ledger->child_statuses, 128 + WTERMSIG(status),
				   __ATOMIC_RELAXED);
}

static void fork_and_wait(struct step *step)
{
	pid_t child = fork_by(step->operands[0]);

	if (child == 0)
		step->next = step->block;
	else
		wait_for(child);
}

static void fork_and_kill(const struct step *step)
{
	pid_t child = fork_by(step->operands[0]);

	if (child == 0)
		for (;;)
			pause();
	kill(child, SIGKILL);
	wait_for(child);
}

/* The child goes on once its parent has ended or run another program, which closes the pipe. */
static void fork_orphan(struct step *step)
{
	int ends[2];
	char byte;

	require(pipe2(ends, O_CLOEXEC) == 0, "pipe2");
	if (fork_by(step->operands[0]) != 0)
		return;
	close(ends[1]);
	require(read(ends[0], &byte, 1) == 0, "read");
	step->next = step->block;
}

static void vfork_and_wait(const struct step *step)
{
	pid_t child = vfork(); /* NOLINT: what the child does in its parent's memory is the test */

	if (child == 0) {
		run_steps(step->block); /* NOLINT: likewise */
		_exit(STEP_FAILED);
	}
	require(child > 0, "vfork");
	wait_for(child);
}

static void exec_by(const char *how, const char *path, char **words, char **environment)
{
	if (is(how, "libc"))
		libc_exec(path, words, environment);
	else
		module_calls(how)->exec(path, words, environment);
}

static void exec_self(const struct step *step)
{
	char *words[MAX_WORDS] = {0}, *no_variables[] = {NULL};
	size_t count = step->next - 1 - step->block;
	char **environment = environ;

	require(HEADER_WORDS + count < MAX_WORDS, "too many steps");
	memcpy(words, header_words, HEADER_WORDS * sizeof(char *));
	memcpy(words + HEADER_WORDS, step->block, count * sizeof(char *));
	if (is(step->operands[1], "empty"))
		environment = no_variables;
	exec_by(step->operands[0], words[0], words, environment);
	require(false, "execve");
}

static void exec_other(const struct step *step)
{
	char *words[] = {"true", NULL};

	exec_by(step->operands[0], "/bin/true", words, environ);
	require(false, "execve");
}

bool process_step(struct step *step)
{
	if (is(step->name, "fork"))
		fork_and_wait(step);
	else if (is(step->name, "fork-kill"))
		fork_and_kill(step);
	else if (is(step->name, "orphan"))
		fork_orphan(step);
	else if (is(step->name, "vfork"))
		vfork_and_wait(step);
	else if (is(step->name, "exec"))
		exec_self(step);
	else if (is(step->name, "exec-true"))
		exec_other(step);
	else if (is(step->name, "exec-fails"))
		exec_by(step->operands[0], path_of("tree", "absent"), header_words, environ);
	else
		return false;
	return true;
}
