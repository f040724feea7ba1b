#include "jit/naming/recorded_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "jit/programs/program_file.h"

_Static_assert(offsetof(struct recorded_file, path) ==
		       offsetof(struct recorded_file, identity) + sizeof(struct perf_file_identity),
	       "the key has no padding");

static bool is_memory(const struct perf_mapping_record *mapping)
{
	static const char *const prefixes[] = {"//anon", "/anon_hugepage", "[anon", "[heap]",
					       "[stack", "/SYSV",	   "/dev/", "/memfd:"};

	if (mapping->misc & PERF_DATA_MISC_BUILD_ID && perf_mapping_identity(mapping).bytes[0])
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(mapping->path, prefixes[i]))
			return !text_starts_with(mapping->path, "/dev/shm/");
	return false;
}

static enum file_content read_content(const struct recorded_file *file,
				      const struct perf_mapping *mapping)
{
	/*
	 * For a file that is gone. No loader shares its mapping of a program, but a JIT must.
	 * `perf inject` calls the mappings of its ELF files shared.
	 */
	bool is_shared = mapping->flags & MAP_SHARED && !program_path_is_generated(file->path);
	enum file_content guess = is_shared ? CONTENT_OTHER : CONTENT_UNKNOWN;
	struct stat status;
	char magic[SELFMAG];

	if (file->is_memory)
		return CONTENT_OTHER;
	if (file->path[0] != '/' || (file->identity.is_build_id && file->identity.bytes[0]))
		return CONTENT_PROGRAM;
	if (stat(file->path, &status) < 0 || !S_ISREG(status.st_mode))
		return guess;

	_cleanup_close_ int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || file_read_at(fd, magic, sizeof(magic), 0) < 0)
		return guess;
	return memcmp(magic, ELFMAG, SELFMAG) == 0 ? CONTENT_PROGRAM : CONTENT_OTHER;
}

struct recorded_file *recorded_files_add(struct recorded_file **files,
					 const struct perf_mapping_record *mapping)
{
	size_t path_size = strlen(mapping->path) + 1;
	size_t key_size = sizeof(struct perf_file_identity) + path_size;
	_cleanup_free_ struct recorded_file *fresh = calloc(1, sizeof(*fresh) + path_size);
	struct recorded_file *file;

	if (!fresh)
		return NULL;
	fresh->identity = perf_mapping_identity(mapping);
	fresh->new_identity = fresh->identity;
	memcpy(fresh->path, mapping->path, path_size);
	HASH_FIND(hh, *files, &fresh->identity, key_size, file);
	if (!file) {
		fresh->is_memory = is_memory(mapping);
		fresh->first_mapped_ns = UINT64_MAX;
		HASH_ADD_KEYPTR(hh, *files, &fresh->identity, key_size, fresh);
		if (HASH_ADD_FAILED(fresh))
			return NULL;
		file = TAKE_PTR(fresh);
	}
	if (mapping->fields.protection & PROT_EXEC && !file->is_executable) {
		file->is_executable = true;
		file->content = read_content(file, &mapping->fields);
	}
	return file;
}

static void destroy_file(struct recorded_file *file)
{
	free(file->new_path);
	free(file);
}

void recorded_files_clear(struct recorded_file **files)
{
	HASH_DESTROY(*files, destroy_file);
}
