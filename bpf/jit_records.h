/* What the probe on __jit_debug_register_code sends. Include vmlinux.h or <linux/types.h> first. */
#pragma once

#define JIT_RING_BYTES (16 << 20)
#define JIT_CHUNK_BYTES 4096
/* Larger runs of memory are left for the agent to fetch from the process. */
#define JIT_MAX_COPY_BYTES (JIT_RING_BYTES / 2)

/*
 * The value that is attached to each probe: the pid as the agent knows it, and the distance from
 * the hook to __jit_debug_descriptor.
 */
#define JIT_COOKIE(pid, distance) ((__u64)(pid) << 32 | (__u32)(distance))

enum jit_record_kind {
	JIT_RECORD_MEMORY,     /* a jit_chunk, of the object or the code that is being registered */
	JIT_RECORD_REGISTER,   /* follows its chunks */
	JIT_RECORD_UNREGISTER, /* has no chunks */
};

struct jit_record {
	__u32 kind;
	__u32 pid;
	__u64 thread;  /* tells apart the chunks of concurrent calls */
	__u64 time_ns; /* when the hook was called */
	__u64 address; /* of the chunk, or of the object */
	__u64 size;
};

struct jit_chunk {
	struct jit_record record;
	__u8 bytes[JIT_CHUNK_BYTES];
};

_Static_assert(sizeof(struct jit_record) == 40, "no hidden padding");
