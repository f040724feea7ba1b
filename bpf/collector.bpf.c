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
#include "syscall.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define PF_EXITING 0x4
#define SIGNAL_GROUP_EXIT 0x4

/* The agent runs this once, in its own context. */
SEC("raw_tp")
int calibrate(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	pid_level = task->thread_pid->level;
#ifdef __TARGET_ARCH_x86
	find_direct_map(task, context);
#endif
	return 0;
}

static __always_inline struct member *create_member(struct task_struct *task)
{
	struct member *member =
		bpf_task_storage_get(&members, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!member)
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
	member->first_root = parent->first_root;
	if (child->tgid != task->tgid)
		start_process(child, member, parent->process);
	else if (!join_process(member, parent->process))
		return 0;
	if (BPF_CORE_READ(child, mm) == BPF_CORE_READ(task, mm)) {
		join_space(member, parent->space);
		return 0;
	}

	OPEN_DESK(DESK_FORK, 0);
	const struct space *space = bpf_map_lookup_elem(&spaces, &parent->space);

	if (!space)
		return 0;
	desk->process = member->process;
	member->space = copy_space(desk, parent->space, space->slot_count);
	if (desk->used) {
		member->needs_baseline = true;
		__sync_fetch_and_add(&unborn_children, 1);
	}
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

static __always_inline int prepare_exec(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		return 0;

	OPEN_DESK(DESK_PREPARE_EXEC, 0);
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
	if (copies_counters) {
		member->first_root = (__u64)BPF_CORE_READ(task, fs, root.dentry);
		member->space = start_space(desk, task);
	}
	member->loading_slot = 0;
	member->locked_file = 0;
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
	if (copies_counters)
		leave_space(DESK_EXIT, desk, task, member, MOMENT_EXIT);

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

static __always_inline void follow_mmap(struct desk *desk, struct task_struct *task,
					struct member *member, const __u64 arguments[5])
{
	struct space *space = bpf_map_lookup_elem(&spaces, &desk->space);
	__u64 flags = arguments[3];
	struct file *file = flags & MAP_ANONYMOUS ? NULL : (void *)file_of_fd(task, arguments[4]);

	if (!space)
		return;
	if (flags & MAP_SHARED) {
		if (!file || !(arguments[2] & PROT_WRITE))
			return;
		if (recognize(desk, file) == STOCK_UNNAMED)
			take_snapshot(DESK_MMAP, MOMENT_ELSEWHERE, 0);
		else if (flags & MAP_FIXED)
			bpf_loop(space->slot_count, mark_shared, &desk, 0);
		return;
	}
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
	struct member *member = is_exiting || call != CALL_OTHER ? member_of(task) : NULL;
	__u64 arguments[5];

	if (!member || !member->space || context[0] != (__u64)BPF_CORE_READ(task, mm))
		return 0;

	OPEN_DESK(DESK_MMAP, 0);
	if (is_exiting) {
		leave_space(DESK_MMAP, desk, task, member, MOMENT_EXIT);
		return 0;
	}
	read_arguments(task, arguments);
	desk->space = member->space;
	desk->process = member->process;
	desk->window = (struct extent){arguments[0], PAGE_UP(arguments[0] + arguments[1])};
	if (call == CALL_MUNMAP)
		take_snapshot(DESK_MMAP, MOMENT_UNMAP, 0);
	else
		follow_mmap(desk, task, member, arguments);
	return 0;
}

/*
 * libgcov locks one file for each object, so it gets only that object's counters copied. The first
 * file of a dump gets them all, which lets the agent see whether they have been reset.
 */
static __always_inline void snapshot_at_lock(__u32 desk_id, struct task_struct *task,
					     struct member *member, bool is_locking)
{
	OPEN_DESK(desk_id, );
	struct space *space = bpf_map_lookup_elem(&spaces, &member->space);
	struct file *file = (void *)member->locked_file;
	enum stock_file kind = space && space->slot_count ? recognize(desk, file) : STOCK_NONE;
	__u32 flags = 0;

	if (!is_locking || kind == STOCK_NONE)
		member->locked_file = 0;
	if (!space || kind == STOCK_NONE)
		return;
	if (kind == STOCK_NAMED) {
		space->first_lock = space->first_lock ?: desk->name_hash;
		flags = SNAPSHOT_NAMED_LOCK;
		if (!is_locking || space->first_lock != desk->name_hash)
			flags |= SNAPSHOT_PARTIAL;
		if (member->first_root &&
		    member->first_root != (__u64)BPF_CORE_READ(task, fs, root.dentry) &&
		    BPF_CORE_READ(file, f_path.mnt) == BPF_CORE_READ(task, fs, root.mnt))
			flags |= SNAPSHOT_NEW_ROOT;
	}
	desk->space = member->space;
	desk->process = member->process;
	desk->lock_file = (__u64)file;
	take_snapshot(desk_id, is_locking ? MOMENT_LOCK : MOMENT_UNLOCK, flags);
}

SEC("raw_tp/fcntl_setlk")
int on_lock(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);
	__u64 arguments[5];
	short type = 0;

	if (!member || (int)context[2])
		return 0;
	read_arguments(task, arguments);
	if (((int)arguments[1] != F_SETLKW && (int)arguments[1] != F_SETLKW64) ||
	    bpf_probe_read_user(&type, sizeof(type), (void *)arguments[2]))
		return 0;

	__u64 file = file_of_fd(task, arguments[0]);

	if (type == F_WRLCK ? member->locked_file : type != F_UNLCK || member->locked_file != file)
		return 0;
	member->locked_file = file;
	member->locked_inode = context[0];
	snapshot_at_lock(DESK_LOCK, task, member, type == F_WRLCK);
	return 0;
}

SEC("raw_tp/locks_remove_posix")
int on_unlock(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (member && member->locked_file && member->locked_inode == context[0])
		snapshot_at_lock(DESK_UNLOCK, task, member, false);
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

	if (member && join_process(member, seed->process))
		join_space(member, seed->space);
	return 0;
}
