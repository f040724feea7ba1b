#include "jit/jvm/jvm_attach.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/jvm/jvm_options.h"
#include "jit/jvm/jvm_socket.h"
#include "jit/jvm/jvm_state.h"
#include "runtime/jit/dump.h"
#include "runtime/jvmti/options.h"

#define TIME_LIMIT_NS (20 * NS_PER_S)
#define STOP_LIMIT_MS 500
#define COPY_PREFIX ".profkeep-" PROFKEEP_VERSION "-jvm-"
#define FRAME_POINTER_FLAG "PreserveFramePointer"

struct attached_jvm {
	struct jvm_process process;
	int lease_fd;	 /* the agent runs while this is open; -1 for no agent */
	char *dump_path; /* as the JVM sees it; may be NULL */
	/* Is opened early, since a container's mounts cannot be walked once it has ended. */
	int dump_directory_fd;
	bool writes_map;
	bool keeps_frame_pointers;
};

/* The agent's file, where the JVM can load it. It is the lease too; see runtime/jvmti/options.h. */
struct agent_copy {
	const struct jvm_process *jvm;
	struct buffer content;
	const char *directory;
	int directory_fd;
	char name[64];
	int fd;
};

/*
 * glibc knows a loaded library by its path. So the usual name makes a second attach find the first
 * one's agent. Only if that name is taken does the copy get another.
 */
static int create_named(struct agent_copy *copy)
{
	int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;

	snprintf(copy->name, sizeof(copy->name), COPY_PREFIX "%u.so", copy->jvm->view.own_pid);
	copy->fd = openat(copy->directory_fd, copy->name, flags, 0400);
	if (copy->fd < 0 && errno == EEXIST) {
		snprintf(copy->name, sizeof(copy->name), COPY_PREFIX "%llx.so",
			 (unsigned long long)clock_now_ns());
		copy->fd = openat(copy->directory_fd, copy->name, flags, 0400);
	}
	return copy->fd < 0 ? -errno : 0;
}

bool jvm_is_agent_copy(const char *path)
{
	return text_starts_with(path_base_name(path), COPY_PREFIX);
}

static int remove_copy(void *context)
{
	const struct agent_copy *copy = context;

	return unlinkat(copy->directory_fd, copy->name, 0) < 0 ? -errno : 0;
}

static int create_copy_in(struct agent_copy *copy)
{
	struct statvfs system;

	if (fstatvfs(copy->directory_fd, &system) == 0 && system.f_flag & ST_NOEXEC)
		return -EPERM;

	int r = create_named(copy);

	if (r < 0)
		return r;
	if (flock(copy->fd, LOCK_EX | LOCK_NB) < 0)
		r = -errno;
	else
		r = file_write(copy->fd, copy->content.data, copy->content.size);
	if (r < 0) {
		remove_copy(copy);
		cleanup_close(&copy->fd);
	}
	return r;
}

static int create_copy(void *context)
{
	static const char *const places[] = {"/tmp", "/var/tmp", "/dev/shm"};
	struct agent_copy *copy = context;
	int first_error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		copy->directory = places[i];
		copy->directory_fd = process_open_directory(copy->jvm->root_fd, places[i]);

		int r = copy->directory_fd < 0 ? copy->directory_fd : create_copy_in(copy);

		if (r == 0)
			return 0;
		cleanup_close(&copy->directory_fd);
		if (!first_error)
			first_error = r;
	}
	return first_error;
}

static void agent_copy_deinit(struct agent_copy *copy)
{
	if (copy->directory_fd >= 0)
		jvm_process_act_as_user(copy->jvm, remove_copy, copy);
	cleanup_close(&copy->directory_fd);
	cleanup_close(&copy->fd);
	buffer_deinit(&copy->content);
}

/* Whether the JVM says that this -XX option is on. */
static bool has_flag(const struct jvm_process *jvm, const char *name, uint64_t deadline_ns)
{
	const char *const words[] = {"printflag", name, "", ""};
	_cleanup_free_ char *reply = NULL;
	struct error ignored;

	return jvm_socket_ask(jvm, words, deadline_ns, &reply, &ignored) == 0 &&
	       text_starts_with(reply, "-XX:+");
}

/* The reply has the agent's result, after "return code: " since JDK 9; or else why it has none. */
static int check_load_reply(const char *reply, struct error *error)
{
	static const char label[] = "return code: ";
	const char *number = text_starts_with(reply, label) ? reply + strlen(label) : reply;
	char *end;
	long code = strtol(number, &end, 10);

	if (end == number || code < 0 || code > 4095)
		return error_set(error, -EREMOTEIO, "it says \"%.*s\"", (int)strcspn(reply, "\n"),
				 reply);
	return code ? error_set(error, -EREMOTEIO, "the agent could not start: %s", strerror(code))
		    : 0;
}

static int load_agent(struct attached_jvm *attached, uint64_t since_ns, uint64_t deadline_ns,
		      struct error *error)
{
	const struct jvm_process *jvm = &attached->process;
	_cleanup_(agent_copy_deinit) struct agent_copy copy = {jvm, .directory_fd = -1, .fd = -1};
	_cleanup_free_ char *agent = jvm_find_agent(), *reply = NULL;
	int r = agent ? file_read(AT_FDCWD, agent, SIZE_MAX / 2, &copy.content) : -ENOENT;
	char path[128], options[192];

	if (r < 0)
		return error_system(error, r, "cannot read profkeep's " JVM_AGENT_FILE);
	r = jvm_process_act_as_user(jvm, create_copy, &copy);
	if (r < 0)
		return error_system(error, r, "cannot put a library in its /tmp");
	snprintf(path, sizeof(path), "%s/%s", copy.directory, copy.name);
	/* With this flag, the JVM has noted the origin of all its code, and not only of the calls.
	 */
	snprintf(options, sizeof(options), JVM_AGENT_OPTIONS, (unsigned long long)since_ns,
		 has_flag(jvm, "DebugNonSafepoints", deadline_ns), path);
	r = jvm_socket_ask(jvm, (const char *const[]){"load", path, "true", options}, deadline_ns,
			   &reply, error);
	if (r == 0)
		r = check_load_reply(reply, error);
	if (r == 0)
		attached->lease_fd = TAKE_FD(copy.fd);
	return r;
}

/* JDK 17 and later have this command. */
static int write_map(const struct jvm_process *jvm, uint64_t deadline_ns)
{
	const char *const words[] = {"jcmd", "Compiler.perfmap", "", ""};
	_cleanup_free_ char *reply = NULL;
	struct error ignored;

	return jvm_socket_ask(jvm, words, deadline_ns, &reply, &ignored);
}

/* The path of a jitdump that the JIT library is writing, and that has not been removed; or NULL. */
static const char *find_dump(const struct proc_maps *maps)
{
	for (size_t i = 0; i < maps->count; i++) {
		const char *path = maps->items[i].path;

		if (strstr(path, "/" JIT_DUMP_DIRECTORY_PREFIX) && text_ends_with(path, ".dump"))
			return path;
	}
	return NULL;
}

static bool was_started_with_agent(const struct proc_maps *maps)
{
	for (size_t i = 0; i < maps->count; i++)
		if (strstr(maps->items[i].path, JVM_AGENT_NAME))
			return find_dump(maps) != NULL;
	return false;
}

/* /proc gives the paths of a JVM in a chroot with the path of that root before them. */
static void note_dump(struct attached_jvm *attached)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", attached->process.root_fd);

	_cleanup_free_ char *root = file_read_link(link);
	const char *path =
		proc_maps_read(attached->process.pid, &maps) == 0 ? find_dump(&maps) : NULL;

	if (path && root && text_starts_with(path, root) && path[strlen(root)] == '/')
		path += strlen(root);

	_cleanup_free_ char *copy = path ? strdup(path) : NULL;

	if (!copy)
		return;
	attached->dump_path = strdup(path);
	attached->dump_directory_fd =
		process_open_directory(attached->process.root_fd, dirname(copy));
}

static int attach(struct attached_jvm *attached, int pid, uint64_t since_ns, struct error *error)
{
	uint64_t now_ns = clock_now_ns(), deadline_ns = now_ns + TIME_LIMIT_NS;
	int r = jvm_process_init(&attached->process, pid, error);

	if (r == 0)
		r = jvm_socket_prepare(&attached->process, deadline_ns, error);
	if (r < 0)
		return r;
	attached->keeps_frame_pointers =
		has_flag(&attached->process, FRAME_POINTER_FLAG, deadline_ns);
	r = load_agent(attached, since_ns ? since_ns : now_ns, deadline_ns, error);
	if (r == 0)
		note_dump(attached);
	if (r == 0 || r == -ETIMEDOUT || write_map(&attached->process, deadline_ns) < 0)
		return r;
	attached->writes_map = true;
	log_message(
		"JVM %d gives only a perf map, with no lines, since it did not load the agent: %s",
		pid, error->text);
	return 0;
}

static const struct attached_jvm *find_jvm(const struct attached_jvms *jvms, int pid)
{
	for (size_t i = 0; i < jvms->count; i++)
		if (jvms->items[i].process.pid == pid)
			return &jvms->items[i];
	return NULL;
}

bool jvm_lacks_frame_pointers(const struct attached_jvms *jvms, int pid)
{
	const struct attached_jvm *attached = find_jvm(jvms, pid);

	return attached && !attached->keeps_frame_pointers;
}

void jvm_attach(struct attached_jvms *jvms, int pid, uint64_t since_ns)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	struct error error;

	if (find_jvm(jvms, pid) || proc_maps_read(pid, &maps) < 0 ||
	    !jvm_process_is_hotspot(&maps) ||
	    ARRAY_RESERVE(jvms->items, jvms->capacity, jvms->count + 1) < 0)
		return;

	struct attached_jvm *attached = &jvms->items[jvms->count++];

	*attached = (struct attached_jvm){
		.process = {pid, .pidfd = -1, .root_fd = -1, .tmp_fd = -1},
		.lease_fd = -1,
		.dump_directory_fd = -1,
		/* This stands unless the JVM can be asked. */
		.keeps_frame_pointers = jvm_state_has_option(pid, "-XX:+" FRAME_POINTER_FLAG),
	};
	if (was_started_with_agent(&maps))
		return;
	if (attach(attached, pid, since_ns, &error) < 0)
		log_message("cannot attach to JVM %d for the names of its code: %s", pid,
			    error.text);
	if (!attached->writes_map && !attached->dump_path)
		jvm_process_deinit(&attached->process);
}

void jvm_update_maps(const struct attached_jvms *jvms)
{
	for (size_t i = 0; i < jvms->count; i++)
		if (jvms->items[i].writes_map)
			write_map(&jvms->items[i].process, clock_now_ns() + TIME_LIMIT_NS);
}

/*
 * Waits for the agent to remove its jitdump, and does that for it if the JVM ends first. The file
 * outlasts the wait if another recording has a lease too.
 */
static int see_dump_removed(void *context)
{
	const struct attached_jvm *attached = context;
	const struct jvm_process *jvm = &attached->process;
	const char *name = path_base_name(attached->dump_path);
	_cleanup_free_ char *copy = strdup(attached->dump_path);
	const char *directory = copy ? dirname(copy) : "";
	int fd = attached->dump_directory_fd;

	for (int ms = 0; fd >= 0 && ms < STOP_LIMIT_MS; ms++) {
		if (faccessat(fd, name, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0)
			break;
		if (poll(&(struct pollfd){jvm->pidfd, POLLIN, 0}, 1, 1) <= 0)
			continue;

		_cleanup_close_ int parent_fd = openat(fd, "..", O_PATH | O_CLOEXEC);

		if (unlinkat(fd, name, 0) == 0 && parent_fd >= 0)
			unlinkat(parent_fd, path_base_name(directory), AT_REMOVEDIR);
		break;
	}
	return 0;
}

void jvm_detach_all(struct attached_jvms *jvms)
{
	for (size_t i = 0; i < jvms->count; i++)
		cleanup_close(&jvms->items[i].lease_fd);
	for (size_t i = 0; i < jvms->count; i++) {
		struct attached_jvm *attached = &jvms->items[i];

		if (attached->dump_path)
			jvm_process_act_as_user(&attached->process, see_dump_removed, attached);
		free(attached->dump_path);
		cleanup_close(&attached->dump_directory_fd);
		jvm_process_deinit(&attached->process);
	}
	free(jvms->items);
	*jvms = (struct attached_jvms){0};
}
