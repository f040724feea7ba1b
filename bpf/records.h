/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The records that the BPF programs send to the agent through the ring. */
#pragma once

#include "maps.h"

enum record_type {
	RECORD_FORK = 1,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_FILE,
	RECORD_FILE_CHUNK,
	RECORD_FILE_END,
	RECORD_MAPPING,
	RECORD_CHUNK,
	RECORD_SNAPSHOT,
	RECORD_SHARING,
	RECORD_WRITTEN,
	RECORD_MOUNT,
	RECORD_NEWCOMER,
	RECORD_SIGNAL,
	RECORD_SALVAGE,
	RECORD_STACK,
	/* The parts of a stack, which come before its stack record. */
	RECORD_REGISTERS,
	RECORD_AREA,
	RECORD_STACK_MEMORY,
	RECORD_RUN,
	RECORD_MIRROR,
	RECORD_SERIES,
};

struct record_head {
	__u32 type;
	__u32 pid; /* in the agent's pid namespace */
	__u64 process;
	__u64 time_ns;
};

struct new_process_record {
	struct record_head head; /* of the child */
	__u64 parent;		 /* 0 when it joins the tree from outside */
};

enum newcomer_event {
	NEWCOMER_ARRIVED,
	NEWCOMER_INHERITED, /* it is a plain fork, and has `file` from its parent */
	NEWCOMER_UNLISTED,  /* its files could not be listed */
};

/* About a process that has entered the agent's cgroup from outside. */
struct newcomer_record {
	struct record_head head;
	__u32 event;
	__u32 parent_pid;
	__u64 space; /* on arrival; 0 when it has none that is followed */
	struct file_key file;
};

/*
 * One mount of a process, before the exec record that it belongs to. The text has two paths in the
 * form of a file record's: of the mount's root within its file system, and of its mount point from
 * the top of the namespace. The first record of a table is for the process's root directory.
 */
struct mount_record {
	struct record_head head;
	__u64 id;
	__u64 parent_id; /* 0 in the first */
	__u32 device;	 /* in the kernel's encoding */
	__u32 root_bytes;
	__u32 point_bytes;
	char text[];
};

/* The root and the mounts that a program starts with. */
enum exec_mounts {
	MOUNTS_OF_AGENT,
	MOUNTS_UNCHANGED, /* since the last exec record of the process or its ancestors */
	MOUNTS_CHROOT,	  /* the agent's mounts, below the directory of the one mount record */
	MOUNTS_LISTED,	  /* those of the mount records */
	MOUNTS_NOT_KNOWN,
};

/* The arguments, then "NAME=value" for each watched variable, all ending in NUL. */
struct exec_record {
	struct record_head head;
	__u32 command_bytes;
	__u32 text_bytes;
	__u32 mounts;  /* enum exec_mounts */
	__u32 is_exec; /* 0 when the record tells what a newcomer is running already */
	char text[];
};

struct exit_record {
	struct record_head head;
	__u64 cpu_ns;
	__u64 peak_pages;
	__s32 status; /* as from wait() */
	__u32 out_of_memory;
};

/*
 * Asks the agent for a file's layout. The path runs backwards: it is the names from the file up to
 * the root of its file system, each ending in NUL.
 */
struct file_record {
	struct record_head head;
	struct file_key file;
	__u64 address; /* somewhere in its mapping */
	__u32 anchor_kind;
	__u32 path_bytes;
	__u32 stream;
	__u16 has_copy; /* the stream goes on with the file's chunks, and then a file end record */
	__u16 is_fresh; /* so only the copy is sure to be what was loaded; see new_files.h */
	char path[];
};

struct file_chunk_record {
	__u32 type;
	__u32 stream;
	__u64 offset;
	__u8 bytes[CHUNK_BYTES];
};

struct file_end_record {
	__u32 type;
	__u32 stream;
	__u32 mode;
	__u32 owner;
	__u32 is_same_file; /* the chunks are from the record's file, which is unchanged */
	__u32 padding;
};

/* A process maps a file, shared and writable, over some of a module's memory: perhaps a region. */
struct sharing_record {
	struct record_head head;
	struct mapping mapping;
	struct extent window;
	__u64 inode;
};

/* The next bytes that are written in a dump with DUMP_IS_DISPUTED. */
struct written_record {
	__u32 type;
	__u32 size;
	__u64 space;
	__u8 bytes[];
};

/* The steps of one profile that a stock runtime writes to /dev/null; see salvage.h. */
enum salvage_event {
	SALVAGE_BEGIN,
	SALVAGE_MAPPING,   /* `bytes` is the struct mapping of a file that may have written it */
	SALVAGE_BYTES,	   /* `bytes` are its next `size` bytes */
	SALVAGE_UNTOUCHED, /* its next `size` bytes are what the loader has put at `address` */
	SALVAGE_END,	   /* `size` bytes were written in all */
};

struct salvage_record {
	__u32 type;
	__u32 event;
	__u64 space;
	__u64 address;
	__u64 size;
	__u64 bytes[];
};

/*
 * A snapshot is sent as several records: for each file a mapping record and then its chunk and run
 * records, and last a snapshot record. Snapshots interleave in the ring, so each record names its
 * stream, which stands for one hook on one CPU. `serial` tells one snapshot from the next.
 */
struct mapping_record {
	__u32 type;
	__u32 stream;
	__u64 serial;
	struct mapping mapping;
	struct extent copied; /* nothing outside this was looked at */
	/* libgcov's state, which may lie outside `copied`. 0 and -1 when it was not read. */
	__u64 list;
	__s32 dump_flags;
	/* In a dump: BPF could not narrow `copied` to the parts with this name; see dumps.h. */
	__u32 lacks_index;
	__u64 name_hash;
	__u64 mirror; /* the address space, if its fingerprints are in use; or 0 */
	__u64 flags;  /* the snapshot's, so far */
};

struct chunk_record {
	__u32 type;
	__u32 stream;
	__u64 address;
	__u64 line_mask;	/* the lines that follow; the others are zero */
	__u32 unreadable;	/* the chunk may hold counts, but could not be read */
	__u32 is_fingerprinted; /* so later snapshots may repeat it */
	__u64 lines[][LINE_BYTES / 8];
};

enum run_kind {
	RUN_NONE,
	RUN_REPEATED, /* each is as the latest fingerprinted chunk at its address */
	RUN_SUMMED,
};

/* Consecutive chunks whose content is not sent. */
struct run_record {
	__u32 type;
	__u32 stream;
	__u64 address;
	__u32 count;
	__u32 kind;
};

/* A forked child begins with its parent's fingerprints. */
struct mirror_record {
	__u32 type;
	__u32 padding;
	__u64 space;
	__u64 child_space;
};

/*
 * A piece of a snapshot in a series; see series.h. What lies in `copied` and in no piece is zero,
 * or is of no part with the dump's name. At an opening, the path follows the last piece's words.
 */
struct series_record {
	__u32 type;
	__u32 moment;
	__u64 space;
	__u64 series;
	__u64 serial;
	struct extent copied;
	struct dump dump;
	__u32 flags;
	__u8 dump_flags;
	__u8 is_last;
	__u16 size; /* of `words`, in bytes */
	__u64 address;
	__u64 words[];
};

/* Why a snapshot is taken. Code compares these by their order. */
enum moment {
	/* The last snapshot of a module in an address space. */
	MOMENT_EXIT,
	MOMENT_EXEC,
	MOMENT_UNMAP,

	MOMENT_BIRTH,	  /* a forked child, before it runs */
	MOMENT_EXEC_CALL, /* if exec fails, GCC's wrapper resets the counters */
	/* Around what may be a dump: libgcov adds one file into memory, and writes it. */
	MOMENT_DUMP_BEGIN,
	MOMENT_DUMP_END,
	/* Around what may be a merge, as by LLVM. The end is sent only if it really was a merge. */
	MOMENT_MERGE_BEGIN,
	MOMENT_MERGE_END,
	MOMENT_WRITE, /* of an LLVM profile, which a reset may follow */

	/* These list modules, but copy no counters. */
	MOMENT_FORK,	  /* in the parent */
	MOMENT_ELSEWHERE, /* LLVM's runtime maps its file, to count in it */

	MOMENT_FORK_CALL, /* only brings the parent's fingerprints up to date */
	MOMENT_COUNT,	  /* also stands for no moment */
};

enum snapshot_flags {
	SNAPSHOT_DROPPED = 1 << 0, /* the ring had no room for some of it */
	SNAPSHOT_BY_SIGNAL = 1 << 1,
	SNAPSHOT_REAPED = 1 << 2, /* the kernel has taken the memory back already */
	/* Another thread has run since the beginning of the dump or the merge that this ends. */
	SNAPSHOT_RACED = 1 << 3,
	/* Another thread ran while the latest call of exec failed. */
	SNAPSHOT_RACED_EXEC = 1 << 4,
	SNAPSHOT_IN_DUMP = 1 << 5,  /* the dump's file has been read, and is still open */
	SNAPSHOT_IN_MERGE = 1 << 6, /* the merge's mapping is still there, and holds a profile */
	SNAPSHOT_CHANGED_MOUNTS = 1 << 7, /* its root or mounts changed after its program started */
	/* Its program started with another root or other mounts than the agent's. */
	SNAPSHOT_STARTED_IN_OTHER_MOUNTS = 1 << 8,
	/* An agent that started later copies this process's counters too. */
	SNAPSHOT_NEWER_AGENT = 1 << 9,
	SNAPSHOT_HAS_SWAPPED = 1 << 10,
	SNAPSHOT_HAS_DIRECTORY = 1 << 11,
	/* A merge has added a file to the process's counters, or to those it inherited. */
	SNAPSHOT_HAS_MERGED = 1 << 12,
	SNAPSHOT_ADOPTED = 1 << 13,	/* it was running before BPF followed it */
	SNAPSHOT_EXEC_FAILED = 1 << 14, /* the latest call of exec has returned */
	/* No dump has begun since a fork or a failed exec, after which a wrapper may reset. */
	SNAPSHOT_MAY_BE_RESET = 1 << 15,
	SNAPSHOT_LACKS_STACK = 1 << 16, /* the ring had no room for some thread's stack record */
	SNAPSHOT_SUMMED = 1 << 17,	/* it has joined the round `sum_round` */
	SNAPSHOT_HAS_OPENED_DUMP = 1 << 18, /* a dump's file, in this very address space */
};

/* What a forked child was doing when a signal came. */
enum child_state {
	CHILD_NEW,	  /* it has made no system call but getpid() and those of libc's fork() */
	CHILD_IN_CALL,	  /* it has made others, and is in one now */
	CHILD_INTERRUPTED /* it has made others, and was running its own code */
};

/* Some bytes of a thread's stack, from its stack pointer or from where that was at a fork. */
struct stack {
	__u64 code;	   /* the instruction pointer */
	__u64 pointer;	   /* the stack pointer */
	__u64 start;	   /* the address of `bytes`; 0 when there are none */
	__u32 child_state; /* when `start` is where the stack pointer was at the fork */
	__u32 padding;
	__u8 bytes[STACK_BYTES];
};

/* A forked child enters a signal handler, and may not have returned from fork() yet. */
struct signal_record {
	struct record_head head;
	__u64 space;
	struct stack stack;
};

/*
 * The last record of a snapshot. Up to three things follow it, in this order: a `struct stack`; the
 * path that a dump is opening, with its NUL; and the working directory, in the form of a file
 * record's path. The last three fields give their sizes, which may be 0.
 */
struct snapshot_record {
	struct record_head head;
	__u32 stream;
	__u32 moment;
	__u64 serial;
	__u64 space;
	__u64 child_space; /* at a fork */
	/*
	 * At the beginning of a dump, the code that called getpid() just before. At MOMENT_WRITE,
	 * an address inside the module that writes. At a call of exec, the stack pointer. 0 when
	 * not known.
	 */
	__u64 caller;
	struct dump dump; /* at MOMENT_DUMP_BEGIN, this is still the previous dump */
	struct merge merge;
	__u64 sum_round;
	__u32 flags;
	__u32 stack_bytes;
	__u32 path_bytes;
	__u32 directory_bytes;
};
_Static_assert(sizeof(struct snapshot_record) < 256, "BPF has a byte for where text starts");

enum stack_flags {
	STACK_DROPPED = 1 << 0,	    /* there was no room for some of it */
	STACK_TOO_DEEP = 1 << 1,    /* there was more than MAX_STACK_COPY_BYTES */
	STACK_HAS_HOLES = 1 << 2,   /* some page could not be read */
	STACK_HAS_NO_TOP = 1 << 3,  /* it is not the thread's own stack, so its size is not known */
	STACK_LISTS_AREAS = 1 << 4, /* its parts include every executable area */
	STACK_HAS_AREAS = 1 << 5,   /* that, or the address space's latest list still holds */
	STACK_HAD_START = 1 << 6,   /* the thread began as a child, on its parent's stack */
	STACK_BY_SIGNAL = 1 << 7,   /* a signal is killing the process */
	STACK_TOOK_SIGNAL = 1 << 8, /* and it came to this very thread, as a fault does */
	STACK_OF_MAIN_THREAD = 1 << 9,
	STACK_IS_EARLY = 1 << 10, /* the thread may be about to end here; see send_early_stack() */
	STACK_WAS_SENT = 1 << 11, /* so the thread's latest early stack stands for this one */
};

/* A thread leaves its address space, or starts a child. The stack's parts come first. */
struct stack_record {
	__u32 type;
	__u32 flags;
	__u64 process; /* at a start, the child */
	__u64 serial;
	__u64 space;
	__u64 child_space; /* 0 at an end; the same as `space` for a vfork() child */
	__u64 pointer;
	__u32 part_count;
	/* The size of the instruction before the pc, if that is under way. */
	__u32 system_call_bytes;
	__u32 thread; /* the kernel's id of the sender */
	__u32 stream; /* as in a snapshot's records */
};

struct part_head {
	__u32 type;
	__u32 stream; /* this and `serial` are as in the stack record */
	__u64 serial;
};

/* The start of the kernel's `struct pt_regs`: on arm64 up to the pc, and on x86-64 all of it. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define REGISTER_WORDS 33
#else
#define REGISTER_WORDS 21
#endif

struct registers_part {
	struct part_head head;
	__u64 words[REGISTER_WORDS];
};

/* An executable area of the address space. */
struct area_part {
	struct part_head head;
	struct extent extent;
	__u64 offset_pages;
	__u64 inode; /* 0 for the vDSO */
	__u64 size;
	__u64 modified_ns;
};

struct memory_part {
	struct part_head head;
	__u64 address;
	__u8 bytes[];
};

#define THREADS_PER_REQUEST 16

enum thread_flags {
	THREAD_IS_RUNNING = 1 << 0, /* or is exiting; its registers are not known */
	THREAD_IS_FIRST = 1 << 1,
	THREAD_IS_WORKER = 1 << 2, /* the kernel's, as for io_uring; it has no user stack */
	THREAD_IS_IN_SYSTEM_CALL = 1 << 3,
	THREAD_IS_ON_SIGNAL_STACK = 1 << 4,
};

/*
 * A live thread. It has not run between two states that have the same `switches`, and do not run.
 */
struct thread_state {
	__u32 id;
	__u32 flags;
	__u64 switches;
	__u64 registers[REGISTER_WORDS]; /* as in struct registers_part */
};

/* A listing of threads that is under way; see threads.h. */
struct thread_listing {
	__u64 mm;
	__u64 head, link;
	__u64 registers_offset; /* within a thread's kernel stack */
	__u64 to_skip;
	__u64 count;
};

/* What BPF could not tell the agent. */
struct drops {
	__u64 records; /* the ring was full */
	__u64 state;   /* a map was full, or the kernel was out of memory */
};
