/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Recognising the stock runtimes' files, by the descriptions in `formats`. The descriptions are
 * constants to the verifier, so it drops the code for the unused slots.
 */
#pragma once

#include "pages.h"

/* Whether a path of `size` bytes, with its NUL, has the suffix of a file that is dumped to. */
static __always_inline bool is_dump_path(const char *path, long size, bool is_in_place)
{
#pragma unroll
	for (__u32 i = 0; i < MAX_MODULES_PER_FILE; i++) {
		const volatile struct dump_format *format = &formats.dumps[i];
		__u64 start = size - format->suffix_bytes;

		OPAQUE(start);
		if (i < formats.dump_count && format->is_in_place == is_in_place &&
		    start < MAX_PATH_BYTES &&
		    (*(__u64 *)&path[start] & format->suffix_mask) == format->suffix)
			return true;
	}
	return false;
}

__noinline int is_dump_magic(__u32 word)
{
#pragma unroll
	for (__u32 i = 0; i < MAX_MODULES_PER_FILE; i++)
		if (i < formats.dump_count && word == formats.dumps[i].magic)
			return true;
	return false;
}

/* Which of formats.merges begins at this address of the process, counting from 1; or 0. */
__noinline __u32 profile_format_number(__u64 address)
{
	__u64 word = 0;

	read_user(&word, sizeof(word), address);
#pragma unroll
	for (__u32 i = 0; i < MAX_MODULES_PER_FILE; i++)
		if (i < formats.merge_count && MAGIC_MATCHES(&formats.merges[i], word))
			return i + 1;
	return 0;
}

/* The format of the profile that begins at this address of the process; NULL if none does. */
static __always_inline const volatile struct merge_format *profile_format_at(__u64 address)
{
	__u64 number = profile_format_number(address);

	OPAQUE(number);
	return number ? &formats.merges[(number - 1) % MAX_MODULES_PER_FILE] : NULL;
}

static __always_inline bool is_profile_at(__u64 address)
{
	return profile_format_number(address);
}

/*
 * Where the profile at `header` has an address inside the module that is writing it. 0 for a
 * version that profkeep does not know.
 */
static __always_inline __u32 writer_offset(const volatile struct merge_format *format, __u64 header)
{
	__u32 version = 0;

	read_user(&version, sizeof(version), header + format->version_offset);

	__u64 index = version - format->oldest_version;

	OPAQUE(index);
	return index < MAX_FORMAT_VERSIONS ? format->address_offsets[index] : 0;
}

/* An address inside the module that is writing the profile at `header`; 0 when not known. */
static __always_inline __u64 profile_writer(const volatile struct merge_format *format,
					    __u64 header)
{
	__u32 offset = writer_offset(format, header);
	__u64 address = 0;

	if (offset)
		read_user(&address, sizeof(address), header + offset);
	return address;
}

/* Whether a profile begins here whose version or mode profkeep does not collect. */
static __always_inline bool is_foreign_profile_at(__u64 header)
{
	const volatile struct merge_format *format = profile_format_at(header);
	__u64 word = 0;

	if (!format)
		return false;
	read_user(&word, sizeof(word), header + format->version_offset);
	return word & format->foreign_bits || !writer_offset(format, header);
}
