#include "jit/naming/sampled_programs.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/key_set.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/text.h"
#include "jit/files/perf_features.h"
#include "jit/jvm/jvm_attach.h"
#include "jit/jvm/jvm_options.h"
#include "jit/programs/build_id_cache.h"
#include "jit/programs/recorded_kernel.h"

/* A file of this size takes about 10 ms to copy. */
#define MAX_SMALL_BYTES (16 << 20)
#define RECENT_S (7 * 86400)
/* A configure script builds, runs and removes hundreds of programs. */
#define MAX_LOST_MESSAGES 3

struct keeper {
	const struct overview *overview;
	const struct store *store;
	char *cache; /* may be NULL */
	size_t lost_count;
};

static struct perf_file_identity find_identity(const struct perf_data *data,
					       const struct recorded_file *file)
{
	struct cursor table = perf_data_feature(data, PERF_FEATURE_BUILD_IDS);
	struct perf_build_id entry;

	while (!perf_identity_has_build_id(&file->identity) && perf_build_ids_next(&table, &entry))
		if (entry.mode == PERF_RECORD_MISC_USER && !strcmp(entry.path, file->path))
			return entry.identity;
	return file->identity;
}

static uint64_t find_mapped_ns(const struct perf_data *data, const struct recorded_file *file,
			       uint64_t end_ns)
{
	uint64_t mapped_ns = perf_data_wall_time_ns(data, file->first_mapped_ns);

	/* `perf inject` writes its files long after the times that it gives their mappings. */
	return mapped_ns && !program_path_is_generated(file->path) ? mapped_ns : end_ns;
}

static bool is_sampled_program(const struct recorded_file *file)
{
	return file->is_sampled && recorded_file_may_be_program(file);
}

int sampled_programs_visit(struct overview *overview, uint64_t end_ns,
			   int (*visit)(void *context, struct recorded_file *file,
					const struct recorded_program *recorded),
			   void *context)
{
	_cleanup_(key_set_deinit) struct key_set paths = {0};
	int r = 0;

	for (struct recorded_file *file = overview->files; file; file = file->hh.next)
		if (is_sampled_program(file) && key_set_add(&paths, key_of_text(file->path)) < 0)
			return -ENOMEM;
	for (struct recorded_file *file = overview->files; file && r >= 0; file = file->hh.next) {
		/*
		 * An unwinder also reads a program's data mappings. They count as another file if
		 * the kernel could read the build id for only some of the mappings.
		 */
		if (!is_sampled_program(file) &&
		    (file->is_executable || !key_set_has(&paths, key_of_text(file->path))))
			continue;

		struct recorded_program recorded = {file->path, find_identity(overview->data, file),
						    find_mapped_ns(overview->data, file, end_ns)};

		file->new_identity = recorded.identity;
		r = visit(context, file, &recorded);
	}
	return r;
}

bool sampled_program_is_vdso(const struct overview *overview, const struct recorded_file *file)
{
	if (strcmp(file->path, VDSO_NAME) != 0)
		return false;
	for (size_t i = 0; i < overview->area_count; i++)
		if (overview->areas[i].file == file && overview->areas[i].start <= UINT32_MAX)
			return false;
	return true;
}

int sampled_program_lose(const struct overview *overview, struct recorded_file *file)
{
	/* If the build id is guard enough, the names return when that build does. */
	if (perf_identity_has_build_id(&file->new_identity) &&
	    perf_data_stack_method(overview->data) != STACKS_COPIED)
		return 0;
	if (text_ends_with(file->path, PROC_DELETED_SUFFIX))
		return 0;
	file->new_path = text_format("%s" PROC_DELETED_SUFFIX, file->path);
	return file->new_path ? 0 : -ENOMEM;
}

static bool is_small(const struct program_file *program)
{
	return program->status.st_size <= MAX_SMALL_BYTES;
}

/* A large file that has not changed for days is taken for a runtime that the user installed. */
static bool is_likely_to_change(const struct program_file *program, const char *path)
{
	return !program_path_is_installed(path) &&
	       (is_small(program) || program->status.st_mtime > time(NULL) - RECENT_S);
}

/* The command's process is sampled for a moment before its exec. That is not worth a copy. */
static bool is_profkeep(const struct program_file *program)
{
	struct stat own;

	return stat("/proc/self/exe", &own) == 0 && own.st_dev == program->status.st_dev &&
	       own.st_ino == program->status.st_ino;
}

/* Without a build id, perf would not notice if a link's content were overwritten. */
static int copy_unless_there(const struct program_file *program, const char *path)
{
	_cleanup_(program_file_close) struct program_file copy = {0};
	bool has_build_id = program->identity.is_build_id;

	/* A stripped program has the build id of the whole one. */
	if (program_file_open(&copy, path) && copy.status.st_size >= program->status.st_size &&
	    (!has_build_id || perf_identity_is_same_build(&copy.identity, &program->identity)))
		return 0;
	return program_copy_to(program, path,
			       has_build_id && !is_small(program) ? COPY_LINK_OR_BYTES
								  : COPY_BYTES);
}

/* The path is that of the build id, unless an earlier build with other names has taken that. */
static char *choose_copy_path(const struct program_file *program, const char *root,
			      const char *name)
{
	_cleanup_(program_file_close) struct program_file copy = {0};
	_cleanup_free_ char *path = program_copy_path(program, root, name);

	if (path && program_file_open(&copy, path) && program_file_is_renamed(&copy, program))
		return program_copy_path(&(struct program_file){.status = program->status}, root,
					 name);
	return TAKE_PTR(path);
}

/* Points the recording at a copy in the store. 0 or a negative errno. */
static int keep_copy(const struct keeper *keeper, struct recorded_file *file,
		     const struct program_file *program, const struct program_file *debug)
{
	_cleanup_free_ char *path = choose_copy_path(program, keeper->store->root, file->path);
	_cleanup_free_ char *debug_path = path ? program_copy_debug_path(program, path) : NULL;
	int r = debug_path ? copy_unless_there(program, path) : -ENOMEM;

	if (r == 0 && debug->is_open)
		r = copy_unless_there(debug, debug_path);
	if (r == 0)
		file->new_path = TAKE_PTR(path);
	return r;
}

/* The cache gets a link to the store's copy, or else to a file that is not expected to change. */
static void add_to_cache(const struct keeper *keeper, const struct recorded_file *file,
			 const struct program_file *original)
{
	_cleanup_(program_file_close) struct program_file copy = {0}, debug = {0};
	const char *path = file->new_path ? file->new_path : file->path;
	const struct program_file *program = original;

	if (!keeper->cache || !original->identity.is_build_id)
		return;
	/* perf prefers its cache, and would give this build's names to the next with the same id.
	 */
	if (file->new_path && !program_file_has_debug_data(original))
		return;
	if (file->new_path && program_file_open(&copy, path))
		program = &copy;
	build_id_cache_add(keeper->cache, program, file->path, "elf",
			   is_small(program) ? COPY_LINK_OR_BYTES : COPY_LINK);
	if (program_file_open_debug(&debug, program, path))
		build_id_cache_add(keeper->cache, &debug, file->path, "debug",
				   is_small(&debug) ? COPY_LINK_OR_BYTES : COPY_LINK);
}

/* perf reads its own process's vdso, and with a build id it notices if that is another kernel's. */
static void keep_vdso(const struct keeper *keeper, struct recorded_file *file)
{
	_cleanup_(program_file_close) struct program_file vdso = {0};

	if (!program_file_open_vdso(&vdso) || !vdso.identity.is_build_id)
		return;
	file->new_identity = vdso.identity;
	if (keeper->cache)
		build_id_cache_add(keeper->cache, &vdso, VDSO_NAME, "vdso", COPY_BYTES);
}

/* Opens a program that is not at its path, or only in a container. */
static bool open_elsewhere(const struct keeper *keeper, struct program_file *program,
			   const struct recorded_program *recorded)
{
	const struct program_file sought = {.identity = recorded->identity};
	_cleanup_close_ int held_fd =
		held_programs_open(&keeper->store->programs, &recorded->identity);

	if (held_fd >= 0 && program_file_open_fd(program, held_fd)) {
		if (program_file_is_recorded(program, recorded))
			return true;
		program_file_close(program);
	}
	/* Only root can open the deleted copy that a JVM has loaded. */
	if (jvm_is_agent_copy(recorded->path)) {
		_cleanup_free_ char *agent = jvm_find_agent();

		return agent && program_file_open(program, agent);
	}
	if (!perf_identity_has_build_id(&recorded->identity))
		return false;

	_cleanup_free_ char *kept = program_copy_path(&sought, keeper->store->root, recorded->path);

	return (kept && program_file_open_recorded(program, kept, recorded)) ||
	       build_id_cache_open(program, keeper->cache, &recorded->identity, "elf");
}

static int keep_program(void *context, struct recorded_file *file,
			const struct recorded_program *recorded)
{
	struct keeper *keeper = context;
	_cleanup_(program_file_close) struct program_file program = {0}, debug = {0};

	if (sampled_program_is_vdso(keeper->overview, file))
		keep_vdso(keeper, file);
	if (file->path[0] != '/')
		return 0;

	bool is_in_place = program_file_open_recorded(&program, file->path, recorded);

	if (!is_in_place && !open_elsewhere(keeper, &program, recorded)) {
		if (file->is_sampled && keeper->lost_count++ < MAX_LOST_MESSAGES)
			log_message("%s was changed or removed during the recording, or is out of "
				    "reach; samples in it may have no names",
				    file->path);
		return sampled_program_lose(keeper->overview, file);
	}
	if (program.identity.is_build_id)
		file->new_identity = program.identity;
	if (is_in_place && program.identity.is_build_id && is_profkeep(&program))
		return 0;
	if (!is_in_place || !program.identity.is_build_id ||
	    is_likely_to_change(&program, file->path)) {
		program_file_open_debug(&debug, &program, file->path);
		program_copy_rename_debug(&program);

		int r = keep_copy(keeper, file, &program, &debug);

		if (r < 0) {
			log_message("cannot keep a copy of %s in %s: %s", file->path,
				    keeper->store->root, strerror(-r));
			if (!is_in_place || !program.identity.is_build_id)
				return sampled_program_lose(keeper->overview, file);
		}
	}
	add_to_cache(keeper, file, &program);
	return 0;
}

int sampled_programs_keep(struct overview *overview, const struct store *store, bool adds_to_cache)
{
	_cleanup_free_ char *cache = adds_to_cache ? build_id_cache_find() : NULL;
	struct keeper keeper = {overview, store, cache, 0};

	overview->kernel_identity = running_kernel_identity();
	if (cache && recorded_kernel_read(overview->data).is_sampled)
		running_kernel_add_to_cache(cache);

	int r = sampled_programs_visit(overview, clock_read_ns(CLOCK_REALTIME), keep_program,
				       &keeper);

	if (keeper.lost_count > MAX_LOST_MESSAGES)
		log_message("the same goes for %zu more files",
			    keeper.lost_count - MAX_LOST_MESSAGES);
	return r;
}
