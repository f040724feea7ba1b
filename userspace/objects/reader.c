/* Files are mapped, not read: most of each is code and debug information that nobody needs. */
#include "objects/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>

#include "base/file.h"
#include "base/mapped_file.h"
#include "base/path.h"
#include "base/text.h"
#include "objects/archive.h"
#include "toolchain/registry.h"
#include "toolchain/source_path.h"

#define BITCODE_MAGIC "BC\xc0\xde"

DEFINE_CLEANUP(Elf *, elf_end)

/* The results of the parts of a file, taken together. */
struct outcome {
	bool is_instrumented;
	int failure; /* the first */
	struct error cause;
};

/* Takes the result of one part. Returns whether to go on. */
static bool outcome_add(struct outcome *outcome, int r, const struct error *error)
{
	outcome->is_instrumented |= r > 0;
	if (r == -ENOMEM || (r < 0 && !outcome->failure)) {
		outcome->failure = r;
		outcome->cause = *error;
	}
	return r != -ENOMEM;
}

static int outcome_finish(const struct outcome *outcome, struct error *error)
{
	if (!outcome->failure)
		return outcome->is_instrumented;
	*error = outcome->cause;
	return outcome->failure;
}

/* Fills in the kind and the sections, which the caller frees. 0, -EBADMSG or -ENOMEM. */
static int list_sections(struct object_file *file, Elf *elf)
{
	size_t count, names, total = 0;
	GElf_Ehdr header;
	GElf_Shdr entry;

	/* libelf reports a table that lies past the end of the file as an empty one. */
	if (!elf || !gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &count) < 0 ||
	    (header.e_shoff && !count) || (count && elf_getshdrstrndx(elf, &names) < 0))
		return -EBADMSG;
	file->kind = header.e_type == ET_REL ? OBJECT_RELOCATABLE : OBJECT_LINKED;
	file->sections = calloc(count + 1, sizeof(*file->sections));
	if (!file->sections)
		return -ENOMEM;
	for (size_t i = 1; i < count; i++) {
		if (!gelf_getshdr(elf_getscn(elf, i), &entry))
			return -EBADMSG;
		if (entry.sh_type == SHT_NOBITS || !entry.sh_size)
			continue;

		const char *name = elf_strptr(elf, names, entry.sh_name);

		/* Sections that overlap could otherwise add up to any size. */
		if (!name || entry.sh_size > file->size - total ||
		    entry.sh_offset > file->size - entry.sh_size)
			return -EBADMSG;
		total += entry.sh_size;
		file->sections[file->section_count++] =
			(struct object_section){name, entry.sh_type, entry.sh_flags,
						file->data + entry.sh_offset, entry.sh_size};
	}
	return 0;
}

static bool starts_with(const struct object_file *file, const char *magic)
{
	return file->size >= strlen(magic) && !memcmp(file->data, magic, strlen(magic));
}

static int ask_toolchains(const struct object_file *file, struct tables_sink *sink,
			  struct error *error)
{
	struct outcome outcome = {0};

	for (size_t i = 0; toolchains[i]; i++) {
		const struct toolchain_objects *objects = toolchains[i]->reporting->objects;

		/* Toolchains that share their reporting are neighbours. */
		if (i && objects == toolchains[i - 1]->reporting->objects)
			continue;
		if (!outcome_add(&outcome, objects->read(file, sink, error), error))
			break;
	}
	return outcome_finish(&outcome, error);
}

/* `file` has its path, member, data and size. */
static int read_object(struct object_file file, struct tables_sink *sink, struct error *error)
{
	file.kind = starts_with(&file, BITCODE_MAGIC) ? OBJECT_BITCODE : OBJECT_OTHER;
	if (!starts_with(&file, ELFMAG))
		return ask_toolchains(&file, sink, error);

	/* A member of an archive lies at any even offset, and libelf wants its headers aligned. */
	_cleanup_(buffer_deinit) struct buffer aligned = {0};

	if ((uintptr_t)file.data % sizeof(uint64_t)) {
		buffer_bytes(&aligned, file.data, file.size);
		if (aligned.failed)
			return error_no_memory(error);
		file.data = aligned.data;
	}
	elf_version(EV_CURRENT);

	_cleanup_(elf_end_p) Elf *elf = elf_memory((char *)file.data, file.size);
	int r = list_sections(&file, elf);

	if (r == -EBADMSG)
		error_write(error, 0, "%s%s%s is a damaged ELF file",
			    file.member ? file.member : "", file.member ? " in " : "", file.path);
	else
		r = r < 0 ? error_no_memory(error) : ask_toolchains(&file, sink, error);
	free(file.sections);
	return r;
}

/* ar flattens a thin archive that is added to another, so a member is never an archive itself. */
static int read_thin_member(const char *archive, const char *name, struct tables_sink *sink,
			    struct error *error)
{
	_cleanup_(mapped_file_deinit) struct mapped_file mapping = {0};
	int folder_length = *name == '/' ? 0 : path_base_name(archive) - archive;
	_cleanup_free_ char *joined = text_format("%.*s%s", folder_length, archive, name);
	_cleanup_free_ char *path = joined ? source_path_canonical(joined) : NULL;

	if (!path)
		return error_no_memory(error);

	int r = mapped_file_init(&mapping, path, error);

	if (r < 0)
		return error_set(error, r, "%s is a thin archive: %s", archive, error->text);
	return read_object(
		(struct object_file){.path = path, .data = mapping.data, .size = mapping.size},
		sink, error);
}

int object_reader_read_bytes(const char *path, void *data, size_t size, struct tables_sink *sink,
			     struct error *error)
{
	struct outcome outcome = {0};
	struct archive_member member;
	struct archive archive;
	int r;

	if (!archive_init(&archive, path, data, size))
		return read_object((struct object_file){.path = path, .data = data, .size = size},
				   sink, error);
	while ((r = archive_next(&archive, &member, error)) > 0) {
		struct object_file file = {.path = path,
					   .member = member.name,
					   .data = member.data,
					   .size = member.size};

		if (archive.is_thin)
			r = read_thin_member(path, member.name, sink, error);
		else
			r = read_object(file, sink, error);
		if (!outcome_add(&outcome, r, error))
			break;
	}
	outcome_add(&outcome, r, error);
	return outcome_finish(&outcome, error);
}

int object_reader_read(const char *path, struct tables_sink *sink, struct error *error)
{
	_cleanup_(mapped_file_deinit) struct mapped_file mapping = {0};
	int r = mapped_file_init(&mapping, path, error);

	if (r < 0)
		return r;
	return object_reader_read_bytes(path, mapping.data, mapping.size, sink, error);
}

bool object_reader_is_linked(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	Elf32_Ehdr header; /* the type lies at the same place for 64 bits */

	return fd >= 0 && file_read_at(fd, &header, sizeof(header), 0) == 0 &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}
