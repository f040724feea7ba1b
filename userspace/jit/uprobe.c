/*
 * There are two ways to attach. Through a perf event, an attach waits for every detach on the
 * machine, which is long enough for a short process to go unseen. The uprobe_multi link of Linux
 * 6.6 does not; libbpf 1.1 predates it, so it is made with the system call.
 */
#include "jit/uprobe.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "bpf/jit_records.h"

#define ATTACH_UPROBE_MULTI 48

static int create_link(const struct uprobe *uprobe, const char *path, uint64_t offset,
		       uint64_t cookie, pid_t pid)
{
	struct {
		uint32_t program_fd, target_fd, attach_type, flags;
		uint64_t path, offsets, counter_offsets, cookies;
		uint32_t count, uprobe_flags, pid, padding;
	} attributes = {
		.program_fd = bpf_program__fd(uprobe->bpf->progs.on_register_code),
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
 * Neither call can succeed. A kernel that knows the link objects to the directory. One that lets it
 * see all of a process's threads (46ba0e49b642, in 6.10) objects to the pid before that.
 */
static bool own_links_work(const struct uprobe *uprobe)
{
	return create_link(uprobe, "/", 0, 0, getpid()) == -EBADF &&
	       create_link(uprobe, "/", 0, 0, -1) == -EINVAL;
}

static int load(struct uprobe *uprobe, bool has_own_links)
{
	*uprobe = (struct uprobe){jit_bpf__open(), has_own_links};
	if (!uprobe->bpf)
		return -errno;
	if (has_own_links)
		bpf_program__set_expected_attach_type(uprobe->bpf->progs.on_register_code,
						      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);

	int r = jit_bpf__load(uprobe->bpf);

	if (!r && has_own_links && !own_links_work(uprobe))
		r = -ENOTSUP;
	if (r < 0)
		uprobe_deinit(uprobe);
	return r;
}

int uprobe_init(struct uprobe *uprobe)
{
	libbpf_set_print(NULL);
	return load(uprobe, true) < 0 ? load(uprobe, false) : 0;
}

void uprobe_deinit(struct uprobe *uprobe)
{
	jit_bpf__destroy(TAKE_PTR(uprobe->bpf));
}

int uprobe_attach(const struct uprobe *uprobe, pid_t pid, const struct hook_file *file,
		  struct uprobe_link **out)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options,
		    .bpf_cookie = JIT_COOKIE(pid, file->descriptor_distance));
	_cleanup_free_ struct uprobe_link *link = calloc(1, sizeof(*link));
	char path[32];

	/* To the kernel, 0 and -1 mean every process. */
	if (pid <= 0)
		return -ESRCH;
	if (!link)
		return -ENOMEM;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	if (uprobe->has_own_links) {
		link->fd = create_link(uprobe, path, file->hook_offset, options.bpf_cookie, pid);
		if (link->fd < 0)
			return link->fd;
	} else {
		link->perf_link =
			bpf_program__attach_uprobe_opts(uprobe->bpf->progs.on_register_code, pid,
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
		close(link->fd);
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
