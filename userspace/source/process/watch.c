#include "source/process/watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/proc.h"
#include "source/process/description.h"

#define MAX_DEPTH 256
#define MAX_WALKS 4
#define EVENTS_PER_POLL 256

/* PIDFD_GET_INFO with PIDFD_INFO_EXIT, from Linux 6.15. */
struct pidfd_exit_info {
	uint64_t mask;
	uint64_t unused[6];
	uint32_t more_unused;
	int32_t status;
};
#define GET_EXIT_INFO _IOWR(0xff, 11, struct pidfd_exit_info)
#define EXIT_INFO 8

struct watched {
	struct watched *prev, *next;
	struct process *process;
	int pidfd;
};

int watch_init(struct watch *watch, struct tree *tree, const char *const *variables,
	       size_t max_pidfds)
{
	*watch = (struct watch){tree, variables, epoll_create1(EPOLL_CLOEXEC), max_pidfds, NULL};
	return watch->epoll_fd < 0 ? -errno : 0;
}

static void unwatch(struct watch *watch, struct watched *watched)
{
	watch->pidfds_left += watched->pidfd >= 0;
	cleanup_close(&watched->pidfd);
	watched->process->holds--;
	DL_DELETE(watch->watched, watched);
	free(watched);
}

void watch_deinit(struct watch *watch)
{
	while (watch->watched)
		unwatch(watch, watch->watched);
	cleanup_close(&watch->epoll_fd);
}

/* Takes over `pidfd`. */
static struct process *add(struct watch *watch, int pid, int pidfd, const struct process *parent,
			   uint64_t start_ns)
{
	struct process *process =
		tree_fork(watch->tree, tree_make_key(watch->tree), pid, parent, start_ns);
	struct watched *watched = process ? calloc(1, sizeof(*watched)) : NULL;
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = watched};

	if (pidfd < 0 && watch->pidfds_left)
		pidfd = pidfd_open(pid, 0);

	bool is_gone = pidfd < 0 && watch->pidfds_left && errno == ESRCH;

	if (!watched || !watch->pidfds_left ||
	    epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, pidfd, &event) < 0)
		cleanup_close(&pidfd);
	if (process && (!watched || is_gone)) {
		tree_end(watch->tree, process, STATUS_UNKNOWN, clock_now_ns());
		free(watched);
	} else if (watched) {
		*watched = (struct watched){.process = process, .pidfd = pidfd};
		watch->pidfds_left -= pidfd >= 0;
		process->holds++;
		DL_APPEND(watch->watched, watched);
	}
	return process;
}

static struct process *find_alive(const struct watch *watch, int pid, uint64_t time_ns)
{
	struct process *process = tree_find_pid(watch->tree, pid, time_ns);

	return process && (!process->end_ns || process->end_ns >= time_ns) ? process : NULL;
}

/* Adds `pid` and its ancestors. -ECHILD when they do not lead to the agent, their subreaper. */
static int add_lineage(struct watch *watch, int pid, uint64_t time_ns, struct process **out)
{
	static struct proc_stat lineage[MAX_DEPTH];
	struct process *parent = NULL;
	size_t depth = 0;

	for (; pid != getpid() && !(parent = find_alive(watch, pid, time_ns));
	     pid = lineage[depth++].parent_pid) {
		if (pid <= 0 || depth == MAX_DEPTH)
			return -ECHILD;
		if (proc_stat(pid, &lineage[depth]) < 0)
			return -ESRCH;
	}
	while (depth--) {
		const struct proc_stat *stat = &lineage[depth];

		parent = add(watch, stat->pid, -1, parent,
			     MAX(stat->start_ns, parent ? parent->start_ns : 0));
		if (parent) {
			parent->execs = !stat->is_plain_fork;
			description_read(watch->tree, parent, watch->variables);
		}
	}
	*out = parent;
	return 0;
}

/* Finds the parent to list a new sender under, which may be NULL. -ECHILD for an outsider. */
static int find_parent(struct watch *watch, const struct sender *sender, struct process **parent)
{
	struct proc_stat stat;
	int r = -ESRCH;

	*parent = sender->has_token ? find_alive(watch, sender->parent_pid, sender->time_ns) : NULL;
	if (*parent)
		return 0;
	/*
	 * An ancestor can end during the walk. Its children then have a new parent, so try again.
	 */
	for (int i = 0; r == -ESRCH && i < MAX_WALKS && proc_stat(sender->pid, &stat) == 0; i++)
		r = add_lineage(watch, stat.parent_pid, sender->time_ns, parent);
	/* The environment was cleared, so the label is the parent's. Read that afresh. */
	if (r == 0 && *parent && !sender->has_token)
		description_read(watch->tree, *parent, watch->variables);
	/* The sender is gone, so its token has to do as proof. */
	if (r == -ESRCH && sender->has_token) {
		add_lineage(watch, sender->parent_pid, sender->time_ns, parent);
		return 0;
	}
	return r < 0 ? -ECHILD : 0;
}

/* From Linux 6.9 each process's pidfds have an inode number of their own. 0 when not known. */
static uint64_t identity_of(int pidfd)
{
	struct stat status;

	return fstat(pidfd, &status) == 0 ? status.st_ino : 0;
}

struct process *watch_identify(struct watch *watch, const struct sender *sender)
{
	struct process *process = find_alive(watch, sender->pid, sender->time_ns), *parent = NULL;
	_cleanup_close_ int pidfd = sender->pidfd;
	uint64_t identity = identity_of(pidfd);

	/* The previous process with this pid has ended, and the agent has not heard of it yet. */
	if (process && identity && process->identity && process->identity != identity)
		process = NULL;

	bool is_new = !process;

	if (is_new && sender->pid > 0 && find_parent(watch, sender, &parent) == 0)
		process = add(watch, sender->pid, TAKE_FD(pidfd), parent,
			      MIN(sender->time_ns, clock_now_ns()));
	if (process)
		process->identity = identity;
	if (!process || !sender->command.size)
		return process;
	if (!sender->is_forked &&
	    (is_new || process->command.size != sender->command.size ||
	     memcmp(process->command.data, sender->command.data, sender->command.size) != 0))
		process->execs++;
	tree_describe(watch->tree, process, sender->command, sender->variables);
	return process;
}

void watch_add_descendants(struct watch *watch)
{
	_cleanup_free_ struct proc_stat *list = NULL;
	struct process *added;
	size_t count = 0;

	proc_descendants(getpid(), &list, &count);
	for (size_t i = 0; i < count; i++)
		add_lineage(watch, list[i].pid, clock_now_ns(), &added);
}

static int status_once_reaped(int pidfd)
{
	struct pidfd_exit_info info = {.mask = EXIT_INFO};

	if (ioctl(pidfd, GET_EXIT_INFO, &info) < 0 || !(info.mask & EXIT_INFO))
		return STATUS_UNKNOWN;
	return info.status;
}

static void finish(struct watch *watch, struct watched *watched)
{
	int status = status_once_reaped(watched->pidfd);
	struct proc_stat stat;

	/* A zombie's status reads as 0 without the right to trace it. */
	if (status == STATUS_UNKNOWN) {
		if (proc_stat(watched->process->pid, &stat) == 0 && stat.is_zombie)
			status = stat.exit_status;
		else
			status = status_once_reaped(watched->pidfd);
	}
	tree_end(watch->tree, watched->process, status, clock_now_ns());
	unwatch(watch, watched);
}

bool watch_poll(struct watch *watch, bool thorough)
{
	struct epoll_event events[EVENTS_PER_POLL];
	struct watched *watched, *next;
	struct proc_stat stat;
	bool any = false;

	for (int count = EVENTS_PER_POLL; count == EVENTS_PER_POLL && watch->watched;) {
		count = epoll_wait(watch->epoll_fd, events, EVENTS_PER_POLL, 0);
		for (int i = 0; i < count; i++)
			finish(watch, events[i].data.ptr);
		any |= count > 0;
	}
	if (thorough)
		DL_FOREACH_SAFE(watch->watched, watched, next)
			if (watched->pidfd < 0 &&
			    (proc_stat(watched->process->pid, &stat) < 0 || stat.is_zombie))
				finish(watch, watched);
	return any;
}
