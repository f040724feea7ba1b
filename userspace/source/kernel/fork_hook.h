/*
 * Loading the hook for forks without libbpf reading all of the kernel's types.
 *
 * That hook is a typed tracepoint (tp_btf), which the kernel knows by the id of a type. To look up
 * that one id, libbpf would copy and parse 6 MB, which takes as long as verifying the hook. The id
 * comes from kernel_types.h instead.
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdint.h>

#define FORK_HOOK_TYPE "btf_trace_sched_process_fork"

/* Takes over the hook's section, in the objects that are opened from now on. */
void fork_hook_claim_section(uint32_t type_id);

/* Call for each program before it is loaded. Does nothing to any but the hook for forks. */
void fork_hook_skip_lookup(struct bpf_program *program);
