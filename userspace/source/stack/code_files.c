#include "source/stack/code_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/file.h"
#include "collect/keeping.h"
#include "source/stack/rule_search.h"

#define MAX_RULE_BYTES (16 << 20)
#define MAX_CODE_SEGMENTS 8

struct entry {
	const struct binary *binary;
	int fd;			/* -1 unless the entry is in the list of open ones */
	struct code_file *code; /* NULL until it is needed, and while `fd` is -1 */
	bool is_copy;		/* `fd` is a copy in memory */
	bool is_brief;		/* `fd` must be closed by code_files_rest() */
	bool is_lost;		/* it is damaged, or its path leads to it no more */
	uint16_t machine;	/* 0 until the file has been read once */
	Elf64_Phdr *segments;
	size_t segment_count;
	struct entry *prev, *next;
	UT_hash_handle hh;
};

struct rule_key {
	const struct entry *entry;
	uint64_t pc;
	uint64_t is_in_call;
};

struct known_rule {
	struct rule_key key;
	struct rule rule;
	UT_hash_handle hh;
	struct operation operations[];
};

struct code_files {
	struct entry *entries; /* by binary */
	struct entry *open;    /* the most recently used first */
	struct known_rule *rules;
	size_t rule_bytes;
	bool has_brief; /* some entry may have `is_brief` */
};

struct code_files *code_files_create(void)
{
	return calloc(1, sizeof(struct code_files));
}

static void close_entry(struct code_files *files, struct entry *entry)
{
	if (entry->fd < 0)
		return;
	if (entry->code)
		code_file_destroy(TAKE_PTR(entry->code));
	close(TAKE_FD(entry->fd));
	DL_DELETE(files->open, entry);
	entry->is_copy = entry->is_brief = false;
}

static void entry_destroy(struct entry *entry)
{
	free(entry->segments);
	free(entry);
}

void code_files_destroy(struct code_files *files)
{
	while (files->open)
		close_entry(files, files->open);
	HASH_DESTROY(files->rules, free);
	HASH_DESTROY(files->entries, entry_destroy);
	free(files);
}

void code_files_forget_doomed(struct code_files *files)
{
	struct entry *entry, *next;

	HASH_DESTROY(files->rules, free);
	files->rule_bytes = 0;
	HASH_ITER(hh, files->entries, entry, next) {
		if (!entry->binary || !entry->binary->is_doomed)
			continue;
		close_entry(files, entry);
		HASH_DEL(files->entries, entry); /* NOLINT: the table has the entry */
		entry_destroy(entry);
	}
}

/* Finds or adds it. NULL when out of memory. */
static struct entry *entry_of(struct code_files *files, const struct binary *binary)
{
	struct entry *entry;

	HASH_FIND_PTR(files->entries, &binary, entry);
	if (entry)
		return entry;
	entry = calloc(1, sizeof(*entry));
	if (!entry)
		return NULL;
	entry->binary = binary;
	entry->fd = -1;
	HASH_ADD_PTR(files->entries, binary, entry);
	if (!HASH_ADD_FAILED(entry))
		return entry;
	free(entry);
	return NULL;
}

/* Puts an entry at the front of the open ones, and closes those that are then past the limits. */
static void add_open(struct code_files *files, struct entry *entry)
{
	struct entry *other, *next;
	uint64_t count = 0, bytes = 0;

	DL_PREPEND(files->open, entry);
	DL_FOREACH_SAFE(entry->next, other, next) {
		bytes += other->code ? other->code->loaded_bytes : 0;
		bytes += other->is_copy ? other->binary->file.size : 0;
		if (++count >= CODE_FILES_MAX_OPEN || bytes > CODE_FILE_MAX_BYTES)
			close_entry(files, other);
	}
}

/* The kernel gives every 64-bit process the same vDSO, so a copy of our own will do. */
static int open_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return -ENOENT;

	_cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;

	int r = file_write(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr));

	return r < 0 ? r : TAKE_FD(fd);
}

static bool is_same_file(const struct binary *binary, int fd)
{
	struct identity identity;

	return identity_read(fd, &identity) &&
	       memcmp(&identity.key.file, &binary->file, sizeof(binary->file)) == 0;
}

static bool has_same_path(const struct binary *binary)
{
	_cleanup_close_ int path_fd = open(binary->path, O_PATH | O_CLOEXEC);

	return is_same_file(binary, path_fd);
}

void code_files_hold(struct code_files *files, const struct binary *binary, int fd)
{
	struct entry *entry = entry_of(files, binary);

	if (!entry || entry->fd >= 0)
		return;

	bool may_stay_open = keeping_may_stay_open(fd, AT_FDCWD);

	entry->is_lost = false;
	/* Most files are never met on a stack, so a copy is made only for a good reason. */
	if (!may_stay_open && !binary_is_instrumented(binary) && has_same_path(binary))
		return;

	/* An O_PATH descriptor cannot be read. */
	_cleanup_close_ int own_fd = fcntl(fd, F_GETFL) & O_PATH ? file_reopen(fd, O_RDONLY)
								 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	_cleanup_close_ int copy = may_stay_open ? -1 : keeping_copy(own_fd, binary->file.size);

	if (!is_same_file(binary, own_fd) || (!may_stay_open && copy < 0))
		return;
	entry->is_copy = !may_stay_open;
	entry->fd = may_stay_open ? TAKE_FD(own_fd) : TAKE_FD(copy);
	add_open(files, entry);
}

void code_files_rest(struct code_files *files)
{
	struct entry *entry, *next;

	if (!TAKE(files->has_brief, false))
		return;
	DL_FOREACH_SAFE(files->open, entry, next)
		if (entry->is_brief)
			close_entry(files, entry);
}

static int open_by_path(const struct binary *binary)
{
	/* Something else may have taken the name, and opening a FIFO or a device could do harm. */
	_cleanup_close_ int path_fd = open(binary->path, O_PATH | O_CLOEXEC);

	if (path_fd < 0)
		return -errno;
	return is_same_file(binary, path_fd) ? file_reopen(path_fd, O_RDONLY) : -ESTALE;
}

static int note_segments(struct entry *entry)
{
	const struct elf_file *file = entry->code->file;

	entry->segments =
		calloc(MIN(file->segment_count, MAX_CODE_SEGMENTS) + 1, sizeof(Elf64_Phdr));
	if (!entry->segments)
		return -ENOMEM;
	for (size_t i = 0; i < file->segment_count && entry->segment_count < MAX_CODE_SEGMENTS; i++)
		if (file->segments[i].p_type == PT_LOAD && file->segments[i].p_flags & PF_X)
			entry->segments[entry->segment_count++] = file->segments[i];
	entry->machine = file->machine;
	return 0;
}

static int open_code(struct code_files *files, struct entry *entry)
{
	if (entry->fd >= 0) {
		DL_DELETE(files->open, entry);
	} else {
		int fd = entry->binary ? open_by_path(entry->binary) : open_vdso();

		if (fd < 0)
			return fd;
		entry->fd = fd;
		entry->is_brief = entry->binary && !keeping_may_stay_open(fd, AT_FDCWD);
		files->has_brief |= entry->is_brief;
	}
	add_open(files, entry);
	/* A file can be overwritten while it is held. */
	if (entry->binary && !entry->is_copy && !is_same_file(entry->binary, entry->fd))
		return -ESTALE;

	int r = entry->code ? 0 : code_file_create(entry->fd, &entry->code);

	if (r < 0)
		return r;
	return entry->segments ? 0 : note_segments(entry);
}

/* Makes `entry->code` ready for use. 0, -ENOMEM or -ENOENT. */
static int load(struct code_files *files, struct entry *entry)
{
	if (entry->is_lost)
		return -ENOENT;

	int r = open_code(files, entry);

	if (r == 0)
		return 0;
	close_entry(files, entry);
	entry->is_lost = r != -ENOMEM && r != -EMFILE && r != -ENFILE;
	return r == -ENOMEM ? r : -ENOENT;
}

size_t code_files_segments(struct code_files *files, const struct binary *binary,
			   const Elf64_Phdr **out)
{
	struct entry *entry = entry_of(files, binary);

	if (!entry || (!entry->segments && load(files, entry) < 0))
		return 0;
	*out = entry->segments;
	return entry->segment_count;
}

static bool has_code(const struct entry *entry, uint64_t address)
{
	for (size_t i = 0; i < entry->segment_count; i++)
		if (address - entry->segments[i].p_vaddr < entry->segments[i].p_memsz)
			return true;
	return false;
}

static struct known_rule *keep_rule(struct code_files *files, struct rule_key key,
				    const struct rule_draft *draft)
{
	size_t size = draft->count * sizeof(struct operation);
	struct known_rule *known = malloc(sizeof(*known) + size);

	if (!known)
		return NULL;
	if (files->rule_bytes > MAX_RULE_BYTES) {
		HASH_DESTROY(files->rules, free);
		files->rule_bytes = 0;
	}
	known->key = key;
	known->rule = (struct rule){draft->kind, draft->preserved, draft->count, known->operations};
	memcpy(known->operations, draft->operations, size);
	HASH_ADD(hh, files->rules, key, sizeof(key), known);
	if (HASH_ADD_FAILED(known)) {
		free(known);
		return NULL;
	}
	files->rule_bytes += sizeof(*known) + size;
	return known;
}

int code_files_find_rule(struct code_files *files, const struct binary *binary, uint16_t machine,
			 uint64_t pc, bool is_in_call, struct rule *out)
{
	struct entry *entry = entry_of(files, binary);
	struct rule_key key = {entry, pc, is_in_call};
	struct known_rule *known;

	if (!entry)
		return -ENOMEM;
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no padding */
	HASH_FIND(hh, files->rules, &key, sizeof(key), known);
	if (!known) {
		struct rule_draft draft = {0};
		int r = load(files, entry);

		if (r < 0)
			return r;
		if (entry->machine != machine || !has_code(entry, pc - is_in_call))
			return -ENOENT;
		rule_search(entry->code, pc, is_in_call, &draft);
		known = keep_rule(files, key, &draft);
		if (!known)
			return -ENOMEM;
	}
	*out = known->rule;
	return entry->machine == machine ? 0 : -ENOENT;
}
