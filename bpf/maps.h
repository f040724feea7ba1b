/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The keys and values of the BPF maps, and the settings, which the agent reads or fills in. Both
 * sides are built together, so nothing here has a version.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/*
 * BPF reads memory in chunks, whatever the machine's page size. Of each chunk it can leave out the
 * lines that are all zeros.
 */
#define CHUNK_BYTES 4096
#define LINE_BYTES 64
#define CHUNK_LINES (CHUNK_BYTES / LINE_BYTES)

#define MAX_SPACES (1 << 15)
/* Of instrumented or unclassified files, in one address space: 4,096 libraries, and a few more. */
#define MAX_MAPPINGS (4096 + 64)
#define MAX_MODULES_PER_FILE 4 /* one of each toolchain, so this bounds the toolchains too */
#define MAX_PART_ENTRIES (1 << 16)
#define MAX_RANGES 32 /* of counters, in one file */
/* The most that is copied of a file's data while the agent has yet to read the file. */
#define MAX_FIRST_SIGHT_BYTES (32ULL << 30)
/* With this much to copy, a file's chunks may be repeated or summed; see chunks.h. */
#define LARGE_MODULE_BYTES (256 << 10)
/* The largest files that new_files.h copies: of those made during the run, and of older ones. */
#define MAX_NEW_FILE_COPY_BYTES (32 << 20)
#define MAX_OLD_FILE_COPY_BYTES (4 << 20)
#define MAX_COMMAND_BYTES 2048
#define MAX_TEXT_BYTES 8192
#define MAX_RECORD_BYTES (256 + MAX_TEXT_BYTES)
#define MAX_PATH_BYTES 4096
#define STACK_BYTES 1024
#define MAX_STACK_COPY_BYTES (1 << 20) /* of one thread, for unwinding; see stacks.h */
#define MAX_WATCHED_VARIABLES 16
#define MAX_VARIABLE_NAME_BYTES 64

/* BPF makes the ids of processes and address spaces below this value, and the agent the rest. */
#define FIRST_AGENT_ID (1ULL << 40)

/* Identifies one version of a file: a file that is rewritten gets a new key. */
struct file_key {
	__u64 inode;
	__u64 size;
	__u64 modified_ns;
	__u32 device; /* in the kernel's encoding */
	__u32 generation;
	__u64 changed_ns; /* unlike the time of modification, no program can set this back */
};
_Static_assert(sizeof(struct file_key) == 40, "a hash key has no padding");

/*
 * An anchor is a run-time address in a loaded file that BPF can see without reading the file. The
 * agent finds the same place in the file itself. The difference is the bias: the amount to add to
 * any of the file's own addresses to get its run-time address.
 */
enum anchor_kind {
	ANCHOR_PROGRAM, /* the start of its code */
	ANCHOR_LIBRARY, /* the first page of its first writable segment */
	ANCHOR_CODE,	/* the first page of its code, for a file that was found loaded */
	ANCHOR_KINDS,
	ANCHOR_NONE, /* in a file record: it is only wanted for unwinding */
};

struct extent {
	__u64 start;
	__u64 end;
};

/* A run of whole chunks that holds counters, at the file's own addresses. */
struct chunk_range {
	__u64 address;
	__u32 chunk_count;
	__u8 modules;	 /* a bit for each module that has counters here */
	__u8 send_zeros; /* the counters do not start at zero, so zeros matter too */
	__u8 padding[2];
};

/* Where a file's counters are, as the agent has read it. */
struct file_layout {
	__u16 range_count;
	__u16 is_refused; /* it has a module that the agent cannot collect; see salvage.h */
	/* Each of these has a bit for each of the file's modules. */
	__u8 dumping_modules;	/* its stock runtime dumps, part by part; the others merge */
	__u8 resetting_modules; /* it may call a reset function */
	__u8 forking_modules;	/* it may have a fork wrapper */
	__u8 in_place_modules;	/* its stock runtime dumps in place */
	__u8 has_lines;		/* a plain flag: some module needs stacks, unlike one for PGO */
	__u8 is_large;		/* a plain flag: it has LARGE_MODULE_BYTES of counters */
	__u8 padding[2];
	__u32 part_index; /* in the map `parts`, of the file's one module that dumps; or 0 */
	/* The file's own address for each kind of anchor. */
	__u64 anchors[ANCHOR_KINDS];
	/* An address among each module's counters, to tell if a region covers them; or 0. */
	__u64 homes[MAX_MODULES_PER_FILE];
	/* From the struct stock_facts of the file's one module that dumps; or 0. */
	__u64 dump_flags;
	__u64 list_slot;
	struct extent summable; /* whole chunks, in which sums of words make sense; or zeros */
	struct chunk_range ranges[MAX_RANGES];
};

/* The key of the map `sums`; see sums.h. */
struct sum_key {
	struct file_key file;
	__u32 round;
	__u32 anchor_kind;
	__u64 offset; /* of the chunk, from the anchor */
};

struct chunk_sum {
	__u64 lines[CHUNK_LINES][LINE_BYTES / 8];
};

/*
 * The key of the map `parts`. A part is the counters that a stock runtime dumps to one file: for
 * libgcov, one object's. An index has the entries of one module; see parts.h.
 */
struct part_key {
	__u32 index;
	__u32 ordinal;
	__u64 name_hash;
};

#define SEAL_ORDINAL 0xffffffff

/*
 * Ordinal 0 is for all the parts that have one base name. If they lie in several spans of memory,
 * each span has an entry too, with only an extent: from ordinal 1 on, by rising address.
 */
struct part_entry {
	struct extent extent; /* at the file's own addresses */
	__u64 span_count;
	__u64 bytes; /* in all the spans */
};

/* A base name is hashed from its last byte to its first. */
#define NAME_HASH_START 0xcbf29ce484222325ULL
#define NAME_HASH_STEP(hash, byte) (((hash) ^ (__u8)(byte)) * 0x100000001b3ULL)

/* The files of an address space are in slots, numbered from 0 up to its `slot_count`. */
struct mapping_key {
	__u64 space;
	__u64 slot;
};

enum mapping_flags {
	MAPPING_INHERITED = 1,		/* from the parent, at a fork */
	MAPPING_HAS_PARENTS_REGION = 2, /* a forked child has yet to map its own region */
	MAPPING_WROTE_PARENTS_REGION = 4,
};

/* A file in an address space. */
struct mapping {
	struct file_key file;
	__u64 anchor; /* 0 for a free slot */
	struct extent writable;
	__u64 bss_floor;      /* the last page of its first writable segment's file content; or 0 */
	struct extent shared; /* where profkeep's runtime has mapped a region */
	struct extent largest_span; /* one mapping of those; other data can lie between them */
	__u32 anchor_kind;
	__u32 flags;
};

/*
 * The map `mappings` holds this many slots in each entry, and its keys have the number of that
 * block for a slot. A map with an entry for each slot would take too long to create.
 */
#define SLOTS_PER_BLOCK 8
#define MAX_MAPPING_BLOCKS (1 << 16)

struct mapping_block {
	struct mapping slots[SLOTS_PER_BLOCK];
};

enum dump_flags {
	/* Before reading the dump's file, the thread opened, wrote or closed another file. */
	DUMP_DISTURBED = 1,
	DUMP_WRITTEN = 2, /* a write has been tried */
	DUMP_WRITE_FAILED = 4,
	/* Several loaded files may hold the object, so the agent gets the written bytes too. */
	DUMP_IS_DISPUTED = 8,
	DUMP_IS_IN_PLACE = 16, /* the file was opened as a runtime that dumps in place opens it */
	DUMP_MAPPED = 32,
	DUMP_UNMAPPED = 64, /* so the mapping was rewritten whole, and `header` is from it */
};

/* The latest opening of a .gcda file in an address space, as a stock runtime would open it. */
struct dump {
	__u64 id;   /* the serial of the snapshot at the opening; 0 for none */
	__u64 file; /* the kernel's open file; 0 until its first use, and after its close */
	__u64 name_hash;
	__u64 activity; /* activity_in() at the opening */
	/*
	 * The file offset at which the latest write should end. In a snapshot record taken during
	 * the dump, this is the file's actual offset.
	 */
	__u64 position;
	__u64 directory_inode;
	__u64 locker; /* in place: the code that first called getpid() after the opening */
	__u64 mapped_bytes;
	__u32 header[4]; /* the first bytes written */
	__u32 thread;	 /* 0 after the close */
	__u32 flags;	 /* enum dump_flags */
};

/* A loaded file that has parts with the name of a dump's file. */
struct holder {
	struct part_entry entry;
	__u64 bias;
	__u64 flags_address; /* at run time */
	__u64 deleted_parts; /* that global, from before the entry was looked up */
	__u32 index;
	__s32 dump_flags; /* -1 when they are not known */
};

/* What all the snapshots in a series have in common; see series.h. */
struct series {
	__u64 id; /* the serial of its first snapshot; 0 for none */
	__u64 activity;
	__u64 caller; /* of getpid() */
	__u64 stack_pointer;
	__u64 directory;      /* a struct dentry */
	struct holder holder; /* its entry is that of the latest opening */
	__u32 thread;
	__u32 padding;
};

/* The latest mmap in an address space that could be LLVM's runtime merging its profile. */
struct merge {
	__u64 id;
	__u64 address; /* of the room that the kernel found for it; 0 until then */
	__u64 size;
	__u64 file;
	__u64 activity;
	__u32 thread; /* 0 once it is unmapped */
	__u32 padding;
};

/* For huge pages the kernel asks for more room, and moves the mapping up to a multiple of this. */
#define HUGE_PAGE_BYTES (2ULL << 20)
#define MERGE_PLACES 2
#define MERGE_PLACE(merge, index)                                                                  \
	((index) ? ((merge)->address & ~(HUGE_PAGE_BYTES - 1)) + HUGE_PAGE_BYTES : (merge)->address)

/* How to recognise one stock runtime's dump. See struct stock_dump in toolchain/stock_runtime.h. */
struct dump_format {
	__u64 suffix; /* of the file's name, with its NUL */
	__u64 suffix_mask;
	__u32 suffix_bytes;
	__u32 magic;
	__u32 is_in_place;
	__u32 padding;
};

#define MAX_FORMAT_VERSIONS 8

/* How to recognise one stock runtime's merge. The fields are those of struct stock_merge. */
struct merge_format {
	__u64 magic;
	__u64 variable_bits;
	__u64 foreign_bits;
	__u32 version_offset;
	__u32 oldest_version;
	__u8 address_offsets[MAX_FORMAT_VERSIONS];
};

/* All that BPF knows of file formats. The agent fills it in from the toolchains. */
struct stock_formats {
	struct dump_format dumps[MAX_MODULES_PER_FILE];
	struct merge_format merges[MAX_MODULES_PER_FILE];
	__u32 dump_count;
	__u32 merge_count;
	__u64 least_merge_bytes; /* no file of any of the merge formats is shorter */
};

#define MAGIC_MATCHES(format, word) ((((word) ^ (format)->magic) & ~(format)->variable_bits) == 0)

/* An address space. The threads of a process share it, as do a vfork() child and its parent. */
struct space {
	__u64 process;	       /* the process that created it */
	__u32 users;	       /* threads, of any process */
	__u32 slot_count;      /* in `mappings`; some of the slots may be free */
	__u16 awaits_baseline; /* it is a forked child's, and the child has yet to run */
	__u16 needs_listing;   /* a newcomer's files are yet to be listed */
	__u32 flags;	       /* snapshot flags that all its snapshots get */
	/*
	 * A forked child's first stack pointer and instruction pointer. `birth_stack` becomes 0
	 * once the child has surely returned from fork(), or the agent has had the chance to see.
	 */
	__u64 birth_stack;
	__u64 birth_address;
	__u64 has_made_call; /* one that is followed, and so is not libc's own part of fork() */
	__u64 signals;	     /* how many handlers its threads have entered */
	__u64 profile_file;  /* the open file that was last seen to hold an LLVM profile */
	/* The open /dev/null to which a foreign profile is going, or 0; and that profile's size. */
	__u64 salvaged_file;
	__u64 salvaged_bytes;
	/* How often it may have mapped code; and that number plus one when its areas were sent. */
	__u32 code_changes;
	__u32 listed_code;
	/* For threads.h: the addresses of its `mm_struct`, and its process's `signal_struct`. */
	__u64 mm;
	__u64 signal;
	/* For fingerprints.h: the number of its first block, or 0; and a lock. */
	__u64 first_block;
	__u64 has_locked_fingerprints;
	/* It was copied for a dump, a merge or a reset. So the agent needs its words, not a sum. */
	__u64 has_met_stock_runtime;
	struct dump dump;
	struct series series;
	struct merge merge;
};

/* A process. */
struct thread_group {
	__u64 cpu_ns;
	__u32 threads;
	__u32 needs_description; /* it is a newcomer, and its program has not been reported */
};

/* "pkmember": by this an agent recognises another agent's `struct member` on a thread. */
#define MEMBER_MARK 0x7265626d656d6b70ULL

/* Agents of other releases read these two fields, so they must keep their places. */
struct member_head {
	__u64 mark;
	__u64 copying_since_ns; /* when the agent started; 0 if it copies no counters */
};

/* Identifies a thread's root and mounts. Equal keys mean that paths lead to the same files. */
struct mounts_key {
	__u64 mount_namespace; /* 0 stands for the agent's own view */
	__u64 event;	       /* changes with each mount and unmount there */
	__u64 root_mount;
	__u64 root_entry;
};

/* The programs that hooks jump to; see dispatch.h. */
enum shared_program {
	SHARED_FILES,	  /* follows the files that an exec or an mmap loads */
	SHARED_SNAPSHOTS, /* does all that may need a snapshot */
	SHARED_COUNT,
};

/* What marks a thread as part of the tree. */
struct member {
	struct member_head head;
	__u64 process;
	__u64 space;		  /* 0 while it has none that is followed */
	__u64 pid_caller;	  /* who called getpid(), if that was its latest followed call */
	__u64 exec_activity;	  /* activity_in() when it called exec */
	__u64 merge_size;	  /* of its latest mapping that may be a merge's */
	__u64 claim;		  /* see claim_process() */
	struct mounts_key mounts; /* as its program started */
	__u32 loading_slot;	  /* of the library that it is mapping, plus one */
	__u16 needs_baseline;
	__u16 has_called_exec; /* and has made no other call since */

	/* What a hook is passing to a shared program; see dispatch.h. */
	__u32 job;
	__u32 job_detail;

	/* For stacks.h. */
	__u64 stack_top; /* its first stack pointer; 0 on the stack that exec made, or if unknown */
	/* Its stack for signals as of the latest handler, and the stack pointer before that. */
	struct extent signal_stack;
	__u64 interrupted_pointer;
	__u32 last_signal;
	__u16 has_start_stack;
	__u16 has_early_stack;
};

/* What the hook `adopt` needs to take in a process that was running before the agent. */
struct seed {
	__u64 process;
	__u64 space;
	__u64 start_code; /* tells whether it has run another program since the agent looked */
};

/*
 * What a thread needs to become a member, when its process has entered the agent's cgroup from
 * outside. Such a process is called a newcomer; see newcomers.h.
 */
struct invitation {
	__u64 process;
	__u64 space;
	struct mounts_key mounts;
};

/* A piece of the backlog; see ring.h. With the 64 bytes that the kernel adds, it fills 4 KiB. */
#define CELL_BYTES 4032

struct cell {
	__u8 bytes[CELL_BYTES];
};

/* A position in the backlog is the number of a round, and below that an offset in the round. */
#define ROUND_SHIFT 36
#define ROUND_OFFSET_MASK ((1ULL << ROUND_SHIFT) - 1)

/* Each record follows a word with its size, and is padded to whole words. The word may have: */
#define BACKLOG_IS_BROKEN (1ULL << 32) /* one of the record's cells could not be allocated */

/* Entries that the agent adds to a map, for hooks to delete when they need the memory. */
struct reserve_counts {
	__u64 made;
	__u64 taken;
};

struct backlog_state {
	__u64 tail; /* the position of the next record. At offset 0, the hooks use the ring */
	__u64 finished_bytes[2]; /* of an even and an odd round: those that no hook is writing */
	__u64 waiting_bytes;	 /* in rounds that have ended, and in the agent's own queue */
	struct reserve_counts cell_reserve, sum_reserve;
	__u64 few_reserve_cells; /* with fewer left, the hooks begin to sum; 0 without a reserve */
};

/* The keys of those entries: a cell's from this on, and a sum's by its offset in this round. */
#define FIRST_RESERVE_KEY (1ULL << 63)
#define RESERVE_ROUND 0xffffffff

/* The hash maps that the agent reads and writes, through requests; see requests.h. */
enum table {
	TABLE_GROUPS,
	TABLE_SPACES,
	TABLE_MAPPINGS,
	TABLE_SEEDS,
	TABLE_ANNOUNCED,
	TABLE_LAYOUTS,
	TABLE_PARTS,
	TABLE_SUMS,
	TABLE_CELLS, /* only to add to */
	TABLE_COUNT,
};

enum table_operation {
	TABLE_LOOKUP,
	TABLE_ADD, /* fails if the key is there */
	TABLE_SET,
	TABLE_DELETE,
	/* Fills the map `space_list` with the ids of the address spaces that have files. */
	TABLE_LIST_SPACES,
	/* Fills `listed_threads` for the address space key[0], leaving out the first key[1]. */
	TABLE_LIST_THREADS,
	/* Moves the backlog's cell key[0] to `taken_cell`. */
	TABLE_TAKE_CELL,
	TABLE_DELETE_ROUND, /* of sums, given in key[0] */
};

/* `key` and `value` have room for those of every table. */
struct table_request {
	__u32 table;
	__u32 operation;
	__s64 result; /* 0 or a negative errno; for a list, its length */
	__u64 key[sizeof(struct sum_key) / 8];
	__u64 value[sizeof(struct chunk_sum) / 8];
};
