/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The agent's maps and globals. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "records.h"

#define NAME_BYTES 256

/*
 * Only agent_cgroup.bpf.c and agent_perf_cgroup.bpf.c set this. A setting of the agent's would not
 * do: the code for cgroups is in most programs, and even dead code takes time to load.
 */
#ifndef FOLLOWS_CGROUP
#define FOLLOWS_CGROUP false
#endif

const volatile __u32 compiler_release = __clang_major__;

/* Set by the agent before loading. */
const volatile bool copies_counters;
const volatile bool lacks_prepare_exec;	 /* the kernel has no such tracepoint */
const volatile bool leaves_late;	 /* see send_early_stack() */
const volatile bool storage_can_be_busy; /* see check_storage() */
/* The followed cgroup's path below its mount point, in the form of a file record's path. */
const volatile char cgroup_names[MAX_PATH_BYTES];
const volatile __u32 cgroup_name_bytes;
const volatile __u32 cgroup_depth;
const volatile __u32 page_shift;
const volatile __u64 started_ns;
const volatile struct stock_formats formats;
const volatile __u32 variable_count;
const volatile struct {
	char text[MAX_VARIABLE_NAME_BYTES]; /* "NAME=" */
} variable_names[MAX_WATCHED_VARIABLES];

struct drops drops;
__u64 last_id;
__u64 deleted_parts;		 /* rises before each deletion from `parts` */
__u64 children_without_baseline; /* forked, and yet to run */
__u64 threads_in_exec;		 /* have called exec, and made no system call since */
__u64 open_invitations;		 /* the number of entries in `invitations` */
__u64 cgroup_top_id; /* of the cgroup at the mount point; 0 until every hook is attached */
__u32 pid_level;     /* of the agent's pid namespace */

/* Never written. Large map entries are made from this. */
struct chunk_sum empty_page;

/* The agent's own root and mounts. */
struct {
	__u64 mount_namespace, root_mount, root_entry;
} agent_mounts;

#define HASH(name, key_type, value_type, limit)                                                    \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__uint(max_entries, limit);                                                        \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/* Every bucket is set up at load, so larger tables would slow each start. */
HASH(groups, __u64, struct thread_group, 1 << 15);
HASH(spaces, __u64, struct space, MAX_SPACES);
HASH(mappings, struct mapping_key, struct mapping_block, MAX_MAPPING_BLOCKS);
HASH(seeds, __u32, struct seed, 1);
HASH(invitations, __u64, struct invitation, 1); /* by the address of the thread */
/*
 * The files whose layout the agent has been asked for. A placeholder in `layouts` would not do,
 * because replacing that entry with the answer would free memory that a hook may be reading.
 */
HASH(announced, struct file_key, __u8, 1 << 12);
HASH(layouts, struct file_key, struct file_layout, 1 << 15);
HASH(parts, struct part_key, struct part_entry, MAX_PART_ENTRIES);

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct member);
} members SEC(".maps");

/*
 * Scratch space: the working state of one hook. The kernel never has a program under way twice on
 * one CPU, so each hook has its own scratch space on each CPU.
 *
 * If this state were on the stack, the verifier would follow every value in it. Keeping the state
 * in a map, and passing functions only its id, makes loading quick. So many functions take their
 * arguments in fields of `struct hook_scratch`, and their comments say which fields they need.
 */
enum scratch_id {
	SCRATCH_FORK,
	SCRATCH_BIRTH,
	SCRATCH_EXEC,
	SCRATCH_LEAVE,
	SCRATCH_MMAP,
	SCRATCH_CALL,
	SCRATCH_SIGNAL,
	SCRATCH_MOVE,
	SCRATCH_ADOPT,
	SCRATCH_COUNT,
};

/* A search of an address space's tree of areas, for the first that is not below `address`. */
struct area_walk {
	__u64 mm;
	__u64 address;
	__u64 node; /* with its type in the low bits; 0 to begin at the root */
	__u64 last; /* the highest address that the node covers */
	__u32 index;
	__u32 is_finished;
};

/* A callback costs as much as several lines do, so a pass over a chunk takes a group at a time. */
#define GROUP_LINES 4
#define LINE_GROUPS (CHUNK_LINES / GROUP_LINES)

struct hook_scratch {
	/* The ids of the address space and the process that the hook is working on. */
	__u64 space;
	__u64 process;

	/* The snapshot being taken. */
	__u64 serial;
	__u32 stream;
	__u32 moment;
	__u32 flags;
	__u32 has_mappings; /* a mapping record has been sent */
	__u32 copied_files;
	__u64 page_table;
	struct extent window; /* the addresses that the system call names */
	__u64 name_hash;      /* of the file that a dump opens */
	__u64 path_address;   /* of that file's path, in the process */
	__u64 opening_flags;  /* enum dump_flags, for a dump that begins */
	__u64 caller;

	/* The file being copied. */
	struct mapping_record current;
	__u64 bias;	      /* its run-time addresses less its own addresses */
	struct extent unread; /* of the current range, at run-time addresses */
	__u32 wanted_modules; /* a bit for each; 0 when the file's layout is not known */
	__u32 send_zeros;
	__u32 skips_clean; /* pages that were never written are left out */
	__u32 waits_left;  /* steps that the range may still spend on pages that are migrating */

	/* The chunk in `record`: the lines that are not zero, and the bits that any word has. */
	__u8 kept_lines[CHUNK_LINES];
	__u64 kept_count;
	__u64 chunk_bits;

	/*
	 * Sparing chunks; see chunks.h. The first two are for the snapshot, the next for the file.
	 */
	__u32 holds_fingerprints;
	__u32 may_sum;
	__u64 uses_fingerprints;
	struct extent summable;
	__u64 fingerprint;
	__u64 stored_fingerprint;
	struct run_record run;
	struct sum_key sum_key;
	struct sum_key reserve_key; /* its other fields stay 0 */
	__u64 block;		    /* the next in a walk over an address space's fingerprints */

	/* What the latest lookup in the map `parts` has found. */
	struct part_entry entry;
	struct holder holder; /* the latest file that a dump's snapshot was narrowed in */

	/* Sending a part in a series. */
	__u32 next_span;
	__u32 is_sent;
	struct extent unsent;
	struct extent nonzero;

	/* The text being appended to `record`. */
	__u32 text_start; /* its offset */
	__u32 text_bytes;

	/* A walk up a path, which appends each name to the text. */
	__u64 path_entry;    /* a struct dentry */
	__u64 path_mount;    /* a struct vfsmount */
	__u64 last_name;     /* the address of the name that was appended last */
	__u32 path_is_whole; /* the walk has reached the root */

	/* Hashing a base name, from its end. */
	__u32 unhashed_bytes;

	/* Sending the bytes that a dump writes: the addresses that are left. */
	__u64 written_next;
	__u64 written_end;

	/* A search of an address space's slots. */
	__u32 found_slot;
	__u32 has_found_slot;

	/* Copying those slots to a forked child. */
	__u64 child_space;
	__u32 inherited_count;

	/* A walk over the environment. */
	__u64 variable_next;
	__u64 variables_end;
	__u32 variable_is_continued; /* the latest read ended in the middle of a string */
	__u32 variable_is_watched;
	__u32 tried_name; /* an index into `variable_names` */
	char variable_name[MAX_VARIABLE_NAME_BYTES];

	/* A walk over a process's threads. */
	__u64 thread_link;
	__u64 thread_list_head;
	__u64 activity; /* see others_activity() */
	__u32 thread_count;
	__u32 has_running_thread;

	/* A walk over the storage that all agents keep on a thread. */
	__u64 storage_link;
	__u64 newest_agent_ns;
	__u32 has_own_storage;

	/* A walk up the cgroups. */
	__u64 upper_cgroup;
	__u64 lower_cgroup; /* `cgroup_depth` levels below the upper one */
	__u32 cgroup_matches;

	/* A walk over a mount tree. */
	__u64 top_mount;
	__u64 next_mount;
	__u32 is_leaving_mount; /* all that is mounted on `next_mount` has been sent */
	__u32 mount_walk_has_failed;

	/* Taking in a process that has entered the cgroup; see newcomers.h. */
	__u64 task;
	struct invitation invitation;
	__u32 invited_count;

	/* Listing the files that such a process has loaded; see loaded.h. */
	struct area_walk areas;
	__u64 image_file; /* of current.mapping, while its areas are gathered */
	__u64 image_offset;
	__u32 image_count;
	__u32 has_data;
	__u32 has_seen_program;
	__u32 listing_has_failed;

	/* The `struct file` whose pages are being read; see page_cache.h. */
	__u64 cached_file;

	/* The stack being sent; see stacks.h. */
	struct stack_record stack;
	struct extent unsent_stack;
	__u32 sent_stack_bytes;
	__u32 knows_stack_top;

	/* Too large for the stack: a hook and all that it calls share 512 bytes. */
	struct space new_space;

	/* The record being built. The verifier cannot tell that text stops at MAX_TEXT_BYTES. */
	__u64 record[(256 + 2 * MAX_TEXT_BYTES) / 8];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_COUNT);
	__type(key, __u32);
	__type(value, struct hook_scratch);
} scratches SEC(".maps");

/* Declares `scratch`. The lookup cannot fail, but the verifier wants a `failure` to return. */
#define GET_SCRATCH(id, failure)                                                                   \
	__u32 scratch_key_ = (id);                                                                 \
	struct hook_scratch *scratch = bpf_map_lookup_elem(&scratches, &scratch_key_);             \
	if (!scratch)                                                                              \
	return failure

/* Stands for one hook on one CPU, so the records of one stream are never mixed with others'. */
static __always_inline __u32 stream_of(__u32 scratch_id)
{
	return bpf_get_smp_processor_id() * SCRATCH_COUNT + scratch_id;
}

/* Keeps the compiler from dropping a bound that the verifier needs. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

/*
 * The result of a bpf_loop() callback, which the verifier must see to be 0 or 1. It knows nothing
 * of what a global function returns, while clang 18 and later do, and would drop the comparison.
 */
static __always_inline long stop_if(int condition)
{
	OPAQUE(condition);
	return condition != 0;
}

/*
 * The kernel's memory is read in two ways. From a pointer whose type the verifier knows, such as
 * the current task, a plain `->` does it in one instruction, and gives 0 behind a NULL. Any other
 * address needs BPF_CORE_READ(), which takes seven.
 */

/* A kernel pointer as a plain number, on which the verifier allows any arithmetic. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

static __always_inline __u64 next_id(void)
{
	return __sync_fetch_and_add(&last_id, 1) + 1;
}

/* Tells the agent that a map was full or an event was missed, which makes the run incomplete. */
static __always_inline void count_lost_state(void)
{
	__sync_fetch_and_add(&drops.state, 1);
}

/* NULL when the task is not in the tree. Storage alone may be just a claim; see claim_process(). */
static __always_inline struct member *member_of(struct task_struct *task)
{
	struct member *member = bpf_task_storage_get(&members, task, 0, 0);

	return member && member->process ? member : NULL;
}

/* A slot that has never been used is NULL, or all zeros. */
static __always_inline struct mapping *mapping_at(__u64 space, __u64 slot)
{
	struct mapping_key key = {space, slot / SLOTS_PER_BLOCK};
	struct mapping_block *block = bpf_map_lookup_elem(&mappings, &key);

	return block ? &block->slots[slot % SLOTS_PER_BLOCK] : NULL;
}

/* As mapping_at(), but NULL only when the map is full. */
static __always_inline struct mapping *make_slot(__u64 space, __u64 slot)
{
	struct mapping_key key = {space, slot / SLOTS_PER_BLOCK};
	struct mapping *mapping = mapping_at(space, slot);

	if (mapping)
		return mapping;
	bpf_map_update_elem(&mappings, &key, &empty_page, BPF_NOEXIST);
	return mapping_at(space, slot);
}

/* Also deletes the other slots of its block. */
static __always_inline long delete_slot(__u64 space, __u64 slot)
{
	struct mapping_key key = {space, slot / SLOTS_PER_BLOCK};

	return bpf_map_delete_elem(&mappings, &key);
}

static __always_inline __u32 number_of_pid(const struct pid *pid)
{
	int number = 0;

	/* A `struct upid` is a number and a pointer. */
	bpf_probe_read_kernel(&number, sizeof(number),
			      (char *)(__u64)pid + bpf_core_field_offset(struct pid, numbers) +
				      16 * (__u64)(pid_level & 63));
	return number;
}

/* The pid of the task's process in the agent's pid namespace; 0 when it has none there. */
static __always_inline __u32 pid_of(struct task_struct *task)
{
	struct pid *pid = task->group_leader->thread_pid;

	return pid->level >= pid_level ? number_of_pid(pid) : 0;
}

/* As pid_of(), but slower, for a task that is known only by its address. */
static __always_inline __u32 pid_at(__u64 address)
{
	struct task_struct *task = (void *)address;
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);

	return BPF_CORE_READ(pid, level) >= pid_level ? number_of_pid(pid) : 0;
}

static __always_inline void fill_head(struct record_head *head, enum record_type type,
				      struct task_struct *task, __u64 process)
{
	head->type = type;
	head->pid = pid_of(task);
	head->process = process;
	head->time_ns = bpf_ktime_get_ns();
}
