/*
 * There are two ways to attach, and both see all the threads of a process.
 *
 * A uprobe_multi link (Linux 6.6) is preferred, but is always tied to the main thread. libbpf 1.1
 * predates such links, so they are made with the system call.
 *
 * A perf event can be tied to any thread. But attaching a perf event waits for every detach on the
 * machine, which takes long enough for a short process to go unseen.
 */
#include "jit/probe/uprobe.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "bpf/jit_records.h"

#define ATTACH_UPROBE_MULTI 48

struct uprobe_link {
	struct bpf_link *perf_link; /* NULL for a multi link */
	int multi_fd;
};

/* Returns the link's descriptor, or a negative errno. */
static int create_multi_link(const struct uprobe *uprobe, const char *path, uint64_t offset,
			     uint64_t cookie, pid_t pid)
{
	struct {
		uint32_t program_fd, target_fd, attach_type, flags;
		uint64_t path, offsets, counter_offsets, cookies;
		uint32_t count, uprobe_flags, pid, padding;
	} attributes = {
		.program_fd = bpf_program__fd(uprobe->bpf->progs.through_multi_link),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)&offset,
		.cookies = (uintptr_t)&cookie,
		.count = 1,
		.pid = pid,
	};
	int fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return fd < 0 ? -errno : fd;
}

/*
 * Tells the kernel's abilities by how two impossible requests fail. A kernel that knows multi links
 * refuses a directory with EBADF. A kernel whose multi links see all of a process's threads
 * (46ba0e49b642, in 6.10) refuses a negative pid before that, with EINVAL.
 */
static bool multi_links_work(const struct uprobe *uprobe)
{
	return create_multi_link(uprobe, "/", 0, 0, getpid()) == -EBADF &&
	       create_multi_link(uprobe, "/", 0, 0, -1) == -EINVAL;
}

static int load(struct uprobe *uprobe, bool with_multi_links)
{
	*uprobe = (struct uprobe){.bpf = jit_bpf__open()};
	if (!uprobe->bpf)
		return -errno;

	struct bpf_program *multi = uprobe->bpf->progs.through_multi_link;

	bpf_program__set_autoload(multi, with_multi_links);
	bpf_program__set_expected_attach_type(multi, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);

	int r = jit_bpf__load(uprobe->bpf);

	if (r < 0) {
		uprobe_deinit(uprobe);
		return r;
	}
	uprobe->has_multi_links = with_multi_links && multi_links_work(uprobe);
	return 0;
}

int uprobe_init(struct uprobe *uprobe)
{
	libbpf_set_print(NULL);
	if (load(uprobe, true) == 0)
		return 0;
	return load(uprobe, false);
}

void uprobe_deinit(struct uprobe *uprobe)
{
	jit_bpf__destroy(TAKE_PTR(uprobe->bpf));
}

int uprobe_attach(const struct uprobe *uprobe, pid_t pid, pid_t tid, const struct hook_file *file,
		  struct uprobe_link **out)
{
	uint64_t cookie = JIT_COOKIE(pid, file->descriptor_distance);
	_cleanup_free_ struct uprobe_link *link = calloc(1, sizeof(*link));
	char path[32];

	if (!link)
		return -ENOMEM;
	/*
	 * The thread id may have been reused by now, so check that it still belongs to `pid`. This
	 * also refuses 0 and -1, which would probe every process.
	 */
	if (tgkill(pid, tid, 0) < 0 && errno != EPERM)
		return -ESRCH;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	if (uprobe->has_multi_links && tid == pid) {
		link->multi_fd = create_multi_link(uprobe, path, file->hook_offset, cookie, pid);
		if (link->multi_fd < 0)
			return link->multi_fd;
	} else {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie);

		link->perf_link =
			bpf_program__attach_uprobe_opts(uprobe->bpf->progs.through_perf_event, tid,
							path, file->hook_offset, &options);
		if (!link->perf_link)
			return -errno;
	}
	*out = TAKE_PTR(link);
	return 0;
}

static void *destroy_link(void *argument)
{
	struct uprobe_link *link = argument;

	if (link->perf_link)
		bpf_link__destroy(link->perf_link);
	else
		close(link->multi_fd);
	free(link);
	return NULL;
}

void uprobe_detach(struct uprobe_link *link)
{
	pthread_t thread;

	if (!link)
		return;
	if (thread_start(&thread, destroy_link, link) == 0)
		pthread_detach(thread);
	else
		destroy_link(link);
}
