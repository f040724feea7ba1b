#include "session.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gdb.h"

#define ALL_FLAGS (PROFKEEP_JIT_MAP | PROFKEEP_JIT_DUMP | PROFKEEP_JIT_GDB | PROFKEEP_JIT_PLAIN)

struct profkeep_jit *jit_sessions;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/*
 * Points at `true`, in a page that the kernel zeroes in a child (MADV_WIPEONFORK). Reading `false`
 * there reveals a fork that ran no fork handlers.
 */
static bool *is_same_process;

static int compare_order(const void *left, const void *right)
{
	const struct jit_function *const *a = left, *const *b = right;

	return ((*a)->order > (*b)->order) - ((*a)->order < (*b)->order);
}

int jit_session_list(const struct profkeep_jit *jit, struct jit_function ***functions,
		     size_t *count)
{
	struct jit_function **list = malloc((jit->handles.count + 1) * sizeof(*list));

	if (!list)
		return -ENOMEM;
	*count = 0;
	for (size_t slot = 0; slot < jit->handles.count; slot++) {
		struct jit_function *function = jit_handles_at(&jit->handles, slot);

		if (function && function->size)
			list[(*count)++] = function;
	}
	qsort(list, *count, sizeof(*list), compare_order);
	*functions = list;
	return 0;
}

/* Writes the inherited functions to a child's new files. After a failure it can be tried again. */
static int replay(struct profkeep_jit *jit)
{
	struct jit_function **functions;
	size_t count;
	int r = jit_session_list(jit, &functions, &count);

	if (r < 0)
		return r;

	uint64_t *offsets = calloc(count + 1, sizeof(*offsets));

	r = offsets ? 0 : -ENOMEM;
	/* Code that runs in another process was not forked, and stays in the parent's files. */
	for (size_t i = 0; !r && !jit->pid && i < count; i++) {
		if (jit->flags & PROFKEEP_JIT_MAP)
			r = jit_map_add(&jit->map, functions[i]);
		if (!r && jit->flags & PROFKEEP_JIT_DUMP)
			r = jit_dump_reload(&jit->dump, functions[i], &jit->inherited, &offsets[i]);
	}
	for (size_t i = 0; !r && i < count; i++)
		functions[i]->dump_offset = offsets[i];
	free(offsets);
	free(functions);
	return r;
}

static int open_dump_in(struct profkeep_jit *jit, const char *directory)
{
	char absolute[PATH_MAX];

	if (!realpath(directory, absolute))
		return -errno;

	int r = jit_dump_open(&jit->dump, absolute, jit->pid, jit->flags & PROFKEEP_JIT_PLAIN);

	if (!r)
		strcpy(jit->directory, absolute);
	return r;
}

/* Hardened systems mount some of these places noexec, and a jitdump must be mapped executable. */
static int open_dump_anywhere(struct profkeep_jit *jit)
{
	const char *places[] = {secure_getenv("PROFKEEP_JIT_DIR"), "/tmp", "/var/tmp", "/dev/shm"};
	int first_error = 0;

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		if (!places[i] || !places[i][0])
			continue;

		int r = open_dump_in(jit, places[i]);

		if (!r)
			return 0;
		if (!first_error)
			first_error = r;
	}
	return first_error;
}

int jit_session_open_files(struct profkeep_jit *jit)
{
	JIT_NO_CANCEL;
	int r = 0;

	if (jit->flags & PROFKEEP_JIT_MAP && !jit->map.file.is_open)
		r = jit_map_open(&jit->map, jit->pid ? jit->pid : getpid(),
				 jit->flags & PROFKEEP_JIT_PLAIN);
	if (!r && jit->flags & PROFKEEP_JIT_DUMP && !jit->dump.file.is_open)
		r = jit->directory[0] ? open_dump_in(jit, jit->directory) : open_dump_anywhere(jit);
	if (!r && jit->handles.count && jit->flags & (PROFKEEP_JIT_MAP | PROFKEEP_JIT_DUMP))
		r = replay(jit);
	if (r < 0)
		return r;
	jit_dump_close(&jit->inherited);
	jit->needs_files = false;
	return 0;
}

/* In a new child: lets go of the parent's files, and makes the child's own. */
static void adopt_sessions(void)
{
	JIT_NO_CANCEL;

	*is_same_process = true;
	for (struct profkeep_jit *jit = jit_sessions; jit; jit = jit->next) {
		jit_file_close(&jit->map.file);
		if (!jit->needs_files) {
			jit->inherited = jit->dump;
			jit->dump = (struct jit_dump){0};
		}
		jit_dump_close(&jit->dump);
		jit->needs_files = true;
		/* If this fails, the child's next call tries again and returns the error. */
		if (!jit->pid && jit->handles.count)
			jit_session_open_files(jit);
	}
}

int jit_lock(void)
{
	int saved_errno = errno;

	pthread_mutex_lock(&lock);
	if (is_same_process && !*is_same_process)
		adopt_sessions();
	return saved_errno;
}

int jit_unlock(int saved_errno, int result)
{
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
	return result;
}

static void before_fork(void)
{
	errno = jit_lock();
}

static void after_fork_in_parent(void)
{
	jit_unlock(errno, 0);
}

static void after_fork_in_child(void)
{
	int saved_errno = errno;

	adopt_sessions();
	jit_unlock(saved_errno, 0);
}

/*
 * Installs the fork handlers, once. This must not hold the library's lock: pthread_atfork() takes
 * libc's lock on the handlers, and fork() takes the two locks in the opposite order.
 */
static int watch_forks(void)
{
	static pthread_mutex_t once = PTHREAD_MUTEX_INITIALIZER;
	static bool is_watching;
	int r = 0;

	if (__atomic_load_n(&is_watching, __ATOMIC_ACQUIRE))
		return 0;
	pthread_mutex_lock(&once);
	if (!is_same_process) {
		bool *page =
			mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page == MAP_FAILED) {
			r = -errno;
		} else {
			madvise(page, 1, MADV_WIPEONFORK);
			*page = true;
			is_same_process = page;
		}
	}
	if (!r && !is_watching)
		r = -pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	__atomic_store_n(&is_watching, !r, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&once);
	return r;
}

/* Unknown words are ignored, since a later version may add some. */
static uint32_t flags_from_environment(void)
{
	/* In the order of the flags' bits. */
	static const char *const words[] = {"map", "dump", "gdb", "plain"};
	const char *text = secure_getenv("PROFKEEP_JIT");
	uint32_t flags = 0;

	while (text && *text) {
		size_t length = strcspn(text, ", ");

		for (size_t bit = 0; bit < sizeof(words) / sizeof(*words); bit++)
			if (strlen(words[bit]) == length && !memcmp(text, words[bit], length))
				flags |= 1U << bit;
		text += length + (text[length] != '\0');
	}
	return flags;
}

static int configure(struct profkeep_jit *jit, const struct profkeep_jit_options *given)
{
	struct profkeep_jit_options options = {0};
	int r = given ? jit_copy_struct(&options, sizeof(options), given) : 0;

	if (r < 0)
		return r;
	if (options.flags & ~ALL_FLAGS)
		return -ENOTSUP;
	jit->pid = options.pid == getpid() ? 0 : options.pid;
	if (jit->pid < 0 || (jit->pid && options.flags & PROFKEEP_JIT_GDB))
		return -EINVAL;
	jit->flags = options.flags | flags_from_environment();
	if (jit->pid)
		jit->flags &= ~PROFKEEP_JIT_GDB;
	if (options.directory &&
	    snprintf(jit->directory, PATH_MAX, "%s", options.directory) >= PATH_MAX)
		return -ENAMETOOLONG;
	return 0;
}

void jit_session_release(struct profkeep_jit *jit, struct jit_function *function)
{
	jit_gdb_drop(function);
	if (jit->has_layout)
		jit_layout_remove(&jit->layout, function);
	jit_function_destroy(&jit->pool, function);
}

static void destroy(struct profkeep_jit *jit)
{
	JIT_NO_CANCEL;

	for (size_t slot = 0; slot < jit->handles.count; slot++)
		if (jit_handles_at(&jit->handles, slot))
			jit_session_release(jit, jit_handles_at(&jit->handles, slot));
	free(jit->handles.slots);
	jit_pool_deinit(&jit->pool);
	jit_file_close(&jit->map.file);
	jit_dump_trim(&jit->dump);
	jit_dump_close(&jit->dump);
	jit_dump_close(&jit->inherited);
	free(jit);
}

static int create(const struct profkeep_jit_options *options, struct profkeep_jit **out)
{
	struct profkeep_jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return -ENOMEM;

	int r = configure(jit, options);

	if (r == 0)
		r = jit_session_open_files(jit);
	if (r < 0) {
		destroy(jit);
		return r;
	}
	jit->next = jit_sessions;
	*out = jit_sessions = jit;
	return 0;
}

int profkeep_jit_open(const struct profkeep_jit_options *options, struct profkeep_jit **jit)
{
	int saved_errno = errno;
	int r = jit ? watch_forks() : -EINVAL;

	errno = saved_errno;
	if (r < 0)
		return r;
	jit_lock();
	return jit_unlock(saved_errno, create(options, jit));
}

void profkeep_jit_close(struct profkeep_jit *jit)
{
	if (!jit)
		return;

	int saved_errno = jit_lock();

	for (struct profkeep_jit **link = &jit_sessions; *link; link = &(*link)->next) {
		if (*link == jit) {
			*link = jit->next;
			destroy(jit);
			break;
		}
	}
	jit_unlock(saved_errno, 0);
}

uint32_t profkeep_jit_flags(const struct profkeep_jit *jit)
{
	return jit ? jit->flags : 0;
}

static int copy_dump_path(struct profkeep_jit *jit, char *path, size_t size)
{
	int r = jit->needs_files ? jit_session_open_files(jit) : 0;

	if (r < 0)
		return r;
	if (!jit->dump.file.is_open)
		return -ENOENT;
	if (strlen(jit->dump.file.path) >= size)
		return -ERANGE;
	strcpy(path, jit->dump.file.path);
	return 0;
}

int profkeep_jit_dump_path(struct profkeep_jit *jit, char *path, size_t size)
{
	if (!jit || !path)
		return -EINVAL;

	int saved_errno = jit_lock();

	return jit_unlock(saved_errno, copy_dump_path(jit, path, size));
}
