// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The collector's hooks. They follow one process tree, and copy its counters out of each address
 * space just before they vanish or stop being its own.
 *
 * A thread belongs to the tree when it has task storage, which it gets from its parent, so pid
 * namespaces, daemons and reused pids make no difference. Every hook first asks for that storage,
 * and reads nothing of a task that has none.
 *
 * Where two programs do one job, the agent loads whichever the kernel takes.
 */
#include "command.h"
#include "spaces.h"
#include "stock.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define PF_EXITING 0x4
#define SIGNAL_GROUP_EXIT 0x4

/* The agent runs this once, in its own context. */
SEC("raw_tp")
int calibrate(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	pid_level = task->thread_pid->level;
	remember_view(task);
#ifdef __TARGET_ARCH_x86
	find_direct_map(task, context);
#endif
	return 0;
}

static __always_inline struct member *create_member(struct task_struct *task)
{
	struct member *member =
		bpf_task_storage_get(&members, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (member)
		member->head = (struct member_head){MEMBER_MARK, copies_counters ? started_ns : 0};
	else
		count_lost_state();
	return member;
}

static __always_inline void start_process(struct task_struct *task, struct member *member,
					  __u64 parent)
{
	struct group group = {.threads = 1};
	struct fork_record record = {.parent = parent};
	__u64 id = next_id();

	if (bpf_map_update_elem(&groups, &id, &group, BPF_NOEXIST))
		count_lost_state();
	member->process = id;
	fill_head(&record.head, RECORD_FORK, task, id);
	emit(&record, sizeof(record), RECORD_FORK);
}

/* False when another hook has got to the thread first. */
static __always_inline bool join_process(struct member *member, __u64 process)
{
	struct group *group = bpf_map_lookup_elem(&groups, &process);

	if (!group || __sync_val_compare_and_swap(&member->process, 0, process))
		return false;
	__sync_fetch_and_add(&group->threads, 1);
	return true;
}

static __always_inline void join_space(struct member *member, __u64 id)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &id);

	if (space) {
		__sync_fetch_and_add(&space->users, 1);
		member->space = id;
	}
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf(), *child = (void *)context[1];
	struct member *parent = member_of(task), *member = parent ? create_member(child) : NULL;

	if (!member)
		return 0;

	struct space *space = bpf_map_lookup_elem(&spaces, &parent->space);

	if (space)
		space->birth_stack = 0;
	if (child->tgid != task->tgid)
		start_process(child, member, parent->process);
	else if (!join_process(member, parent->process))
		return 0;
	if (BPF_CORE_READ(child, mm) == BPF_CORE_READ(task, mm)) {
		join_space(member, parent->space);
		return 0;
	}

	OPEN_DESK(DESK_FORK, 0);
	if (!space)
		return 0;
	desk->space = parent->space;
	desk->process = parent->process;
	copy_space(desk, task, space, member);
	if (member->needs_baseline)
		__sync_fetch_and_add(&unborn_children, 1);
	return 0;
}

/* In the child, not in its parent, whose other threads count on while it forks. */
static __always_inline int take_baseline(void)
{
	struct member *member = unborn_children ? member_of(bpf_get_current_task_btf()) : NULL;

	if (!member || !member->needs_baseline)
		return 0;
	member->needs_baseline = false;
	__sync_fetch_and_sub(&unborn_children, 1);

	OPEN_DESK(DESK_BIRTH, 0);
	desk->space = member->space;
	desk->process = member->process;
	take_snapshot(DESK_BIRTH, MOMENT_BIRTH, 0);

	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (space)
		space->awaits_baseline = false;
	return 0;
}

SEC("raw_tp/sched_exit_tp")
int on_birth(void *context)
{
	return take_baseline();
}

SEC("fexit/schedule_tail")
int on_birth_traced(void *context)
{
	return take_baseline();
}

static __always_inline void forget_exec_call(struct member *member)
{
	if (member->has_called_exec)
		__sync_fetch_and_sub(&threads_in_exec, 1);
	member->has_called_exec = false;
}

/* A failed exec is over by the thread's next call, and with it the reset by a wrapper. */
static __always_inline void end_failed_exec(__u32 desk_id, struct member *member)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);

	if (space && member->has_called_exec && member->exec_activity &&
	    member->exec_activity != others_activity(desk_id, space->users))
		space->flags |= SNAPSHOT_RACED_EXEC;
	forget_exec_call(member);
}

static __always_inline int prepare_exec(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		return 0;

	OPEN_DESK(DESK_PREPARE_EXEC, 0);
	forget_exec_call(member);
	leave_space(DESK_PREPARE_EXEC, desk, task, member, MOMENT_EXEC);
	return 0;
}

SEC("raw_tp/sched_prepare_exec")
int on_prepare_exec(void *context)
{
	return prepare_exec();
}

SEC("fentry/begin_new_exec")
int on_prepare_exec_traced(void *context)
{
	return prepare_exec();
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member && follows_cgroup && bpf_current_task_under_cgroup(&cgroup, 0) == 1) {
		member = create_member(task);
		if (member)
			start_process(task, member, 0);
	}
	if (!member)
		return 0;

	OPEN_DESK(DESK_EXEC, 0);
	desk->process = member->process;
	report_exec(desk, task);
	/* The hook before the exec did not run. */
	if (member->space)
		count_lost_state();
	if (copies_counters)
		member->space = start_space(desk, task);
	member->loading_slot = 0;
	member->pid_caller = 0;
	member->merge_size = 0;
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		return 0;

	OPEN_DESK(DESK_EXIT, 0);
	if (copies_counters) {
		end_failed_exec(DESK_EXIT, member);
		leave_space(DESK_EXIT, desk, task, member, MOMENT_EXIT);
	}

	/* Counted here, after the snapshot, so that the exit record is the process's last. */
	struct group *group = bpf_map_lookup_elem(&groups, &member->process);
	struct signal_struct *signal = task->signal;
	struct exit_record record = {0};

	if (!group)
		return 0;
	__sync_fetch_and_add(&group->cpu_ns, task->se.sum_exec_runtime);
	if (__sync_fetch_and_sub(&group->threads, 1) != 1)
		return 0;
	fill_head(&record.head, RECORD_EXIT, task, member->process);
	record.cpu_ns = group->cpu_ns;
	record.peak_pages = signal->maxrss;
	record.status = signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code
							  : task->group_leader->exit_code;
	record.out_of_memory = BPF_CORE_READ(signal, oom_mm) != NULL;
	emit(&record, sizeof(record), RECORD_EXIT);
	bpf_map_delete_elem(&groups, &member->process);
	return 0;
}

static __always_inline void follow_private_mmap(struct desk *desk, struct task_struct *task,
						struct member *member, struct space *space,
						const __u64 arguments[5])
{
	__u64 flags = arguments[3];
	struct file *file = flags & MAP_ANONYMOUS ? NULL : (void *)file_of_fd(task, arguments[4]);

	if (!(flags & MAP_FIXED)) {
		member->loading_slot = 0;
		return;
	}
	if (!(arguments[2] & PROT_WRITE))
		return;

	struct mapping *loading = mapping_at(desk->space, member->loading_slot - 1);

	if (loading && loading->anchor && desk->window.start >= loading->writable.start &&
	    (file ? BPF_CORE_READ(file, f_inode, i_ino) == loading->file.inode
		  : desk->window.start <= loading->writable.end)) {
		if (desk->window.end > loading->writable.end)
			loading->writable.end = desk->window.end;
	} else if (file) {
		add_library(desk, task, member, space, file);
	}
}

static __always_inline void follow_mmap(struct desk *desk, struct task_struct *task,
					struct member *member, struct space *space,
					const __u64 arguments[5])
{
	if (!(arguments[3] & MAP_SHARED))
		return follow_private_mmap(desk, task, member, space, arguments);

	struct file *file =
		arguments[3] & MAP_ANONYMOUS ? NULL : (void *)file_of_fd(task, arguments[4]);

	if (!file || !space->slot_count)
		return;
	if (arguments[3] & MAP_FIXED) {
		if (arguments[2] & PROT_WRITE)
			follow_sharing(desk, task, space, file);
		return;
	}

	enum moment moment = follow_shared_mmap(space, file, arguments);

	if (moment == MOMENT_COUNT)
		return;

	struct merge merge = new_merge(DESK_MMAP, task, space, file);

	if (take_snapshot(DESK_MMAP, moment, 0)) {
		merge.id = desk->serial;
		space->merge = merge;
		member->merge_size = merge.size;
	}
}

static __always_inline void follow_munmap(struct task_struct *task, struct member *member,
					  struct space *space, const __u64 arguments[5])
{
	bool is_own_mapping = member->merge_size == arguments[1];
	bool is_followed = is_own_mapping && space->merge.thread == (__u32)task->pid;
	bool was_merge = is_own_mapping && is_raw_profile(arguments[0]);

	if (is_followed)
		space->merge.address = arguments[0];
	/* Another thread's mapping has taken its place. */
	if (was_merge && !is_followed)
		count_lost_state();
	take_snapshot(DESK_MMAP, was_merge && is_followed ? MOMENT_MERGE_END : MOMENT_UNMAP, 0);
	if (was_merge) {
		space->profile_file = space->merge.file;
		space->flags |= SNAPSHOT_HAS_MERGED;
	}
	if (is_own_mapping)
		member->merge_size = 0;
	if (is_followed)
		space->merge.thread = 0;
}

/*
 * Fires before mmap and munmap change anything. Before Linux 6.16, where sched_process_exit comes
 * after the memory is gone, it is also the last hook of an exiting task to see it.
 */
SEC("raw_tp/mmap_lock_start_locking")
int on_mmap_lock(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call call = current_call(task);
	bool is_exiting = task->flags & PF_EXITING;
	struct member *member =
		is_exiting || call == CALL_MMAP || call == CALL_MUNMAP ? member_of(task) : NULL;
	struct space *space = member ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;
	__u64 arguments[5];

	if (!space || context[0] != (__u64)BPF_CORE_READ(task, mm))
		return 0;

	OPEN_DESK(DESK_MMAP, 0);
	if (is_exiting) {
		end_failed_exec(DESK_MMAP, member);
		leave_space(DESK_MMAP, desk, task, member, MOMENT_EXIT);
		return 0;
	}
	read_arguments(task, arguments);
	desk->space = member->space;
	desk->process = member->process;
	desk->window = (struct extent){arguments[0], PAGE_UP(arguments[0] + arguments[1])};
	if (call == CALL_MUNMAP)
		follow_munmap(task, member, space, arguments);
	else
		follow_mmap(desk, task, member, space, arguments);
	return 0;
}

/* Where a merge's file gets mapped, for the case that the process ends in the middle of it. */
SEC("raw_tp/vm_unmapped_area")
int on_room_found(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);
	struct space *space = member ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;

	if (space && space->merge.thread == (__u32)task->pid && !space->merge.address)
		space->merge.address = context[0];
	return 0;
}

static __always_inline enum moment follow_call(struct desk *desk, struct task_struct *task,
					       struct space *space, enum call call)
{
	struct pieces pieces;
	__u64 arguments[5];

	read_arguments(task, arguments);
	switch (call) {
	case CALL_OPEN:
	case CALL_OPENAT:
		return follow_open(desk, task, space,
				   call == CALL_OPEN ? arguments[0] : arguments[1],
				   call == CALL_OPEN ? arguments[1] : arguments[2]);
	case CALL_READ:
		follow_read(desk, task, &space->dump, arguments[0]);
		return MOMENT_COUNT;
	case CALL_WRITEV:
	case CALL_WRITE:
		pieces = pieces_of(task, call, arguments);
		return follow_write(desk, task, space, arguments[0], &pieces);
	case CALL_CLOSE:
		return follow_close(desk, task, space, arguments[0]);
	case CALL_EXEC:
		return MOMENT_EXEC_CALL;
	default:
		return MOMENT_COUNT;
	}
}

/* Takes the snapshot that a call asks for, and then brings the address space's state up to date. */
static __always_inline void snapshot_at_call(struct desk *desk, struct task_struct *task,
					     struct member *member, struct space *space,
					     enum moment moment)
{
	/* Before the snapshot, so that a thread that runs while it is taken is noticed. */
	__u64 activity = others_activity(DESK_CALL, space->users);
	bool has_copied = take_snapshot(DESK_CALL, moment, 0);

	if (moment == MOMENT_DUMP_END) {
		space->dump.file = 0;
		space->dump.thread = 0;
	} else if (moment == MOMENT_DUMP_BEGIN && has_copied) {
		space->dump = (struct dump){.id = desk->serial,
					    .name_hash = desk->name_hash,
					    .activity = activity,
					    .thread = task->pid,
					    .flags = desk->copied_files > 1 ? DUMP_IS_DISPUTED : 0};
	} else if (moment == MOMENT_EXEC_CALL && has_copied) {
		space->flags &= ~SNAPSHOT_RACED_EXEC;
		member->exec_activity = activity;
		member->has_called_exec = true;
		__sync_fetch_and_add(&threads_in_exec, 1);
	}
}

/* Runs for every system call on the machine, and leaves most of them after one look at a table. */
SEC("raw_tp/sys_enter")
int on_call(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call call = call_of(task, context[1]);
	struct member *member = call >= CALL_GETPID || threads_in_exec ? member_of(task) : NULL;

	/* A search of PATH is one attempt after another, with nothing counted in between. */
	if (!member || (call == CALL_EXEC && member->has_called_exec))
		return 0;
	if (member->has_called_exec)
		end_failed_exec(DESK_CALL, member);

	struct space *space =
		call >= CALL_GETPID ? bpf_map_lookup_elem(&spaces, &member->space) : NULL;

	if (!space || !space->slot_count)
		return 0;

	OPEN_DESK(DESK_CALL, 0);
	space->birth_stack = 0;
	desk->space = member->space;
	desk->process = member->process;
	desk->caller = member->pid_caller;
	member->pid_caller = call == CALL_GETPID ? leaf_caller(task) : 0;

	enum moment moment = follow_call(desk, task, space, call);

	if (moment != MOMENT_COUNT)
		snapshot_at_call(desk, task, member, space, moment);
	return 0;
}

/* Takes in the threads of the processes that the agent has listed in `seeds`. */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || (task->flags & PF_EXITING))
		return 0;

	__u32 pid = pid_of(task);
	const struct seed *seed = bpf_map_lookup_elem(&seeds, &pid);
	struct member *member =
		seed && seed->start_code == task->mm->start_code ? create_member(task) : NULL;

	if (!member || !join_process(member, seed->process))
		return 0;
	join_space(member, seed->space);

	struct space *space = bpf_map_lookup_elem(&spaces, &seed->space);

	if (space && has_other_view(task))
		space->flags |= SNAPSHOT_STARTED_IN_OTHER_VIEW;
	return 0;
}
