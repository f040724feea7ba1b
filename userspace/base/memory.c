#include "base/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/macros.h"

/* Where each version of cgroups keeps a cgroup's limit and its use. */
static const struct hierarchy {
	const char *line_mark; /* what precedes the path in /proc/self/cgroup */
	const char *mount_point;
	const char *limit_file;
	const char *usage_file;
	const char *cache_field; /* in memory.stat */
} hierarchies[] = {
	{"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file "},
	{":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
	 "\ntotal_inactive_file "},
};

/* Leaves `text` empty on failure. Allocates nothing, since memory may be short. */
static void read_text(const char *path, char *text, size_t capacity)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);

	text[MAX(size, 0)] = '\0';
}

/* The number that follows `field` in a file. Returns `otherwise` if there is none. */
static uint64_t read_field(const char *path, const char *field, uint64_t otherwise)
{
	char text[4096], *end;

	read_text(path, text, sizeof(text));

	const char *start = strstr(text, field);

	if (!start)
		return otherwise;
	start += strlen(field);

	uint64_t number = strtoull(start, &end, 10);

	return end == start ? otherwise : number;
}

/* UINT64_MAX when the file is missing, or says "max". */
static uint64_t read_number(const struct hierarchy *hierarchy, const char *cgroup, size_t length,
			    const char *file, const char *field)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%.*s/%s", hierarchy->mount_point, (int)length, cgroup,
		 file);
	return read_field(path, field, UINT64_MAX);
}

/* Tries each cgroup up to the top. A container may see its own cgroup mounted as the top. */
static void apply_limits(struct memory *memory, const struct hierarchy *hierarchy,
			 const char *cgroup, uint64_t machine_bytes)
{
	size_t length = strcspn(cgroup, "\n");

	for (const char *slash = cgroup + length; slash; slash = memrchr(cgroup, '/', length)) {
		length = slash - cgroup;

		uint64_t limit = read_number(hierarchy, cgroup, length, hierarchy->limit_file, "");

		if (limit >= machine_bytes)
			continue;

		uint64_t usage = read_number(hierarchy, cgroup, length, hierarchy->usage_file, "");
		uint64_t cache = read_number(hierarchy, cgroup, length, "memory.stat",
					     hierarchy->cache_field);
		uint64_t unused = limit - MIN(usage, limit);

		memory->has_cgroup_limit = true;
		memory->total_bytes = MIN(memory->total_bytes, limit);
		memory->free_bytes = MIN(memory->free_bytes, unused);
		memory->available_bytes =
			MIN(memory->available_bytes, unused + (cache == UINT64_MAX ? 0 : cache));
	}
}

struct memory memory_measure(void)
{
	uint64_t page_bytes = getpagesize(), machine_bytes = sysconf(_SC_PHYS_PAGES) * page_bytes;
	struct memory memory = {.total_bytes = machine_bytes,
				.free_bytes = sysconf(_SC_AVPHYS_PAGES) * page_bytes,
				.available_bytes = read_field("/proc/meminfo", "MemAvailable:", 0)
						   << 10};
	char cgroups[4096];

	read_text("/proc/self/cgroup", cgroups, sizeof(cgroups));
	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
		const char *mark = strstr(cgroups, hierarchies[i].line_mark);

		if (mark)
			apply_limits(&memory, &hierarchies[i],
				     mark + strlen(hierarchies[i].line_mark), machine_bytes);
	}
	return memory;
}
