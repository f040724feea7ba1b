#include "jit/store/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "source/process/event_file.h"
#include "toolchain/elf_file.h"

/* A recording tells files apart either by these numbers or by their build ids. */
struct held_program {
	struct inode_key {
		uint64_t device;
		uint64_t inode;
	} key;
	uint64_t generation; /* 0 when not known */
	struct perf_file_identity build_id;
	struct held_file file;
	UT_hash_handle hh;
};

void held_programs_deinit(struct held_programs *programs)
{
	for (struct held_program *program = programs->table; program; program = program->hh.next)
		held_files_remove(programs->files, &program->file);
	HASH_DESTROY(programs->table, free);
}

static struct held_program *find_inode(const struct held_programs *programs, struct inode_key key)
{
	struct held_program *program;

	HASH_FIND(hh, programs->table, &key, sizeof(key), program);
	return program;
}

/* The result has `is_build_id` only if the file has one. */
static struct perf_file_identity read_build_id(int fd, const char *path)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	_cleanup_(buffer_deinit) struct buffer id = {0};
	struct error error;

	if (elf_file_create(fd, path, &elf, &error) < 0 ||
	    elf_file_build_id(elf, &id, &error) < 0 || !id.size)
		return (struct perf_file_identity){0};
	return perf_identity_of_build_id(id.data, id.size);
}

static const struct held_program *find_program(const struct held_programs *programs,
					       const struct perf_file_identity *identity)
{
	const struct held_program *program = programs->table;
	struct perf_mapping_record mapping = {0};
	const struct perf_mapping *fields = &mapping.fields;

	if (identity->is_build_id) {
		while (program && (!program->build_id.is_build_id ||
				   memcmp(&program->build_id, identity, sizeof(*identity)) != 0))
			program = program->hh.next;
		return program;
	}
	perf_mapping_set_identity(&mapping, identity);
	program = find_inode(
		programs, (struct inode_key){makedev(fields->major, fields->minor), fields->inode});
	/* A file that was not held may have had the number before. */
	if (program && program->generation && fields->generation &&
	    program->generation != fields->generation)
		return NULL;
	return program;
}

void held_programs_add(struct held_programs *programs, const struct tree_event *event)
{
	struct inode_key key = {event->map.device, event->map.inode};
	struct identity identity;

	if (find_inode(programs, key))
		return;

	_cleanup_close_ int fd = event_file_open(event, &identity);
	_cleanup_free_ struct held_program *program = fd < 0 ? NULL : malloc(sizeof(*program));

	if (!program)
		return;
	*program = (struct held_program){.key = key,
					 .generation = event->generation,
					 .build_id = read_build_id(fd, event->map.path)};
	/* Holding a memfd keeps its memory, and runc copies itself into one at every start. */
	if (text_starts_with(event->map.path, "/memfd:") &&
	    (!program->build_id.is_build_id || find_program(programs, &program->build_id)))
		return;
	HASH_ADD(hh, programs->table, key, sizeof(key), program);
	if (!HASH_ADD_FAILED(program))
		held_files_add(programs->files, &TAKE_PTR(program)->file, TAKE_FD(fd));
}

int held_programs_open(const struct held_programs *programs,
		       const struct perf_file_identity *identity)
{
	const struct held_program *program = find_program(programs, identity);
	int held_fd = program ? held_file_borrow(&program->file) : -ENOENT;

	if (held_fd < 0)
		return held_fd;

	int fd = file_reopen(held_fd, O_RDONLY);

	held_file_return(&program->file, held_fd);
	return fd;
}
