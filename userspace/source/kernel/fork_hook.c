#include "source/kernel/fork_hook.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

#define SECTION "tp_btf/sched_process_fork"
#define PLACEHOLDER_FD INT_MAX

static bool is_claimed;

static int set_target(struct bpf_program *program _unused_, struct bpf_prog_load_opts *options,
		      long type_id)
{
	options->attach_prog_fd = 0;
	options->attach_btf_id = type_id;
	return 0;
}

static int attach(const struct bpf_program *program, long type_id _unused_, struct bpf_link **link)
{
	*link = bpf_program__attach_trace(program);
	return libbpf_get_error(*link);
}

void fork_hook_claim_section(uint32_t type_id)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = type_id,
		    .prog_prepare_load_fn = set_target, .prog_attach_fn = attach);

	/* If this fails, libbpf looks the id up itself. */
	if (!is_claimed)
		is_claimed = libbpf_register_prog_handler(SECTION, BPF_PROG_TYPE_TRACING,
							  BPF_TRACE_RAW_TP, &options) >= 0;
}

/*
 * libbpf reads the kernel's types for each tracing program, unless its target is another program.
 * So the hook gets such a target, which set_target() takes away again.
 */
void fork_hook_skip_lookup(struct bpf_program *program)
{
	if (is_claimed && strcmp(bpf_program__section_name(program), SECTION) == 0)
		bpf_program__set_attach_target(program, PLACEHOLDER_FD, NULL);
}
