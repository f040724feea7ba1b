#include "dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dump_format.h"
#include "image.h"
#include "layout.h"

static int write_all(struct jit_file *file, const uint8_t *data, size_t size)
{
	uint64_t file_size;
	int r = jit_file_check(file, &file_size);

	if (r < 0)
		return r;
	/* Anything after the cursor is filler, or was left by a failed write. */
	if (file_size > file->cursor && ftruncate(file->fd, file->cursor) < 0)
		return -errno;
	for (size_t done = 0; done < size;) {
		ssize_t written =
			jit_file_write(file, data + done, size - done, file->cursor + done);

		if (written < 0) {
			(void)!ftruncate(file->fd, file->cursor);
			return written;
		}
		done += written;
	}
	file->end = file->cursor += size;
	return 0;
}

/* Makes `size` bytes of room after the cursor, and maps them. */
static int grow(struct jit_file *file, size_t size)
{
	JIT_NO_CANCEL;
	uint64_t file_size;
	int r = jit_file_check(file, &file_size);

	if (r < 0)
		return r;
	jit_file_unmap(file);
	while (file->end - file->cursor < size) {
		ssize_t written =
			jit_file_fill(file, 0, file->cursor + size - file->end, file->end);

		if (written < 0)
			return written;
		file->end += written;
	}
	jit_file_map(file);
	return 0;
}

/*
 * Sets `out` to `size` bytes in which to build records: in the file's mapping, or on the heap for a
 * plain file. Leave the first record's size at 0, and finish with commit().
 */
static int begin(struct jit_file *file, size_t size, struct jit_writer *out)
{
	if (!file->plain && !jit_file_room(file, size)) {
		int r = grow(file, size);

		if (r < 0)
			return r;
	}
	*out = (struct jit_writer){file->plain ? malloc(size) : jit_file_room(file, size), 0};
	return out->data ? 0 : -ENOMEM;
}

/*
 * Stores the first record's size. perf stops at a size of 0, so in a mapped file this single store
 * publishes all the records. For a plain file, the records are then written out.
 */
static int commit(struct jit_file *file, struct jit_writer *out, uint32_t first_size)
{
	__atomic_store_n(&((struct jitdump_prefix *)out->data)->size, first_size, __ATOMIC_RELEASE);
	if (!file->plain) {
		file->cursor += out->size;
		return 0;
	}

	JIT_NO_CANCEL;
	int r = write_all(file, out->data, out->size);

	free(out->data);
	return r;
}

/*
 * Creates the file and writes its header. `name` points at the end of the directory's name in
 * `dump->file.path`.
 *
 * Under `--call-graph dwarf`, perf injects a dump once for each mapping of it, executable or not.
 * The mapping for writing must therefore not have the dump's name. So the file is opened as
 * "draft", and only then gets its real name.
 */
static int create(struct jit_dump *dump, char *name, bool plain)
{
	struct jit_file *file = &dump->file;
	struct jitdump_header header = {
		.magic = JITDUMP_MAGIC,
		.version = JITDUMP_VERSION,
		.size = sizeof(header),
		.machine = JIT_MACHINE,
		.pid = getpid(),
		.time_ns = jit_clock_ns(CLOCK_MONOTONIC),
	};
	char draft[PATH_MAX];

	strcpy(name, "/draft");
	strcpy(draft, file->path);

	int r = jit_file_open(file, O_CREAT | O_EXCL, plain);

	if (!r)
		r = write_all(file, (const uint8_t *)&header, sizeof(header));
	sprintf(name, "/jit-%u.dump", header.pid);
	if (!r && link(draft, file->path) < 0 && rename(draft, file->path) < 0)
		r = -errno;
	unlink(draft);
	return r;
}

/* Maps the file as executable. perf records such mappings, and so learns the file's path. */
static int map_marker(struct jit_dump *dump)
{
	int fd = open(dump->file.path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	void *marker = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	int r = marker == MAP_FAILED ? -errno : 0;

	close(fd);
	dump->marker = r < 0 ? NULL : marker;
	return r;
}

int jit_dump_open(struct jit_dump *dump, const char *directory, pid_t pid, bool plain)
{
	char *path = dump->file.path;
	size_t length =
		snprintf(path, PATH_MAX, "%s/" JIT_DUMP_DIRECTORY_PREFIX "XXXXXX", directory);

	if (length >= PATH_MAX - sizeof("/jitted-4194304-18446744073709551615.so"))
		return -ENAMETOOLONG;
	if (!mkdtemp(path))
		return -errno;
	dump->is_remote = pid != 0;
	dump->pid = pid ? pid : getpid();

	int r = create(dump, path + length, plain);

	if (!r)
		r = map_marker(dump);
	if (r < 0) {
		jit_file_close(&dump->file);
		unlink(path);
		path[length] = '\0';
		rmdir(path);
	}
	return r;
}

void jit_dump_trim(struct jit_dump *dump)
{
	uint64_t size;

	jit_file_unmap(&dump->file);
	if (dump->file.is_open && jit_file_check(&dump->file, &size) == 0)
		(void)!ftruncate(dump->file.fd, dump->file.cursor);
}

void jit_dump_close(struct jit_dump *dump)
{
	jit_file_close(&dump->file);
	if (dump->marker)
		munmap(dump->marker, 1);
	dump->marker = NULL;
}

static uint32_t thread_id(const struct jit_dump *dump)
{
	static __thread uint32_t tid, tid_process;

	if (dump->is_remote)
		return dump->pid;
	if (tid_process != dump->pid) {
		long id = syscall(SYS_gettid);

		tid = id > 0 ? id : dump->pid;
		tid_process = dump->pid;
	}
	return tid;
}

/* The first record in `out` gets the size 0, for commit() to replace. */
static void put_prefix(struct jit_writer *out, uint32_t type, uint32_t size, uint64_t time_ns)
{
	struct jitdump_prefix prefix = {type, out->size ? size : 0, time_ns};

	jit_put(out, &prefix, sizeof(prefix));
	/*
	 * Store the time before the body. `jit check` then knows a record that a kill cut short,
	 * which has a time but no size, from a hole of zeros.
	 */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void put_lines(struct jit_writer *out, const struct jit_function *function)
{
	const struct jit_details *details = function->details;
	struct jitdump_lines head = {function->address, details->line_count + 1};
	size_t start = out->size;

	jit_put(out, &head, sizeof(head));
	/* perf ends the table at the last entry, so the last line is repeated at the code's end. */
	for (size_t i = 0; i < head.count; i++) {
		bool is_end = i == details->line_count;
		const struct profkeep_jit_line *line = &details->lines[i - is_end];
		struct jitdump_line entry = {
			.address = function->address + (is_end ? function->size : line->offset),
			.line = line->line,
		};

		jit_put(out, &entry, sizeof(entry));
		jit_put_text(out, line->file);
	}
	jit_put_padding(out, start);
}

static void put_inlines(struct jit_writer *out, const struct jit_function *function)
{
	const struct jit_details *details = function->details;
	struct jitdump_lines head = {function->address, details->inline_count};
	size_t start = out->size;

	jit_put(out, &head, sizeof(head));
	for (size_t i = 0; i < head.count; i++) {
		const struct profkeep_jit_inline *call = &details->inlines[i];
		struct jitdump_inline entry = {call->offset, call->size, call->depth,
					       call->call_line};

		jit_put(out, &entry, sizeof(entry));
		jit_put_text(out, call->call_file);
		jit_put_text(out, call->name);
	}
	jit_put_padding(out, start);
}

static void put_unwinding(struct jit_writer *out, const struct jit_function *function)
{
	const struct jit_details *details = function->details;
	bool has_place = details->table_gap != JIT_TABLE_HAS_NO_PLACE;
	size_t gap = has_place ? details->table_gap : 0, start = out->size;
	size_t size = gap + jit_layout_table_size(function);
	struct jitdump_unwinding head = {size, JIT_FRAME_HEADER_BYTES, has_place ? size : 0};

	jit_put(out, &head, sizeof(head));
	jit_put(out, NULL, gap);
	jit_frame_put_table(out, &details->frame, jit_align8(function->size) + gap, function->size);
	jit_put_padding(out, start);
}

/* The size of the record whose body `put` writes. */
static size_t measure(void (*put)(struct jit_writer *, const struct jit_function *),
		      const struct jit_function *function)
{
	struct jit_writer out = {NULL, sizeof(struct jitdump_prefix)};

	put(&out, function);
	return out.size;
}

int jit_dump_load(struct jit_dump *dump, const struct jit_function *function, const void *code,
		  uint64_t time_ns, uint64_t *offset)
{
	size_t lines = jit_function_has_lines(function) ? measure(put_lines, function) : 0;
	size_t inlines =
		lines && function->details->inline_count ? measure(put_inlines, function) : 0;
	size_t unwinding = jit_function_has_frame(function) ? measure(put_unwinding, function) : 0;
	size_t used = sizeof(struct jitdump_prefix) + sizeof(struct jitdump_load) +
		      function->name_length + 1 + function->size;
	size_t load = jit_align8(used), total = lines + inlines + unwinding + load;
	struct jitdump_load head = {
		.pid = dump->pid,
		.tid = thread_id(dump),
		.vma = function->address,
		.address = function->address,
		.code_size = function->size,
		.index = dump->file.cursor + total - function->size,
	};
	struct jit_writer out;
	int r = begin(&dump->file, total, &out);

	if (r < 0)
		return r;
	if (!time_ns)
		time_ns = jit_clock_ns(CLOCK_MONOTONIC);
	if (lines) {
		put_prefix(&out, JITDUMP_LINES, lines, time_ns);
		put_lines(&out, function);
	}
	if (inlines) {
		put_prefix(&out, JITDUMP_INLINES, inlines, time_ns);
		put_inlines(&out, function);
	}
	if (unwinding) {
		put_prefix(&out, JITDUMP_UNWINDING, unwinding, time_ns);
		put_unwinding(&out, function);
	}
	put_prefix(&out, JITDUMP_LOAD, load, time_ns);
	jit_put(&out, &head, sizeof(head));
	jit_put(&out, function->name, function->name_length + 1);
	jit_put(&out, NULL, load - used);
	jit_put(&out, code, function->size);

	size_t first_size = load;

	if (lines)
		first_size = lines;
	else if (unwinding)
		first_size = unwinding;
	r = commit(&dump->file, &out, first_size);
	if (!r)
		*offset = head.index;
	return r;
}

/* The code is read from the file, since a child may not have it in memory (MADV_DONTFORK). */
int jit_dump_reload(struct jit_dump *dump, const struct jit_function *function,
		    struct jit_dump *source, uint64_t *offset)
{
	JIT_NO_CANCEL;
	void *code = malloc(function->size);
	uint64_t size;

	if (!code)
		return -ENOMEM;

	/* A name with zeros for code is better than no name. */
	bool found = function->dump_offset && jit_file_check(&source->file, &size) == 0 &&
		     pread(source->file.fd, code, function->size, function->dump_offset) ==
			     function->size;
	int r = jit_dump_load(dump, function, found ? code : NULL, 0, offset);

	free(code);
	return r;
}

int jit_dump_move(struct jit_dump *dump, const struct jit_function *function, uint64_t old_address)
{
	struct jitdump_move move = {
		.pid = dump->pid,
		.tid = thread_id(dump),
		.vma = function->address,
		.old_address = old_address,
		.address = function->address,
		.code_size = function->size,
		.index = function->dump_offset,
	};
	size_t size = sizeof(struct jitdump_prefix) + sizeof(move);
	struct jit_writer out;
	int r = begin(&dump->file, size, &out);

	if (r < 0)
		return r;
	put_prefix(&out, JITDUMP_MOVE, size, jit_clock_ns(CLOCK_MONOTONIC));
	jit_put(&out, &move, sizeof(move));
	return commit(&dump->file, &out, size);
}
