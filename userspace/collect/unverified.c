#include "collect/unverified.h"

static const struct cause unverified = {.id = "unverified-lines"};

#define REASON(why, cure)                                                                          \
	{                                                                                          \
		.cause = {.fix = (cure), .variant_of = &unverified, .counts_processes = true},     \
		.text = (why)                                                                      \
	}

static const struct {
	struct cause cause;
	const char *text;
} reasons[UNVERIFIED_REASONS] = {
	[UNVERIFIED_NO_BPF] =
		REASON("only BPF could have seen a stack, as at a signal or in another thread",
		       "run profkeep as root, without --no-bpf or --no-copy"),
	[UNVERIFIED_OLD_RUNTIME] =
		REASON("the runtime takes no stacks, being old or under 'ulimit -f'",
		       "link the program again with 'profkeep flags', or run profkeep as root"),
	[UNVERIFIED_NO_ROOM] = REASON("the BPF ring had no room for a stack", "raise --ring-size"),
	[UNVERIFIED_TOO_DEEP] = REASON("a stack was too deep to copy",
				       "recurse less deeply, or keep large arrays off the stack"),
	[UNVERIFIED_UNREADABLE] = REASON("a stack could not be read",
					 "keep the program out of swap, and give it more memory"),
	[UNVERIFIED_NO_UNWIND_INFO] =
		REASON("a stack leads through code without unwind tables",
		       "build that code with -fasynchronous-unwind-tables, and keep its file until "
		       "the run ends"),
	[UNVERIFIED_RUNNING] = REASON("a thread was running, so its stack could not be read",
				      "let the process end first, with a longer --linger"),
	[UNVERIFIED_MERGED_CODE] =
		REASON("the optimiser has merged lines there, or keeps counts in registers",
		       "build with -O0"),
	[UNVERIFIED_UNPLACED] = REASON(
		"a call under way is in a macro's use that spans lines, or under #line or #include",
		"move that code into a function of its own"),
	[UNVERIFIED_NO_DEBUG_INFO] = REASON("there is no debug information for a call under way",
					    "build with -g, and do not strip the program"),
	[UNVERIFIED_UNKNOWN_CODE] = REASON(
		"the machine code around a call under way was not understood", "build with -O0 -g"),
};

static void add(struct findings *findings, const struct process *process,
		enum unverified_reason reason)
{
	findings_add(process_blame(findings, process), &reasons[reason].cause, NULL,
		     "the last lines are unverified, because %s", reasons[reason].text);
}

void unverified_note(struct collection *collection, struct process *process,
		     enum unverified_reason reason)
{
	if (process && TAKE(process->is_unverified, true))
		return;
	add(&collection->findings, process, reason);
}

void unverified_note_live(struct collection *collection, struct process *process,
			  enum unverified_reason reason)
{
	if (process && (process->is_unverified ||
			TAKE(process->unverified_view, collection->view) == collection->view))
		return;
	add(&collection->view_findings, process, reason);
}
