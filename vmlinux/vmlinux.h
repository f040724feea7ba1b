/*
 * The kernel types that the BPF programs use, with only the fields that they use. libbpf relocates
 * each access against the running kernel (CO-RE), so neither order nor padding matters here.
 */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef signed char __s8;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

#define true 1
#define false 0

enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PROG_ARRAY = 3,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
};

enum {
	BPF_ANY = 0,
	BPF_NOEXIST = 1,
	BPF_F_NO_PREALLOC = 1,
	BPF_F_MMAPABLE = 1 << 10,
	BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_RB_AVAIL_DATA = 0,
	BPF_RB_RING_SIZE = 1,
};

enum pageflags {
	PG_uptodate,
};

struct bpf_dynptr {
	__u64 opaque[2];
};

#define MMF_UNSTABLE 22

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_arm64
struct user_pt_regs {
	__u64 regs[31];
	__u64 sp;
	__u64 pc;
};

struct pt_regs {
	__u64 regs[31];
	__u64 sp;
	__u64 pc;
	__u64 orig_x0;
	__s32 syscallno;
};
#else
struct pt_regs {
	unsigned long bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
};
#endif

struct list_head {
	struct list_head *next;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct pid {
	unsigned int level;
	struct upid {
		int nr;
	} numbers[1];
};

struct qstr {
	__u32 len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct list_head mnt_mounts;
	struct list_head mnt_child;
};

struct mnt_namespace {
	__u64 event;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct super_block {
	__u32 s_dev;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode {
	struct super_block *i_sb;
	unsigned short i_mode;
	struct {
		__u32 val;
	} i_uid;
	unsigned long i_ino;
	__u32 i_rdev;
	long long i_size;
	__u32 i_generation;
	__s64 i_mtime_sec;
	__u32 i_mtime_nsec;
	__s64 i_ctime_sec;
	__u32 i_ctime_nsec;
};

/* Up to Linux 6.6, and 6.5 for the time of change. */
struct inode___6_6 {
	struct timespec64 i_mtime;
	struct timespec64 i_ctime;
};

/* From then to Linux 6.10. */
struct inode___6_10 {
	struct timespec64 __i_mtime;
	struct timespec64 __i_ctime;
};

struct page {
	unsigned long private;
};

struct folio {
	struct address_space *mapping;
	unsigned long index;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

struct xarray {
	void *xa_head;
};

struct address_space {
	struct xarray i_pages;
};

struct file {
	struct address_space *f_mapping;
	struct path f_path;
	struct inode *f_inode;
	unsigned int f_flags;
	long long f_pos;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct fs_struct {
	struct path root;
	struct path pwd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct maple_range_64 {
	unsigned long pivot[1];
	void *slot[1];
};

struct maple_arange_64 {
	void *slot[1];
};

struct maple_tree {
	void *ma_root;
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long start_code, start_data, end_data, start_stack;
	unsigned long arg_start, arg_end, env_start, env_end;
	struct file *exe_file;
	struct {
		void *vdso;
	} context;
	struct list_head mmlist;
	unsigned long ksm_rmap_items; /* with CONFIG_KSM */
	struct {
		unsigned long pgd;
	} * pgd;
	struct {
		unsigned long __mm_flags[1];
	} flags;
};

/* Up to Linux 6.17. */
struct mm_struct___6_17 {
	unsigned long flags;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct rw_semaphore {
	struct {
		__s64 counter;
	} owner;
};

struct signal_struct {
	struct rw_semaphore exec_update_lock;
	struct list_head thread_head;
	int group_exit_code;
	unsigned int flags;
	unsigned long maxrss;
	struct mm_struct *oom_mm;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct thread_info {
	__u32 status;
};

struct bpf_local_storage {
	struct hlist_head list;
};

struct bpf_local_storage_data {
	__u8 data[0];
};

struct bpf_local_storage_elem {
	struct hlist_node snode;
	struct bpf_local_storage_data sdata;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct task_struct {
	struct thread_info thread_info;
	void *stack;
	unsigned int flags;
	int pid;
	int tgid;
	int exit_code;
	struct sched_entity se;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct task_struct *real_parent;
	struct completion *vfork_done;
	struct list_head thread_node;
	unsigned long nvcsw, nivcsw;
	int on_cpu;
	unsigned long sas_ss_sp, sas_ss_size;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct bpf_local_storage *bpf_storage;
};

struct trace_event_raw_sched_process_fork {
	int child_pid;
};

struct trace_event_raw_mmap_lock {
	struct mm_struct *mm;
};

struct trace_event_raw_vm_unmapped_area {
	unsigned long addr;
};

struct trace_event_raw_sys_enter {
	long id;
};

struct trace_event_raw_signal_deliver {
	int sig;
	unsigned long sa_handler;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop
