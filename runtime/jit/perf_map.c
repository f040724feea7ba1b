#include "perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORD_BYTES 8
#define EACH_BYTE(value) (0x0101010101010101ULL * (value))
/* A line's bytes besides the name: two numbers, their spaces, padding, and a word of newlines. */
#define LINE_EXTRA_BYTES (16 + 8 + 2 + 2 + WORD_BYTES)
#define MIN_NAME_LENGTH 3 /* perf drops shorter ones */
#define WRITE_ATTEMPTS 4

/* PAUSE_TICKS is about a microsecond: less than it takes to truncate a mapped file. */
#ifdef __x86_64__
#define PAUSE_TICKS 2048
#define read_ticks() __builtin_ia32_rdtsc()
#else
#define PAUSE_TICKS 1000
#define read_ticks() jit_clock_ns(CLOCK_MONOTONIC)
#endif

/* When the process started, by the real-time clock; or 0. */
static uint64_t start_time_ns(pid_t pid)
{
	char text[1024];

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);

	int fd = open(text, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;

	ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[size > 0 ? size : 0] = '\0';

	const char *field = strrchr(text, ')');

	for (int number = 2; field && number < 22; number++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	return jit_clock_ns(CLOCK_REALTIME) - jit_clock_ns(CLOCK_BOOTTIME) +
	       strtoull(field, NULL, 10) * (1000000000 / sysconf(_SC_CLK_TCK));
}

/* Removes a map left by an earlier process with this pid, whose names would be wrong here. */
static void remove_if_stale(const char *path, pid_t pid)
{
	const uint64_t slack_ns = 1000000000; /* some file systems keep whole seconds */
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	    status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec + slack_ns <
		    start_time_ns(pid))
		unlink(path);
}

int jit_map_open(struct jit_map *map, pid_t pid, bool plain)
{
	snprintf(map->file.path, sizeof(map->file.path), "/tmp/perf-%d.map", pid);
	remove_if_stale(map->file.path, pid);
	return jit_file_open(&map->file, O_CREAT | O_APPEND, plain);
}

/* Overwrites the `size` bytes that were just appended, an incomplete line, with newlines. */
static void blank_out(struct jit_file *file, size_t size)
{
	off_t end = lseek(file->fd, 0, SEEK_CUR);

	if (end < 0 || fcntl(file->fd, F_SETFL, 0) < 0)
		return;
	file->open_flags = 0;
	for (off_t at = end - size; at < end; at++)
		jit_file_write(file, "\n", 1, at);
	file->open_flags = O_APPEND;
	if (fcntl(file->fd, F_SETFL, O_APPEND) < 0) {
		close(file->fd);
		file->fd = -1; /* jit_file_check() opens it again */
	}
}

/* A line goes in one write or not at all, since another writer could come between two writes. */
static int append_line(struct jit_file *file, const char *line, size_t size)
{
	for (int attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
		uint64_t file_size;
		int r = jit_file_check(file, &file_size);
		char last = '\n';

		if (r < 0)
			return r;
		/* If another writer has appended since, its last line may lack the newline. */
		if (file_size && file_size != file->end)
			(void)!pread(file->fd, &last, 1, file_size - 1);
		if (last != '\n' && jit_file_write(file, "\n", 1, file_size) > 0)
			file_size++;

		ssize_t written = jit_file_write(file, line, size, file_size);

		if (written < 0)
			return written;
		file->end = file_size + written;
		if ((size_t)written == size)
			return 0;
		blank_out(file, written);
	}
	return -EIO;
}

/* Appends and maps at least `size` bytes of filler. After a short write, nothing is mapped. */
static int claim_stretch(struct jit_file *file, size_t size, uint64_t file_size)
{
	jit_file_unmap(file);

	ssize_t written = jit_file_fill(file, '\n', size + 1, file_size);

	if (written < 0)
		return written;

	off_t end = lseek(file->fd, 0, SEEK_CUR);

	if (end < written || (size_t)written <= size)
		return 0;
	/*
	 * If another writer has appended since the last stretch, start in the new stretch. Skip its
	 * first newline, in case that writer's last line has no newline of its own.
	 */
	if ((uint64_t)(end - written) != file->end)
		file->cursor = end - written + (end != written);
	file->end = end;
	jit_file_map(file);
	return 0;
}

/*
 * A runtime that opens the map with "w" truncates it, and then writes at offsets of its own. Stores
 * to the mapping could then raise SIGBUS or overwrite that runtime's lines. So once there is a sign
 * of such a runtime, each line is appended with write().
 */
static void stop_mapping(struct jit_file *file)
{
	jit_file_unmap(file);
	file->plain = true;
}

static int make_room(struct jit_file *file, size_t size)
{
	JIT_NO_CANCEL;
	uint64_t file_size;
	int r = jit_file_check(file, &file_size);

	if (r < 0)
		return r;
	if (file_size < file->end)
		stop_mapping(file);
	if (file->plain || jit_file_room(file, size))
		return 0;
	return claim_stretch(file, size, file_size);
}

static bool is_filler(const uint8_t *room)
{
	return !memcmp(room, &(uint64_t){EACH_BYTE('\n')}, WORD_BYTES);
}

/*
 * Stores a line so that a kill at any point is harmless. The first word is stored last. Until then
 * the line begins "0 0", and so names no code.
 */
static void store_line(uint8_t *room, const char *line, size_t size)
{
	memcpy(room, "0 0 ....", WORD_BYTES); /* NOLINT(bugprone-not-null-terminated-result) */
	for (size_t at = WORD_BYTES; at < size; at += WORD_BYTES) {
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		memcpy(room + at, line + at, WORD_BYTES);
	}
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	memcpy(room, line, WORD_BYTES);
}

static int add_line(struct jit_map *map, const char *line, size_t size)
{
	struct jit_file *file = &map->file;
	uint8_t *room = jit_file_room(file, size + WORD_BYTES);
	uint64_t now = read_ticks();

	/* Check the file's size again after any pause long enough for it to be truncated. */
	if (!file->plain && (!room || now - map->last_line_ticks > PAUSE_TICKS)) {
		int r = make_room(file, size + WORD_BYTES);

		if (r < 0)
			return r;
		room = jit_file_room(file, size + WORD_BYTES);
		now = read_ticks();
	}
	map->last_line_ticks = now;
	if (room && is_filler(room)) {
		store_line(room, line, size);
		file->cursor += size;
		return 0;
	}

	JIT_NO_CANCEL;

	if (room)
		stop_mapping(file);

	int r = append_line(file, line, size);

	file->cursor = file->end;
	return r;
}

/* Computes eight hexadecimal digits at once. The first digit is in the lowest byte. */
static uint64_t hex_digits(uint32_t value)
{
	uint64_t spread = value;

	spread = (spread | spread << 16) & 0x0000ffff0000ffffULL;
	spread = (spread | spread << 8) & 0x00ff00ff00ff00ffULL;
	spread = (spread | spread << 4) & EACH_BYTE(15);

	uint64_t letters = (spread + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);

	return __builtin_bswap64(spread + EACH_BYTE('0') + letters * ('a' - '0' - 10));
}

/* Writes a number without leading zeros, and returns its end. Always stores 8 bytes. */
static char *put_short_hex(char *out, uint32_t value)
{
	int zeros = __builtin_clz(value | 1) / 4;
	uint64_t digits = hex_digits(value) >> 8 * zeros;

	memcpy(out, &digits, WORD_BYTES);
	return out + WORD_BYTES - zeros;
}

/* Writes a number and a space, and returns their end. */
static char *put_hex(char *out, uint64_t value)
{
	if (value >> 32)
		out = mempcpy(put_short_hex(out, value >> 32), &(uint64_t){hex_digits(value)},
			      WORD_BYTES);
	else
		out = put_short_hex(out, value);
	*out = ' ';
	return out + 1;
}

int jit_map_add(struct jit_map *map, const struct jit_function *function)
{
	size_t capacity = function->name_length + LINE_EXTRA_BYTES;
	char small[512];
	char *line = capacity <= sizeof(small) ? small : malloc(capacity);

	if (!line)
		return -ENOMEM;

	char *end = put_hex(put_hex(line, function->address), function->size);

	end = mempcpy(end, function->name, function->name_length);
	for (size_t length = function->name_length; length < MIN_NAME_LENGTH; length++)
		*end++ = ' ';
	memset(end, '\n', WORD_BYTES);

	int r = add_line(map, line, end + 1 - line);

	if (line != small)
		free(line);
	return r;
}
