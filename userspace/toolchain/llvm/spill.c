#include "toolchain/llvm/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"

#define STEP_BYTES (128 << 10)
#define WINDOW_BYTES (64 << 10)

/* The section as it lies in some file. */
struct stretch {
	int fd;
	uint64_t offset;
	uint64_t size;
};

struct llvm_spill {
	XXH128_hash_t hash;
	uint64_t padded_size;
	pthread_t thread;
	bool has_thread; /* which owns the next four fields */
	struct stretch source;
	struct stretch copy; /* its `fd` is -1 if the section is in `memory` instead, or is lost */
	struct buffer memory;
	int result;
	/* The part of the copy that was read last. */
	struct buffer window;
	uint64_t window_offset;
};

DEFINE_CLEANUP(XXH3_state_t *, XXH3_freeState)

/*
 * Reads and hashes a stretch. Appends it to `out_fd` unless that is -1, and to `out` unless NULL.
 */
static int transfer(struct stretch from, int out_fd, struct buffer *out, XXH128_hash_t *hash)
{
	_cleanup_(XXH3_freeState_p) XXH3_state_t *state = XXH3_createState();
	_cleanup_free_ uint8_t *step = malloc(STEP_BYTES);

	if (!state || !step)
		return -ENOMEM;
	XXH3_128bits_reset(state);
	for (uint64_t done = 0; done < from.size; done += STEP_BYTES) {
		size_t size = MIN(from.size - done, STEP_BYTES), padded = ALIGN_UP(size, 8);
		int r = file_read_at(from.fd, step, size, from.offset + done);

		memset(step + size, 0, padded - size);
		if (r == 0 && out_fd >= 0)
			r = file_write(out_fd, step, padded);
		if (r < 0)
			return r;
		if (out)
			buffer_bytes(out, step, padded);
		XXH3_128bits_update(state, step, padded);
	}
	*hash = XXH3_128bits_digest(state);
	return out && out->failed ? -ENOMEM : 0;
}

/* The same, but -ESTALE if the stretch no longer holds the section. */
static int transfer_checked(const struct llvm_spill *spill, struct stretch from, int out_fd,
			    struct buffer *out)
{
	XXH128_hash_t hash;
	int r = transfer(from, out_fd, out, &hash);

	if (r == -ENODATA || (r == 0 && !XXH128_isEqual(hash, spill->hash)))
		return -ESTALE;
	return r;
}

int llvm_spill_create(const struct elf_file *file, const struct elf_section *section,
		      struct llvm_spill **out, struct error *error)
{
	_cleanup_free_ struct llvm_spill *spill = calloc(1, sizeof(*spill));
	struct stretch source = {file->fd, section->offset, section->size};

	if (!spill)
		return error_no_memory(error);

	int r = transfer(source, -1, NULL, &spill->hash);

	if (r < 0)
		return error_system(error, r, "cannot read %s of %s", section->name, file->path);
	spill->padded_size = ALIGN_UP(section->size, 8);
	spill->source = source;
	spill->source.fd = spill->copy.fd = -1;
	spill->result = -ESTALE;
	*out = TAKE_PTR(spill);
	return 0;
}

static void wait_for_copy(struct llvm_spill *spill)
{
	if (TAKE(spill->has_thread, false))
		pthread_join(spill->thread, NULL);
}

void llvm_spill_destroy(struct llvm_spill *spill)
{
	if (!spill)
		return;
	wait_for_copy(spill);
	cleanup_close(&spill->copy.fd);
	buffer_deinit(&spill->memory);
	buffer_deinit(&spill->window);
	free(spill);
}

XXH128_hash_t llvm_spill_hash(const struct llvm_spill *spill)
{
	return spill->hash;
}

static char *partial_name(const char *name)
{
	return text_format("%s" FILE_PARTIAL_SUFFIX, name);
}

/* Makes the file under its temporary name, and writes the front. `out` says where the rest goes. */
static int begin_file(int dir_fd, const char *name, const struct iovec *front, size_t front_count,
		      struct stretch *out)
{
	_cleanup_free_ char *partial = partial_name(name);
	uint64_t offset = 0;

	if (!partial)
		return -ENOMEM;
	unlinkat(dir_fd, partial, 0);

	_cleanup_close_ int fd =
		openat(dir_fd, partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return -errno;
	for (size_t i = 0; i < front_count; offset += front[i++].iov_len) {
		int r = file_write(fd, front[i].iov_base, front[i].iov_len);

		if (r < 0)
			return r;
	}
	out->fd = TAKE_FD(fd);
	out->offset = offset;
	return 0;
}

static int copy_to_file(struct llvm_spill *spill)
{
	int r = transfer_checked(spill, spill->source, spill->copy.fd, NULL);

	if (r == 0)
		return 0;
	/* The disk may be full, so give the space back. */
	(void)!ftruncate(spill->copy.fd, 0);
	close(TAKE_FD(spill->copy.fd));
	return r;
}

static void *make_copy(void *context)
{
	struct llvm_spill *spill = context;

	if (spill->copy.fd >= 0 && copy_to_file(spill) == 0)
		spill->result = 0;
	else
		spill->result = transfer_checked(spill, spill->source, -1, &spill->memory);
	close(TAKE_FD(spill->source.fd));
	return NULL;
}

int llvm_spill_start(struct llvm_spill *spill, const struct elf_file *file, int dir_fd,
		     const char *name, const struct iovec *front, size_t front_count)
{
	spill->source.fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (spill->source.fd < 0)
		return -errno;
	spill->copy.size = spill->padded_size;
	/* After a failure the section goes to memory, and llvm_spill_store() tries again. */
	begin_file(dir_fd, name, front, front_count, &spill->copy);
	spill->has_thread = thread_start(&spill->thread, make_copy, spill) == 0;
	if (!spill->has_thread)
		make_copy(spill);
	return 0;
}

static bool window_has(const struct llvm_spill *spill, uint64_t offset, size_t size)
{
	return offset >= spill->window_offset &&
	       offset + size <= spill->window_offset + spill->window.size;
}

struct cursor llvm_spill_read(struct llvm_spill *spill, uint64_t offset, size_t size)
{
	const struct cursor lost = {.name = "a section", .failed = true};
	struct buffer *window = &spill->window;

	wait_for_copy(spill);
	if (spill->result < 0 || offset > spill->padded_size)
		return lost;

	uint64_t left = spill->padded_size - offset;

	if (spill->copy.fd < 0)
		return cursor_make(lost.name, spill->memory.data + offset, left);
	if (!left || !window_has(spill, offset, MIN(size, left))) {
		window->size = 0;
		spill->window_offset = offset;
		if (!buffer_extend(window, MIN(MAX(size, WINDOW_BYTES), left)) ||
		    file_read_at(spill->copy.fd, window->data, window->size,
				 spill->copy.offset + offset) < 0) {
			buffer_deinit(window);
			return lost;
		}
	}

	size_t skip = offset - spill->window_offset;

	return cursor_make(lost.name, window->data + skip, window->size - skip);
}

static bool is_file_at(int fd, int dir_fd, const char *name)
{
	struct stat ours, found;

	return fstat(fd, &ours) == 0 && fstatat(dir_fd, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
	       ours.st_dev == found.st_dev && ours.st_ino == found.st_ino;
}

/* Writes a new file under the temporary name, from the copy or from memory. */
static int write_again(struct llvm_spill *spill, int dir_fd, const char *name,
		       const struct iovec *front, size_t front_count)
{
	struct stretch copy = {.size = spill->padded_size};
	int r = begin_file(dir_fd, name, front, front_count, &copy);

	if (r < 0)
		return r;

	_cleanup_close_ int fd = copy.fd;

	if (spill->copy.fd >= 0)
		return transfer_checked(spill, spill->copy, fd, NULL);
	return file_write(fd, spill->memory.data, spill->memory.size);
}

/* A file server may report a failed write only when a descriptor of the file is closed. */
static bool is_written(int fd)
{
	return close(fcntl(fd, F_DUPFD_CLOEXEC, 0)) == 0;
}

int llvm_spill_store(struct llvm_spill *spill, int dir_fd, const char *name,
		     const struct iovec *front, size_t front_count)
{
	_cleanup_free_ char *partial = partial_name(name);

	if (!partial)
		return -ENOMEM;
	wait_for_copy(spill);

	int r = spill->result;

	if (r == 0 && !(is_file_at(spill->copy.fd, dir_fd, partial) && is_written(spill->copy.fd)))
		r = write_again(spill, dir_fd, name, front, front_count);
	if (r == 0 && renameat(dir_fd, partial, dir_fd, name) < 0)
		r = -errno;
	if (r < 0)
		unlinkat(dir_fd, partial, 0);
	return r;
}
