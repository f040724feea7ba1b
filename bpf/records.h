/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the collector's BPF programs share with user space: the ring's records, and the maps that
 * the agent reads or fills. Both sides are built together, so nothing here has a version.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* The unit of copying, whatever the machine's page size. */
#define CHUNK_BYTES 4096
#define LINE_BYTES 64
#define CHUNK_LINES (CHUNK_BYTES / LINE_BYTES)

#define MAX_MAPPINGS 4096 /* of instrumented or unclassified files, in one address space */
#define MAX_RANGES 16
#define MAX_MODULES_PER_FILE 2
#define MAX_FIRST_SIGHT_BYTES (64 << 20)
#define MAX_COMMAND_BYTES 2048
#define MAX_TEXT_BYTES 8192
#define MAX_WATCHED_VARIABLES 8
#define MAX_VARIABLE_NAME_BYTES 64

/* Ids below this come from BPF, the others from the agent. */
#define FIRST_AGENT_ID (1ULL << 40)

struct file_key {
	__u64 inode;
	__u64 size;
	__u64 modified_ns;
	__u32 device; /* in the kernel's encoding */
	__u32 generation;
};
_Static_assert(sizeof(struct file_key) == 32, "a hash key has no padding");

/* What locates a file in memory: an address that BPF can see without reading the file. */
enum anchor_kind {
	ANCHOR_PROGRAM, /* the start of its code */
	ANCHOR_LIBRARY, /* the first page of its first writable segment */
	ANCHOR_KINDS,
};

/* Whole chunks, at the file's own addresses. */
struct range {
	__u64 address;
	__u32 chunk_count;
	__u8 modules;	 /* a bit for each that has counters here */
	__u8 send_zeros; /* zero is not the initial value */
	__u8 padding[2];
};

/* The agent's answer about a file. With no ranges, it is not instrumented. */
struct verdict {
	__u32 range_count;
	__u32 unnamed_modules; /* a bit for each whose stock file could have any name */
	__u64 anchors[ANCHOR_KINDS];
	__u64 homes[MAX_MODULES_PER_FILE];
	struct range ranges[MAX_RANGES];
};

/* Where a file keeps the counters that its stock runtime writes under this name. */
struct part_key {
	struct file_key file;
	__u64 name_hash;
};

struct extent {
	__u64 start;
	__u64 end;
};

#define NAME_HASH_START 0xcbf29ce484222325ULL
#define NAME_HASH_STEP(hash, byte) (((hash) ^ (__u8)(byte)) * 0x100000001b3ULL)

struct mapping_key {
	__u64 space;
	__u64 slot;
};

/* A file in an address space. */
struct mapping {
	struct file_key file;
	__u64 anchor; /* 0 for a free slot */
	struct extent writable;
	struct extent shared; /* what the runtime has mapped over */
	__u32 anchor_kind;
	__u32 padding;
};

struct space {
	__u64 process;	  /* the one that created it */
	__u64 first_lock; /* the name hash of the first stock file that it locked */
	__u32 users;	  /* threads, of any process */
	__u32 slot_count;
	__u64 awaits_baseline;
};

struct group {
	__u64 cpu_ns;
	__u32 threads;
	__u32 padding;
};

/* What marks a thread as part of the tree. */
struct member {
	__u64 process;
	__u64 space;	   /* 0 while it has none that is followed */
	__u64 locked_file; /* the stock file that it has locked */
	__u64 locked_inode;
	__u64 first_root;   /* the root directory that its program started in; 0 when unknown */
	__u32 loading_slot; /* of the library that it is mapping, plus one */
	__u32 needs_baseline;
};

/* A process that was running before the agent. */
struct seed {
	__u64 process;
	__u64 space;
	__u64 start_code; /* tells whether it has run another program since the agent looked */
};

enum record_type {
	RECORD_FORK = 1,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_FILE,
	RECORD_MAPPING,
	RECORD_CHUNK,
	RECORD_SNAPSHOT,
};

struct record_head {
	__u32 type;
	__u32 pid; /* in the agent's pid namespace */
	__u64 process;
	__u64 time_ns;
};

struct fork_record {
	struct record_head head; /* of the child */
	__u64 parent;		 /* 0 when it joins the tree from outside */
};

/* The arguments, then "NAME=value" for each watched variable, all ending in NUL. */
struct exec_record {
	struct record_head head;
	__u32 command_bytes;
	__u32 text_bytes;
	char text[];
};

struct exit_record {
	struct record_head head;
	__u64 cpu_ns;
	__u64 peak_pages;
	__s32 status; /* as from wait() */
	__u32 out_of_memory;
};

/* Paths are the names from the file up to the root of its file system, each ending in NUL. */
struct file_record {
	struct record_head head;
	struct file_key file;
	__u64 address; /* somewhere in its mapping */
	__u32 anchor_kind;
	__u32 path_bytes;
	char path[];
};

/*
 * A snapshot is, for each mapping, a mapping record and then its chunks; and last a snapshot
 * record. Snapshots from different streams interleave.
 */
struct mapping_record {
	__u32 type;
	__u32 stream;
	__u64 serial;
	struct mapping mapping;
	struct extent copied; /* nothing outside this was looked at */
};

struct chunk_record {
	__u32 type;
	__u32 stream;
	__u64 address;
	__u64 line_mask;  /* the lines that follow; the others are zero */
	__u64 unreadable; /* it is in use, but not in memory */
	__u64 lines[][LINE_BYTES / 8];
};

enum moment {
	MOMENT_EXIT,
	MOMENT_EXEC,
	MOMENT_UNMAP,
	MOMENT_BIRTH, /* a forked child, before it runs */
	MOMENT_LOCK,  /* the stock runtime is about to add its file into memory, and write it */
	MOMENT_UNLOCK,
	MOMENT_ELSEWHERE, /* the stock runtime maps its file, to count in it */
};

enum snapshot_flags {
	SNAPSHOT_DROPPED = 1, /* the ring had no room for some of it */
	SNAPSHOT_BY_SIGNAL = 2,
	SNAPSHOT_PARTIAL = 4,	  /* only the counters of the locked file */
	SNAPSHOT_REAPED = 8,	  /* the kernel has taken the memory back already */
	SNAPSHOT_NAMED_LOCK = 16, /* the locked file has a name that is compiled in */
	SNAPSHOT_NEW_ROOT = 32,	  /* it lies under a root that the program has changed to */
};

struct snapshot_record {
	struct record_head head;
	__u32 stream;
	__u32 moment;
	__u64 serial;
	__u64 space;
	__u32 flags;
	__u32 path_bytes;
	char path[]; /* of the locked file */
};

/* What BPF could not tell the agent. */
struct drops {
	__u64 records; /* the ring was full */
	__u64 state;   /* a map was full, or the kernel was out of memory */
};
