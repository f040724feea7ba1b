/*
 * What the runtime and the agent say to each other.
 *
 * For each region the runtime connects to the agent's SOCK_SEQPACKET socket, sends one message with
 * a memfd, and hangs up. The message has a token, a random number that shows that the sender
 * belongs to the run. A runtime that has no token yet waits for the agent's verdict, which brings
 * the token.
 *
 * An agent serves every version up to its own. A runtime that is newer than its agent sends just a
 * `protocol_head`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PROTOCOL_MAGIC 0x70656b70 /* "pkep" */
#define PROTOCOL_VERSION 1

/*
 * Either the path of the agent's socket, or "VERSION:TOKEN:NAME:PID:FILTERS:FLAGS:PATH" with the
 * numbers in hexadecimal. NAME gives the abstract socket, FILTERS counts the agent's seccomp
 * filters, FLAGS is of `enum agent_flags`, and PATH may be empty.
 */
#define PROTOCOL_AGENT_VARIABLE "PROFKEEP_AGENT"
/* An abstract socket's name: this prefix, then NAME in 16 hexadecimal digits or a decimal pid. */
#define PROTOCOL_SOCKET_PREFIX "profkeep/"

/*
 * A module whose spans add up to a size in this range may borrow a used memfd, which is all zeros
 * again. While the agent has such memfds to lend, it listens at its abstract name followed by
 * "/KIND-DEVICE-INODE-MODIFIED_NS", in hexadecimal. It answers a connection with one byte and the
 * memfd, or by hanging up.
 */
#define PROTOCOL_MIN_LENT_BYTES (128 << 10)
#define PROTOCOL_MAX_LENT_BYTES (128 << 20) /* earlier runtimes ask only up to 4 MiB */

#define PROTOCOL_LABEL_VARIABLE "PROFKEEP_LABEL"
/* Names a second variable that holds a label. */
#define PROTOCOL_LABEL_SOURCE_VARIABLE "PROFKEEP_LABEL_ENV"

/*
 * The name that a test has in its harness. The variable exists, if only empty, while the run labels
 * tests. The runtime then also sends PROTOCOL_CARGO_VARIABLE and PROTOCOL_NEXTEST_VARIABLES.
 */
#define PROTOCOL_TEST_VARIABLE "PROFKEEP_TEST"
/*
 * Empty, until the runtime in a test program of Cargo's fills it in: with the value of
 * PROTOCOL_PACKAGE_VARIABLE and the first words of the command, each on a line.
 */
#define PROTOCOL_CARGO_VARIABLE "PROFKEEP_CARGO_TEST"
#define PROTOCOL_CARGO_WORDS 3
#define PROTOCOL_PACKAGE_VARIABLE "CARGO_PKG_NAME"
#define PROTOCOL_NEXTEST_TEST_VARIABLE "NEXTEST_TEST_NAME"
#define PROTOCOL_NEXTEST_VARIABLES "NEXTEST", "NEXTEST_BINARY_ID", PROTOCOL_NEXTEST_TEST_VARIABLE
#define PROTOCOL_DOCTEST_PROGRAM "rust_out"

/* Whether a file's name is a doctest's, or ends like a Cargo test's: in "-" and 16 hex digits. */
static inline bool protocol_is_cargo_test(const char *name)
{
	const char *doctest = PROTOCOL_DOCTEST_PROGRAM;
	int same = 0, digits = -1; /* since the last "-" */

	while (name[same] && name[same] == doctest[same])
		same++;
	if (name[same] == doctest[same])
		return true;
	for (; *name; name++) {
		bool is_digit = (*name >= '0' && *name <= '9') || (*name >= 'a' && *name <= 'f');

		if (*name == '-')
			digits = 0;
		else
			digits = is_digit && digits >= 0 ? digits + 1 : -1;
	}
	return digits == 16;
}

#define PROTOCOL_MAX_SPANS 4
#define PROTOCOL_MAX_VARIABLES 8
#define PROTOCOL_MAX_VARIABLE_BYTES 4096
#define PROTOCOL_MAX_COMMAND_BYTES 2048
#define PROTOCOL_MAX_NOTE_BYTES (256U << 20)

enum agent_flags {
	AGENT_WANTS_COMMAND = 1, /* the agent has no BPF to tell it the command and the parent */
	AGENT_WANTS_STACKS = 2,	 /* nor to take stacks; see `struct protocol_stack` */
};

enum protocol_type {
	/* brings the memfd, then the module's file (except for a sequel or named counters) */
	PROTOCOL_REGION = 1,
	PROTOCOL_REFUSAL = 2, /* with the module's file, if it could be opened */
	PROTOCOL_CONTROL = 3, /* from another profkeep command, never from the runtime */
	PROTOCOL_NESTED = 4,  /* from the agent of a run inside this one */
};

/* The same in every version. */
struct protocol_head {
	uint32_t magic;
	uint16_t version;
	uint16_t type;
};

enum region_kind {
	REGION_LLVM = 1,
	REGION_GCOV = 2,
	REGION_NAMED = 3, /* one span of values at address 0; the note has their names */
	REGION_CLANG_GCOV = 4,
};

enum region_flags {
	/* a later region of a module that was sent before; `file` names the module */
	REGION_SEQUEL = 1,
	/* The region is that of a forked child. */
	REGION_FORKED = 2,
	REGION_HOLDS_BASELINE = 4, /* its counters began at the baseline, not at zero */
};

/* Why a module keeps its counters to itself. */
enum region_refusal {
	REFUSAL_LAYOUT = 1,
	REFUSAL_VERSION = 2, /* `detail` is the version of the instrumentation */
	REFUSAL_SYSTEM = 3,  /* `detail` is an errno */
};

/* What identifies a module's file, as fstat() gives it. */
struct protocol_file {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified_ns;
};

/* A run of the module's memory that the memfd holds; see region.h. */
struct protocol_span {
	uint64_t address; /* in the ELF file */
	uint64_t size;
	uint64_t offset; /* in the memfd */
};

/* Followed by `command_bytes` of arguments, then "NAME=value" strings, all ending in NUL. */
struct protocol_message {
	struct protocol_head head;
	uint64_t token;
	uint64_t time_ns; /* CLOCK_MONOTONIC; tells apart the owners of a reused pid */
	/* The next three fields hold `enum region_kind`, `region_flags` and `region_refusal`. */
	uint32_t kind;
	uint32_t flags;
	uint32_t refusal;
	uint32_t detail;
	/* This field and the next are 0 unless the agent has set AGENT_WANTS_COMMAND. */
	uint32_t parent_pid;
	uint32_t command_bytes;
	struct protocol_file file;
	/* What the loader added to the file's addresses. */
	uint64_t bias;
	uint64_t note_offset;
	uint64_t baseline_offset;
	uint64_t baseline_count; /* of `protocol_word`s, by rising address */
	uint32_t span_count;
	/* See protocol_digest(). 0 when the module has no build id, or its runtime sends none. */
	uint32_t build_digest;
	struct protocol_span spans[PROTOCOL_MAX_SPANS];
};
_Static_assert(sizeof(struct protocol_message) == 216, "part of the protocol");

/* A hash of a GNU build id, never 0. The agent checks by it that a file is the build that ran. */
static inline uint32_t protocol_digest(const uint8_t *build_id, uint64_t size)
{
	uint32_t digest = 0x811c9dc5;

	for (uint64_t i = 0; i < size; i++)
		digest = (digest ^ build_id[i]) * 0x01000193;
	return digest | 1;
}

/* The agent's answer to a message that had no token. */
struct protocol_verdict {
	struct protocol_head head;
	uint64_t token; /* 0 when the process is turned away */
	uint32_t flags; /* enum agent_flags */
	uint32_t padding;
};
_Static_assert(sizeof(struct protocol_verdict) == 24, "part of the protocol");

/* One counter of a baseline. `address` is an address in the ELF file. */
struct protocol_word {
	uint64_t address;
	uint64_t value;
};

enum region_events {
	REGION_WAS_SHARED = 1,	 /* a forked child could not get a region of its own */
	REGION_OUT_OF_NODES = 2, /* a profiled value found no room */
	/*
	 * Other threads may have been counting as the region began: counts may be lost or repeated.
	 */
	REGION_BEGAN_IN_RACE = 4,
};

/*
 * A copy of the stack where a region began or ended. `stack_bytes` of memory follow it, and then
 * `maps_bytes` of text: the lines of /proc/self/maps that are of executable mappings.
 *
 * A line may come from the dynamic loader instead. Its device is then 00:00, its inode is the
 * file's protocol_digest(), and its offset is the file's own address of the mapping's start.
 */
struct protocol_stack {
	uint32_t machine;	 /* as in an ELF header */
	uint32_t known;		 /* a bit for each register that has a value */
	uint64_t pc;		 /* of an instruction that has yet to run */
	uint64_t registers[32];	 /* by their numbers in DWARF */
	uint64_t address;	 /* of the memory */
	uint64_t own_frames_end; /* a frame that ends here or below is the runtime's */
	uint32_t stack_bytes;
	uint32_t maps_bytes;
};
_Static_assert(sizeof(struct protocol_stack) == 296, "part of the protocol");

#define PROTOCOL_MAX_STACK_BYTES (256UL << 10)
#define PROTOCOL_MAX_MAPS_BYTES ((64UL << 10) - sizeof(struct protocol_stack))
#define PROTOCOL_STACK_SLOT_BYTES (320UL << 10)

/*
 * The name of the memfd whose code calls the fork handlers. That code has no unwind tables. During
 * the call its frame is two words: the saved rbx or x19, and above that the return address.
 */
#define PROTOCOL_GATE_NAME "profkeep-gate"

enum stack_slot {
	STACK_OF_START, /* at a fork or a reset */
	STACK_OF_END,
	STACK_SLOTS,
};

enum stack_state {
	STACK_NOT_TAKEN,
	STACK_COPIED,
	STACK_HAS_NO_CALL, /* in this module, as far as it was read; so it was not copied */
};

enum slot_flags {
	SLOT_IS_WHOLE = 1, /* it was read up to its top */
	SLOT_AT_EXEC = 2,
	SLOT_AT_RESET = 4,
	SLOT_BESIDE_THREADS = 8, /* whose stacks are not known */
	SLOT_AFTER_GUEST = 16,	 /* a child, as of vfork(), has run in this memory */
};

/* At offset 0 of the memfd: what changes after the message was sent. */
struct protocol_header {
	uint32_t live; /* until set, the counts are not here and the agent ignores the region */
	/* Bits of `enum region_events`. */
	uint32_t events;
	uint64_t note_size;
	uint64_t next_node; /* the runtime's own: its allocator of value-profile nodes */
	/* Where the slots for stacks lie in the memfd; 0 when it has none, as in release 0.1. */
	uint64_t stacks_offset;
	struct protocol_slot {
		uint32_t state; /* of `enum stack_state` */
		uint32_t flags; /* of `enum slot_flags` */
	} stacks[STACK_SLOTS];
	uint32_t padding[4];
};
_Static_assert(sizeof(struct protocol_header) == 64, "part of the protocol");
