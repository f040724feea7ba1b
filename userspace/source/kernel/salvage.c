#include "source/kernel/salvage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/array.h"
#include "base/file.h"
#include "source/kernel/formats.h"

static const struct cause stock_file_kept = {
	.id = "stock-file-kept",
	.is_loss = false,
	.fix = "read it with the tools of the compiler that built the module",
};
static const struct cause stock_file_lost = {
	.id = "stock-file-lost",
	.is_loss = true,
	.fix = "set the variable that names the module's profile to a path with %m, so that its "
	       "own runtime writes and merges the files",
};

/* The profile that one address space is writing. */
struct open_profile {
	uint64_t space;
	struct buffer bytes;
	struct mapping *mappings; /* of the refused files in the address space */
	size_t mapping_count;
	size_t mapping_capacity;
	UT_hash_handle hh;
};

static void open_profile_destroy(struct open_profile *profile)
{
	buffer_deinit(&profile->bytes);
	free(profile->mappings);
	free(profile);
}

void salvage_deinit(struct salvage *salvage)
{
	HASH_DESTROY(salvage->open, open_profile_destroy);
}

static struct open_profile *find_profile(const struct salvage *salvage, uint64_t space)
{
	struct open_profile *profile;

	HASH_FIND(hh, salvage->open, &space, sizeof(space), profile);
	return profile;
}

static void report_loss(struct salvage *salvage, const char *why)
{
	findings_add(collection_blame(salvage->collection, NULL), &stock_file_lost, NULL,
		     "a profile that an unsupported module wrote was not kept: %s", why);
}

void salvage_end_space(struct salvage *salvage, uint64_t space)
{
	struct open_profile *profile = find_profile(salvage, space);

	if (!profile)
		return;
	HASH_DEL(salvage->open, profile);
	open_profile_destroy(profile);
}

static void begin_profile(struct salvage *salvage, uint64_t space)
{
	if (find_profile(salvage, space))
		report_loss(salvage, "its process began another before it had finished");
	salvage_end_space(salvage, space);

	struct open_profile *profile = calloc(1, sizeof(*profile));

	if (profile) {
		profile->space = space;
		HASH_ADD(hh, salvage->open, space, sizeof(space), profile);
	}
	if (!profile || HASH_ADD_FAILED(profile)) {
		free(profile);
		report_loss(salvage, "out of memory");
	}
}

static void add_mapping(struct salvage *salvage, struct open_profile *profile,
			const struct mapping *mapping)
{
	if (refused_files_has(salvage->refused, &mapping->file) &&
	    ARRAY_RESERVE(profile->mappings, profile->mapping_capacity,
			  profile->mapping_count + 1) == 0)
		profile->mappings[profile->mapping_count++] = *mapping;
}

/* Bytes that no file supplies are left out, so the profile ends up too short to be kept. */
static void add_untouched(struct salvage *salvage, struct open_profile *profile,
			  const struct salvage_record *record)
{
	uint8_t bytes[CHUNK_BYTES];
	size_t size = MIN(record->size, sizeof(bytes));

	for (size_t i = 0; i < profile->mapping_count; i++) {
		if (refused_files_read(salvage->refused, &profile->mappings[i], record->address,
				       bytes, size)) {
			buffer_bytes(&profile->bytes, bytes, size);
			return;
		}
	}
}

/* Leaves the file as it was if the bytes do not all fit. */
static int append(int dir_fd, const char *name, const struct buffer *bytes)
{
	_cleanup_close_ int fd = openat(
		dir_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

	if (size < 0)
		return -errno;

	int r = file_write(fd, bytes->data, bytes->size);

	if (r < 0 && ftruncate(fd, size) < 0)
		return -errno;
	return r;
}

/* The index of the file for profiles of this kind, which is `kind_count` if there is none yet. */
static size_t find_kind(const struct salvage *salvage, struct salvage_kind kind)
{
	size_t index = 0;

	while (index < salvage->kind_count &&
	       memcmp(&salvage->kinds[index], &kind, sizeof(kind)) != 0)
		index++;
	return index;
}

static void keep_profile(struct salvage *salvage, const struct buffer *bytes)
{
	const struct salvage_destination *destination = &salvage->destination;
	struct salvage_kind kind;
	char name[64];

	memcpy(&kind.magic, bytes->data, sizeof(kind.magic));

	const struct stock_merge *format = formats_find_merge(kind.magic);

	if (!format)
		return report_loss(salvage, "its header changed while it was written");
	memcpy(&kind.version_word, bytes->data + format->version_offset, sizeof(kind.version_word));

	size_t index = find_kind(salvage, kind);

	if (index == SALVAGE_MAX_FILES || bytes->size > SALVAGE_MAX_BYTES - salvage->total_bytes)
		return report_loss(salvage, "the run has reached its limit for such profiles");
	snprintf(name, sizeof(name), "stock-%u-%zu%s", destination->run, index + 1, format->suffix);

	int r = append(destination->dir_fd, name, bytes);

	if (r < 0)
		return report_loss(salvage, strerror(-r));
	salvage->total_bytes += bytes->size;
	if (index == salvage->kind_count) {
		salvage->kinds[salvage->kind_count++] = kind;
		json_append(destination->names, json_text(name));
	}
	findings_add(collection_blame(salvage->collection, NULL), &stock_file_kept, name,
		     "what unsupported modules wrote at clean exits is kept in %s", name);
}

static void finish_profile(struct salvage *salvage, struct open_profile *profile,
			   uint64_t written_bytes)
{
	if (profile->bytes.failed)
		report_loss(salvage, "out of memory");
	else if (profile->bytes.size != written_bytes)
		report_loss(salvage, "the BPF ring had no room for it, some of it was swapped out, "
				     "or the module's file was gone");
	else
		keep_profile(salvage, &profile->bytes);
	salvage_end_space(salvage, profile->space);
}

void salvage_handle(struct salvage *salvage, const struct salvage_record *record)
{
	if (record->event == SALVAGE_BEGIN)
		return begin_profile(salvage, record->space);

	struct open_profile *profile = find_profile(salvage, record->space);

	if (!profile)
		return;
	switch (record->event) {
	case SALVAGE_MAPPING:
		return add_mapping(salvage, profile, (const struct mapping *)record->bytes);
	case SALVAGE_BYTES:
		buffer_bytes(&profile->bytes, record->bytes, record->size);
		break;
	case SALVAGE_UNTOUCHED:
		return add_untouched(salvage, profile, record);
	case SALVAGE_END:
		return finish_profile(salvage, profile, record->size);
	}
}
