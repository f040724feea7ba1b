#include "jit/programs/program_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/elf_file.h"

#define DEBUG_ROOT "/usr/lib/debug"

DEFINE_CLEANUP(Elf *, elf_end)

static bool read_headers(struct program_file *program, int fd)
{
	elf_version(EV_CURRENT);

	_cleanup_(elf_end_p) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const void *build_id;

	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return false;

	ssize_t size = dwelf_elf_gnu_build_id(elf, &build_id);
	const char *debug_name = dwelf_elf_gnu_debuglink(elf, &program->debug_checksum);

	if (size > 0)
		program->identity = perf_identity_of_build_id(build_id, size);
	/* The name becomes part of the path of a copy, and must not lead out of its directory. */
	if (debug_name && !strchr(debug_name, '/'))
		program->debug_name = strdup(debug_name);
	return true;
}

bool program_file_open_fd(struct program_file *program, int fd)
{
	*program = (struct program_file){0};
	if (fstat(fd, &program->status) < 0 || !S_ISREG(program->status.st_mode))
		return false;

	_cleanup_close_ int own_fd = file_reopen(fd, O_RDONLY);

	if (own_fd < 0 || !read_headers(program, own_fd))
		return false;
	program->fd = TAKE_FD(own_fd);
	program->is_open = true;
	return true;
}

bool program_file_open(struct program_file *program, const char *path)
{
	/* The path may lead to a device by now, and to open a device can set it going. */
	_cleanup_close_ int fd = open(path, O_PATH | O_CLOEXEC);

	return fd >= 0 && program_file_open_fd(program, fd);
}

bool program_file_open_vdso(struct program_file *program)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	_cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!header || fd < 0)
		return false;

	/* The section headers come last. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	return file_write(fd, header, size) == 0 && program_file_open_fd(program, fd);
}

void program_file_close(struct program_file *program)
{
	if (program->is_open)
		close(program->fd);
	free(program->debug_name);
	*program = (struct program_file){0};
}

static bool is_after(struct timespec time, uint64_t time_ns)
{
	return clock_to_ns(time) > time_ns;
}

/*
 * `cp -p` gives new content an old mtime, but nothing can set the ctime. A new hard link, such as
 * perf makes for its cache, changes the ctime too.
 */
static bool has_changed_since(const struct stat *status, uint64_t time_ns)
{
	return is_after(status->st_ctim, time_ns) &&
	       (status->st_nlink == 1 || is_after(status->st_mtim, time_ns));
}

/* The device is no help: on btrfs and overlayfs, stat() gives another than perf records. */
static bool is_same_inode(const struct program_file *program,
			  const struct perf_file_identity *identity)
{
	struct perf_mapping_record mapping = {0};
	long generation = 0;

	perf_mapping_set_identity(&mapping, identity);
	if (mapping.fields.inode != program->status.st_ino)
		return false;
	/*
	 * ext4 gives a new file the number of the last one that was deleted, with a new generation.
	 * Where perf does not know the generation, it writes 0 or 1.
	 */
	if (mapping.fields.generation <= 1 ||
	    ioctl(program->fd, FS_IOC_GETVERSION, &generation) < 0)
		return true;
	return (uint32_t)generation == (uint32_t)mapping.fields.generation;
}

bool program_file_is_recorded(const struct program_file *program,
			      const struct recorded_program *recorded)
{
	if (perf_identity_has_build_id(&recorded->identity))
		return perf_identity_is_same_build(&program->identity, &recorded->identity);
	return is_same_inode(program, &recorded->identity) &&
	       !has_changed_since(&program->status, recorded->mapped_ns);
}

bool program_file_open_recorded(struct program_file *program, const char *path,
				const struct recorded_program *recorded)
{
	if (program_file_open(program, path) && !program_file_is_recorded(program, recorded))
		program_file_close(program);
	return program->is_open;
}

static bool has_checksum(const struct program_file *file, uint32_t wanted)
{
	uint8_t step[64 << 10];
	uint64_t size = file->status.st_size;
	uLong checksum = 0;

	for (uint64_t done = 0; done < size; done += sizeof(step)) {
		size_t part = MIN(size - done, sizeof(step));

		if (file_read_at(file->fd, step, part, done) < 0)
			return false;
		checksum = crc32(checksum, step, part);
	}
	return checksum == wanted;
}

static bool is_debug_file_of(const struct program_file *debug, const struct program_file *program)
{
	if (debug->status.st_ino == program->status.st_ino &&
	    debug->status.st_dev == program->status.st_dev)
		return false;
	if (program->identity.is_build_id)
		return perf_identity_is_same_build(&debug->identity, &program->identity);
	return program->debug_name && has_checksum(debug, program->debug_checksum);
}

bool program_file_open_debug(struct program_file *debug, const struct program_file *program,
			     const char *path)
{
	const char *base_name = path_base_name(path);
	const char *name = program->debug_name ? program->debug_name : base_name;
	int length = base_name - path; /* of the directory, with its slash */
	char hex[PERF_BUILD_ID_TEXT_BYTES] = "";

	perf_identity_to_hex(&program->identity, hex);

	char *places[] = {
		text_format("%.*s%s", length, path, name),
		text_format("%.*s.debug/%s", length, path, name),
		text_format(DEBUG_ROOT "%.*s%s", length, path, name),
		text_format(DEBUG_ROOT "%s.debug", path),
		text_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2),
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		/* Beside a program, a file of its own name is the program or its next build. */
		if (!debug->is_open && places[i] && strcmp(places[i], path) != 0 &&
		    program_file_open(debug, places[i]) && !is_debug_file_of(debug, program))
			program_file_close(debug);
		free(places[i]);
	}
	return debug->is_open;
}

static bool read_names(const struct program_file *program, struct buffer *names)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	struct error ignored;

	if (elf_file_create(program->fd, "", &elf, &ignored) < 0)
		return false;

	const struct elf_section *section = elf_file_section(elf, ".strtab");

	return section && section->size &&
	       elf_file_read_section(elf, section, names, &ignored) == 0;
}

bool program_file_is_renamed(const struct program_file *a, const struct program_file *b)
{
	_cleanup_(buffer_deinit) struct buffer names_a = {0}, names_b = {0};

	return read_names(a, &names_a) && read_names(b, &names_b) && names_a.size == names_b.size &&
	       memcmp(names_a.data, names_b.data, names_a.size) != 0;
}

bool program_file_has_debug_data(const struct program_file *program)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	struct error ignored;

	return program->debug_name || (elf_file_create(program->fd, "", &elf, &ignored) == 0 &&
				       elf_file_section(elf, ".debug_info"));
}

bool program_path_is_installed(const char *path)
{
	static const char *const folders[] = {"/usr",  "/lib",	"/lib32",     "/lib64",	   "/bin",
					      "/sbin", "/snap", "/nix/store", "/gnu/store"};

	if (path_is_within(path, "/usr/local") || path_is_within(path, "/usr/src"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (path_is_within(path, folders[i]))
			return true;
	return false;
}

bool program_path_is_generated(const char *path)
{
	return text_starts_with(path_base_name(path), "jitted-") && text_ends_with(path, ".so");
}
