#include "jit/flame/code_files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "jit/naming/recorded_file.h"
#include "jit/programs/program_file.h"

/* A file of generated code. Others are not listed. */
struct code_file {
	/* The rest is for images only. */
	bool is_image;
	struct perf_file_identity identity;
	uint64_t base; /* the address of the file's first byte */
	uint64_t end;  /* the offset at which the last mapped function ends */
	bool was_opened;
	struct elf_file *elf;
	struct debug_info *debug_info; /* NULL if there is none */
	UT_hash_handle hh;
	char path[];
};

static void code_file_destroy(struct code_file *file)
{
	debug_info_destroy(file->debug_info);
	if (file->elf)
		elf_file_destroy(file->elf);
	free(file);
}

void code_files_deinit(struct code_files *files)
{
	HASH_DESTROY(files->generated, code_file_destroy);
	buffer_deinit(&files->multiline_paths);
}

static struct code_file *find_file(const struct code_files *files, const char *path)
{
	struct code_file *file;

	HASH_FIND_STR(files->generated, path, file);
	return file;
}

static int note_mapping(struct code_files *files, const struct perf_mapping_record *mapping)
{
	struct code_file *file = find_file(files, mapping->path);
	const struct perf_mapping *fields = &mapping->fields;

	if (!file) {
		size_t length = strlen(mapping->path);

		file = calloc(1, sizeof(*file) + length + 1);
		if (!file)
			return -ENOMEM;
		memcpy(file->path, mapping->path, length);
		HASH_ADD_KEYPTR(hh, files->generated, file->path, length, file);
		if (HASH_ADD_FAILED(file)) {
			free(file);
			return -ENOMEM;
		}
	}
	if (program_path_is_generated(file->path) && fields->protection & PROT_EXEC) {
		file->is_image = true;
		file->identity = perf_mapping_identity(mapping);
		file->base = fields->address - fields->file_offset;
		file->end = MAX(file->end, fields->file_offset + fields->size);
	}
	return 0;
}

int code_files_read(struct code_files *files, const char *recording, struct error *error)
{
	_cleanup_(perf_data_deinit) struct perf_data data = {0};
	_cleanup_(recorded_files_clear) struct recorded_file *all = NULL;
	struct perf_mapping_record mapping;
	struct perf_record record;
	int r = perf_data_init(&data, recording, error);

	if (r < 0)
		return r;
	for (struct cursor records = data.records; perf_data_next(&data, &records, &record);) {
		if (!perf_record_read_mapping(&record, &mapping))
			continue;

		const struct recorded_file *file = recorded_files_add(&all, &mapping);

		if (!file)
			return error_no_memory(error);
		if ((program_path_is_generated(file->path) ||
		     !recorded_file_may_be_program(file)) &&
		    note_mapping(files, &mapping) < 0)
			return error_no_memory(error);
	}
	for (const struct recorded_file *file = all; file; file = file->hh.next)
		if (strchr(file->path, '\n'))
			buffer_string(&files->multiline_paths, file->path);
	return files->multiline_paths.failed ? error_no_memory(error) : 0;
}

bool code_files_is_generated(const struct code_files *files, const char *path)
{
	/* perf calls executable memory by the name of the process's perf map. */
	return find_file(files, path) || program_path_is_generated(path) ||
	       fnmatch("/tmp/perf-*.map", path, 0) == 0;
}

static bool is_recorded_image(const struct code_file *file)
{
	_cleanup_(buffer_deinit) struct buffer build_id = {0};
	struct error ignored;

	if (elf_file_build_id(file->elf, &build_id, &ignored) < 0 || !build_id.size)
		return false;

	struct perf_file_identity found = perf_identity_of_build_id(build_id.data, build_id.size);

	return file->identity.is_build_id &&
	       memcmp(found.bytes, file->identity.bytes, sizeof(found.bytes)) == 0;
}

/* An image that is gone, or has changed, is left without debug information. 0 or -ENOMEM. */
static int open_image(struct code_file *file)
{
	struct error ignored;
	struct stat status;

	file->was_opened = true;
	if (stat(file->path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;

	/* There may be thousands of images. libdw reads all that it needs at once. */
	_cleanup_close_ int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || elf_file_create(fd, file->path, &file->elf, &ignored) < 0)
		return 0;

	int r = is_recorded_image(file) ? debug_info_create(file->elf, &file->debug_info) : 0;

	file->elf->fd = -1;
	return r;
}

int code_files_find_inlined(struct code_files *files, const char *path, uint64_t address,
			    const char *names[DEBUG_MAX_POSITIONS])
{
	struct code_file *file = find_file(files, path);
	struct source_position positions[DEBUG_MAX_POSITIONS];
	int count = 0;

	if (!file || !file->is_image)
		return 0;

	/* perf 6.1 prints an offset in the file. Later versions print the address in the process.
	 */
	bool fits_file = address < file->end, fits_process = address - file->base < file->end;

	if (fits_file == fits_process)
		return 0;
	if (!file->was_opened && open_image(file) < 0)
		return -ENOMEM;

	size_t found = debug_info_find(file->debug_info, fits_file ? address : address - file->base,
				       positions);

	/* The last position is in the function itself. */
	for (size_t i = 0; i + 1 < found; i++)
		if (positions[i].function)
			names[count++] = positions[i].function;
	return count;
}
