#include "jit/pack_contents.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/files/perf_features.h"
#include "jit/naming/naming.h"
#include "jit/naming/sampled_programs.h"
#include "jit/programs/build_id_cache.h"
#include "jit/programs/recorded_kernel.h"

/* The names in a recording that has the form of a directory are perf's. */
#define RECORDING_DIRECTORY "perf.data"
#define RECORDS_PATH RECORDING_DIRECTORY "/data"
#define KERNEL_DIRECTORY RECORDING_DIRECTORY "/kcore_dir"

static const char readme_head[] =
	"profkeep pack, format 1\n"
	"\n"
	"This is a recording for perf, with the programs that were sampled. To read it, run\n"
	"`perf report` in this directory. If the files are another user's, add -f.\n"
	"\n";

struct packer {
	const char *input;
	uint64_t end_ns; /* of the recording, or later; counted from 1970 */
	char *cache;	 /* perf's; may be NULL */
	struct perf_data data;
	struct store store; /* only for its list of sources */
	struct overview overview;
	struct functions functions;
	struct recorded_kernel kernel;
	struct buffer readme;
	int missing_count;
	struct error *error;
};

static void packer_deinit(struct packer *packer)
{
	buffer_deinit(&packer->readme);
	functions_deinit(&packer->functions);
	overview_deinit(&packer->overview);
	store_deinit(&packer->store);
	perf_data_deinit(&packer->data);
	free(packer->cache);
}

static void add_to_readme(struct packer *packer, const char *what, const char *origin)
{
	_cleanup_free_ char *line = text_format("%s <- %s", what, origin);

	if (!line) {
		packer->readme.failed = true;
		return;
	}
	text_make_printable(line);
	buffer_bytes(&packer->readme, line, strlen(line));
	buffer_bytes(&packer->readme, "\n", 1);
}

static void report_missing(struct packer *packer, const char *path, const char *reason)
{
	log_message("not packed: %s %s", path, reason);
	add_to_readme(packer, "missing", path);
	packer->missing_count++;
}

/* The store's files never change, but get other inodes when they are moved. */
static bool open_stored(struct program_file *program, const char *path,
			const struct recorded_program *recorded)
{
	if (perf_identity_has_build_id(&recorded->identity))
		return program_file_open_recorded(program, path, recorded);
	return program_file_open(program, path);
}

/* Whether this is a path in a store, from just after the store's own name. */
static bool is_stored_name(const char *name)
{
	return text_starts_with(name, PROGRAMS_DIRECTORY "/") || program_path_is_generated(name);
}

/*
 * A store may have been moved with its recording, and may have been renamed with it or not. Returns
 * the path of the file that it has opened, to free(); or NULL.
 */
static char *open_in_store(const struct packer *packer, struct program_file *program,
			   const struct recorded_program *recorded)
{
	const char *path = recorded->path;
	char *found = NULL;

	for (const char *suffix = path; !found && (suffix = strstr(suffix, STORE_SUFFIX "/"));) {
		const char *name = suffix + strlen(STORE_SUFFIX "/");
		const char *root = memrchr(path, '/', suffix - path);
		int directory_length = path_base_name(packer->input) - packer->input;

		suffix = name;
		if (!root || !is_stored_name(name))
			continue;

		char *places[] = {
			text_format("%s" STORE_SUFFIX "/%s", packer->input, name),
			text_format("%.*s%s", directory_length, packer->input, root + 1),
			strdup(path),
		};

		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			if (!found && places[i] && open_stored(program, places[i], recorded))
				found = places[i];
			else
				free(places[i]);
		}
	}
	return found;
}

static bool open_vdso(const struct packer *packer, struct program_file *vdso,
		      const struct recorded_program *recorded)
{
	if (!perf_identity_has_build_id(&recorded->identity))
		return recorded_kernel_is_running(&packer->kernel, &packer->data) &&
		       program_file_open_vdso(vdso);
	if (program_file_open_vdso(vdso) && program_file_is_recorded(vdso, recorded))
		return true;
	program_file_close(vdso);
	return build_id_cache_open(vdso, packer->cache, &recorded->identity, "vdso");
}

static void open_program(const struct packer *packer, const struct recorded_program *recorded,
			 struct program_file *program, struct program_file *debug)
{
	_cleanup_free_ char *stored = open_in_store(packer, program, recorded);

	if (!stored && !program_file_open_recorded(program, recorded->path, recorded) &&
	    !build_id_cache_open(program, packer->cache, &recorded->identity, "elf"))
		return;
	if (!program_file_open_debug(debug, program, stored ? stored : recorded->path))
		build_id_cache_open(debug, packer->cache, &program->identity, "debug");
}

static const char *explain_absence(const struct recorded_program *recorded)
{
	if (recorded->path[0] != '/')
		return "is not that of this kernel's 64-bit processes";
	if (access(recorded->path, R_OK) == 0)
		return "has changed since the recording";
	if (errno == EACCES)
		return "cannot be read; pack as the user who recorded";
	if (strstr(recorded->path, STORE_SUFFIX "/"))
		return "is gone; put the recording's " STORE_SUFFIX " directory beside it";
	return "is gone";
}

/* One file can be in a recording under several paths, or both with a build id and without. */
static int copy_once(struct packer *packer, const struct program_file *program, const char *path,
		     const char *origin)
{
	if (access(path, F_OK) == 0)
		return 0;

	int r = program_copy_to(program, path, COPY_BYTES);

	if (r < 0)
		return error_system(packer->error, r, "cannot copy %s", origin);
	add_to_readme(packer, path, origin);
	return 0;
}

static int pack_program(void *context, struct recorded_file *file,
			const struct recorded_program *recorded)
{
	struct packer *packer = context;
	_cleanup_(program_file_close) struct program_file program = {0}, debug = {0};

	if (sampled_program_is_vdso(&packer->overview, file))
		open_vdso(packer, &program, recorded);
	else if (file->path[0] == '/')
		open_program(packer, recorded, &program, &debug);
	else if (strcmp(file->path, VDSO_NAME) != 0)
		return 0; /* such as [vsyscall], which has no symbols */
	if (!program.is_open) {
		if (file->is_sampled)
			report_missing(packer, file->path, explain_absence(recorded));
		return sampled_program_lose(&packer->overview, file);
	}
	if (program.identity.is_build_id)
		file->new_identity = program.identity;

	_cleanup_free_ char *path = program_copy_path(&program, ".", path_base_name(file->path));
	_cleanup_free_ char *debug_path = path ? program_copy_debug_path(&program, path) : NULL;
	int r = debug_path ? copy_once(packer, &program, path, file->path) : -ENOMEM;

	if (r == 0 && debug.is_open)
		r = copy_once(packer, &debug, debug_path, file->path);
	file->new_path = TAKE_PTR(path);
	return r;
}

/* A map that was created after the recording is that of a later process with the same pid. */
static int open_map(const struct packer *packer, const char *path, uint64_t *size)
{
	_cleanup_close_ int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
		return -errno;
	if (!S_ISREG(status.stx_mode))
		return -EINVAL;
	if (status.stx_mask & STATX_BTIME &&
	    status.stx_btime.tv_sec * NS_PER_S + status.stx_btime.tv_nsec > packer->end_ns)
		return -ESTALE;
	*size = status.stx_size;
	return file_reopen(fd, O_RDONLY);
}

/*
 * A recording of plain perf's, or of profkeep 0.1's, has the names of some code in perf maps. perf
 * looks for those only in /tmp, so their sampled functions go into images.
 */
static int gather_maps(struct packer *packer, const char *scratch)
{
	for (struct code_source *map = packer->store.sources; map; map = map->hh.next) {
		uint64_t size = 0;
		_cleanup_close_ int from =
			map->kind == SOURCE_MAP ? open_map(packer, map->origin, &size) : -1;

		if (from == -EACCES)
			report_missing(packer, map->origin, "cannot be read");
		if (from < 0)
			continue;
		map->alive_ns = UINT64_MAX;
		map->path = text_format("%s/%u.map", scratch, map->pid);
		if (!map->path)
			return error_no_memory(packer->error);

		_cleanup_close_ int to =
			open(map->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
		int r = to < 0 ? -errno : file_send(from, to, size);

		if (r < 0)
			return error_system(packer->error, r, "cannot copy %s", map->origin);
	}
	return 0;
}

/* Even an empty file keeps perf from taking the names of the reader's own kernel. */
static int pack_kernel_symbols(struct packer *packer)
{
	_cleanup_(buffer_deinit) struct buffer symbols = {0};

	if (!packer->kernel.is_sampled)
		return 0;
	if (!recorded_kernel_find_symbols(&packer->kernel, &packer->data, packer->cache, &symbols))
		report_missing(packer, KERNEL_NAME,
			       "is hidden from this user, or is not that of the running kernel");

	int r = symbols.failed ? -ENOMEM : file_make_directories(AT_FDCWD, KERNEL_DIRECTORY);

	if (r == 0)
		r = file_create(AT_FDCWD, KERNEL_DIRECTORY "/kallsyms", symbols.data, symbols.size);
	return r < 0 ? error_system(packer->error, r, "cannot write the kernel's symbols") : 0;
}

static int read_recording(struct packer *packer, const char *scratch)
{
	struct stat status;
	int r = perf_data_init(&packer->data, packer->input, packer->error);

	if (r < 0)
		return r;
	if (perf_header_has_feature(&packer->data.header, PERF_FEATURE_COMPRESSED))
		return error_set(packer->error, -ENOTSUP,
				 "%s is compressed; unpack it with `perf inject -i FILE -o NEW`",
				 packer->input);
	if (perf_data_feature(&packer->data, PERF_FEATURE_KERNEL_RELEASE).failed)
		return error_set(packer->error, -EBADMSG, "%s is cut short", packer->input);
	if (stat(packer->input, &status) < 0)
		return error_system(packer->error, -errno, "cannot open %s", packer->input);
	packer->end_ns = clock_to_ns(status.st_mtim);
	packer->kernel = recorded_kernel_read(&packer->data);
	packer->overview.data = &packer->data;
	r = overview_read_records(&packer->overview, &packer->store, packer->error);
	if (r < 0)
		return r;
	r = gather_maps(packer, scratch);
	if (r < 0)
		return r;
	return naming_find_functions(&packer->overview, &packer->store, &packer->functions,
				     packer->error);
}

static int write_recording(struct packer *packer)
{
	/* On the reader's machine, any process may have one of the recording's pids. */
	struct rewrite_options options = {.output = RECORDS_PATH, .has_other_mounts = true};
	int r = file_make_directories(AT_FDCWD, RECORDING_DIRECTORY);

	if (r == 0)
		r = file_make_directories(AT_FDCWD, PROGRAMS_DIRECTORY);
	if (r == 0)
		r = packer->readme.failed ? -ENOMEM
					  : file_create(AT_FDCWD, "README", packer->readme.data,
							packer->readme.size);
	if (r < 0)
		return error_system(packer->error, r, "cannot write the pack");
	return naming_write(&packer->overview, &packer->functions, "./" PROGRAMS_DIRECTORY,
			    &options, packer->error);
}

int pack_contents_write(const char *input, const char *scratch, struct error *error)
{
	_cleanup_(packer_deinit) struct packer packer = {
		.input = input, .cache = build_id_cache_find(), .error = error};
	int r = read_recording(&packer, scratch);

	if (r < 0)
		return r;
	buffer_bytes(&packer.readme, readme_head, strlen(readme_head));
	r = sampled_programs_visit(&packer.overview, packer.end_ns, pack_program, &packer);
	if (r < 0)
		return r == -ENOMEM ? error_no_memory(error) : r;
	r = pack_kernel_symbols(&packer);
	if (r == 0)
		r = write_recording(&packer);
	return r < 0 ? r : packer.missing_count;
}
