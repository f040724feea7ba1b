#include "jit/target/roster.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "jit/files/dump_reader.h"
#include "jit/files/perf_writer.h"

struct member {
	uint32_t pid;
	uint64_t left_ns; /* UINT64_MAX while it belongs to the target */
	UT_hash_handle hh;
};

struct snapshot {
	struct snapshot *prev, *next;
	uint32_t pid;
	uint64_t time_ns;
	struct proc_maps maps;
	size_t thread_count;
	struct named_thread {
		uint32_t tid;
		char name[16];
	} threads[]; /* the main thread first, even if it has exited */
};

void roster_deinit(struct roster *roster)
{
	HASH_DESTROY(roster->members, free);
	while (roster->snapshots) {
		struct snapshot *snapshot = roster->snapshots;

		roster->snapshots = snapshot->next;
		proc_maps_deinit(&snapshot->maps);
		free(snapshot);
	}
	key_set_deinit(&roster->own_pids);
}

static struct member *find_member(const struct roster *roster, uint32_t pid)
{
	struct member *member;

	HASH_FIND(hh, roster->members, &pid, sizeof(pid), member);
	return member;
}

void roster_join(struct roster *roster, int pid)
{
	struct member *member = find_member(roster, pid);

	if (member) {
		member->left_ns = UINT64_MAX;
		return;
	}
	member = malloc(sizeof(*member));
	if (member) {
		*member = (struct member){.pid = pid, .left_ns = UINT64_MAX};
		HASH_ADD(hh, roster->members, pid, sizeof(member->pid), member);
		if (!HASH_ADD_FAILED(member))
			return;
		free(member);
	}
	roster->failed = true;
}

void roster_leave(struct roster *roster, int pid, uint64_t time_ns)
{
	struct member *member = find_member(roster, pid);

	if (member)
		member->left_ns = time_ns;
}

static void add_thread(struct snapshot *snapshot, int tid)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	struct named_thread *thread = &snapshot->threads[snapshot->thread_count++];

	thread->tid = tid;
	if (proc_read(tid, "comm", sizeof(thread->name), &text) == 0 && text.size)
		memcpy(thread->name, text.data, text.size - 1); /* without the newline */
}

void roster_add_snapshot(struct roster *roster, int pid, const struct thread_list *threads,
			 struct proc_maps *maps, uint64_t time_ns)
{
	struct snapshot *snapshot =
		calloc(1, sizeof(*snapshot) + (threads->count + 1) * sizeof(*snapshot->threads));

	if (!snapshot) {
		roster->failed = true;
		return;
	}
	snapshot->pid = pid;
	snapshot->time_ns = time_ns;
	snapshot->maps = TAKE(*maps, (struct proc_maps){0});
	add_thread(snapshot, pid);
	for (size_t i = 0; i < threads->count; i++)
		if (threads->ids[i] != pid)
			add_thread(snapshot, threads->ids[i]);
	DL_APPEND(roster->snapshots, snapshot);
}

static void put_mapping(struct perf_writer *writer, const struct proc_map *map,
			const struct perf_origin *origin)
{
	struct perf_mapping_record mapping = {
		.misc = PERF_RECORD_MISC_USER,
		.fields = {.pid = origin->pid,
			   .tid = origin->tid,
			   .address = map->start,
			   .size = map->end - map->start,
			   .file_offset = map->offset,
			   .major = major(map->device),
			   .minor = minor(map->device),
			   .inode = map->inode,
			   .protection = PROT_READ,
			   .flags = map->is_shared ? MAP_SHARED : MAP_PRIVATE},
		.path = *map->path ? map->path : "//anon",
	};
	char path[PATH_MAX];

	if (map->is_writable)
		mapping.fields.protection |= PROT_WRITE;
	if (map->is_executable)
		mapping.fields.protection |= PROT_EXEC;
	else
		mapping.misc |= PERF_RECORD_MISC_MMAP_DATA;
	/* A jitdump is known by its name. */
	snprintf(path, sizeof(path), "%s", map->path);
	if (proc_path_trim_deleted(path) && dump_path_pid(path))
		mapping.path = path;
	perf_writer_put_mapping(writer, &mapping, origin);
}

/* perf's unwinders read unwind tables through the mappings of data. */
static bool has_data_mappings(const struct perf_data *data)
{
	for (size_t i = 0; i < data->event_count; i++)
		if (data->events[i].mmap_data)
			return true;
	return false;
}

static void put_snapshot(struct perf_writer *writer, const struct snapshot *snapshot)
{
	struct perf_origin origin = {snapshot->pid, snapshot->pid, snapshot->time_ns};
	bool wants_data = has_data_mappings(writer->model);

	for (size_t i = 0; i < snapshot->thread_count; i++) {
		struct perf_origin thread = {origin.pid, snapshot->threads[i].tid, origin.time_ns};

		perf_writer_put_thread(writer, snapshot->threads[i].name, &thread);
	}
	for (size_t i = 0; i < snapshot->maps.count; i++)
		if (wants_data || snapshot->maps.items[i].is_executable)
			put_mapping(writer, &snapshot->maps.items[i], &origin);
}

static bool was_member(const struct roster *roster, uint32_t pid, uint64_t time_ns)
{
	const struct member *member = find_member(roster, pid);

	return member && time_ns <= member->left_ns;
}

static bool belongs(const struct roster *roster, const struct perf_record *record,
		    const struct perf_origin *origin)
{
	struct cursor body = record->body;
	uint32_t pid = cursor_u32(&body), parent_pid = cursor_u32(&body);

	switch (record->header.type) {
	case PERF_RECORD_SAMPLE:
		return find_member(roster, origin->pid);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
			return true;
		return was_member(roster, pid, origin->time_ns);
	case PERF_RECORD_FORK:
		/* From a stranger, the child would inherit nothing in the place of its snapshot. */
		return was_member(roster, pid, origin->time_ns) &&
		       was_member(roster, parent_pid, origin->time_ns);
	case PERF_RECORD_COMM:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_NAMESPACES:
		return was_member(roster, pid, origin->time_ns);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return was_member(roster, origin->pid, origin->time_ns);
	default:
		return true;
	}
}

/* A process that was sampled was in the cgroup, even if it was there too briefly to be noticed. */
static void add_sampled(struct roster *roster, struct perf_data *data)
{
	struct cursor records = data->records;
	struct perf_record record;

	while (perf_data_next(data, &records, &record)) {
		if (record.header.type != PERF_RECORD_SAMPLE)
			continue;

		uint32_t pid = perf_data_origin(data, &record).pid;

		if (!find_member(roster, pid) && !key_set_has(&roster->own_pids, pid))
			roster_join(roster, pid);
	}
}

int roster_apply(struct roster *roster, const char *input, const char *output, struct error *error)
{
	_cleanup_(perf_data_deinit) struct perf_data data = {0};
	_cleanup_(perf_writer_deinit) struct perf_writer writer = {0};
	const struct snapshot *snapshot = roster->snapshots;
	struct perf_record record;
	int r = perf_data_init(&data, input, error);

	if (r < 0)
		return r;
	r = perf_writer_init(&writer, &data, output, error);
	if (r < 0)
		return r;
	if (roster->has_strangers)
		add_sampled(roster, &data);
	if (roster->failed)
		return error_no_memory(error);

	struct cursor records = data.records;

	while (perf_data_next(&data, &records, &record)) {
		struct perf_origin origin = perf_data_origin(&data, &record);

		/* What perf wrote of its own accord has no time, and stays first. */
		for (; snapshot && origin.time_ns; snapshot = snapshot->next)
			put_snapshot(&writer, snapshot);
		if (!roster->has_strangers || belongs(roster, &record, &origin))
			perf_writer_copy(&writer, &record);
	}
	return records.failed ? cursor_check(&records, error) : perf_writer_finish(&writer, error);
}
