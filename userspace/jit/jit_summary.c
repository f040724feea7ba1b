#include "jit/jit_summary.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"

/* A share below this percentage gets advice. Every runtime has some code without lines or frames.
 */
#define ENOUGH_NAMES 99
#define ENOUGH_LINES 90
#define ENOUGH_STACKS 90
/* Advice is left out if it would add less than this percentage of all JIT samples. */
#define LEAST_GAIN 2
/* An interpreter is mentioned if it has this percentage of all samples. */
#define LEAST_INTERPRETED 10

static const char let_it_exit[] = "let it exit by itself, or have it catch the signal and exit";

/* One runtime's part in the recording. */
struct part {
	const struct jit_summary *summary;
	const struct runtime *runtime;
	const struct sample_counts *counts;
	bool has_cut_dump;
	bool has_cut_map;
	enum setting_state state;
};

void jit_summary_deinit(struct jit_summary *summary)
{
	key_set_deinit(&summary->cut_pids);
}

static void add_counts(struct sample_counts *sum, const struct sample_counts *more)
{
	sum->all += more->all;
	sum->with_named_frame += more->with_named_frame;
	sum->with_named_frames += more->with_named_frames;
	sum->generated += more->generated;
	sum->named += more->named;
	sum->named_by_map += more->named_by_map;
	sum->doubtful += more->doubtful;
	sum->with_line += more->with_line;
	sum->with_stack += more->with_stack;
}

static uint64_t key_of_cut(uint32_t pid, bool is_map)
{
	return (uint64_t)pid * 2 + is_map;
}

static int list_cut_pids(struct jit_summary *summary)
{
	summary->has_cut_pids = true;
	for (struct code_source *source = summary->store->sources; source; source = source->hh.next)
		if (source->is_cut &&
		    key_set_add(&summary->cut_pids,
				key_of_cut(source->pid, source->kind == SOURCE_MAP)) < 0)
			return -ENOMEM;
	return 0;
}

int jit_summary_add(struct jit_summary *summary, const struct process_tally *process)
{
	struct runtime_tally *tally = &summary->by_runtime[runtime_recognise(process->paths)];
	struct sample_counts counts = process->counts;

	if (!summary->has_cut_pids && list_cut_pids(summary) < 0)
		return -ENOMEM;
	/* Such a JVM's register may still lead to some older frame, which perf takes for the
	 * caller. */
	if (counts.generated && summary->stack_method != STACKS_BRANCHES &&
	    tally == &summary->by_runtime[RUNTIME_JVM] &&
	    jvm_lacks_frame_pointers(summary->jvms, (int)process->pid)) {
		counts.with_stack = 0;
		tally->lacks_frame_pointers = true;
	}
	add_counts(&summary->total, &counts);
	add_counts(&tally->counts, &counts);
	if (!process->counts.generated)
		return 0;
	tally->has_cut_dump |= key_set_has(&summary->cut_pids, key_of_cut(process->pid, false));
	tally->has_cut_map |= key_set_has(&summary->cut_pids, key_of_cut(process->pid, true));
	return 0;
}

/* Rounds down, so that 100.0 means all. */
static double percent(uint64_t part, uint64_t whole)
{
	uint64_t tenths = part * 1000 / whole;

	return (double)tenths / 10;
}

static bool is_below(uint64_t part, uint64_t whole, unsigned int percentage)
{
	return part * 100 < whole * percentage;
}

static bool is_worth_raising(const struct part *part, uint64_t good, uint64_t possible,
			     unsigned int enough)
{
	return is_below(good, possible, enough) &&
	       !is_below(possible - good, part->summary->total.generated, LEAST_GAIN);
}

static void advise(const struct part *part, const char *subject, const char *cause,
		   const char *advice)
{
	log_message("  %s in %s: %s%s", subject, part->runtime->name, cause, advice);
}

/* Says how to get the runtime's best source, given what became of its setting. */
static void advise_setting(const struct part *part, const char *subject)
{
	const char *by_hand = part->runtime->for_names;

	switch (part->state) {
	case SETTING_OFF:
		advise(part, subject, "leave out --keep-env, or ", by_hand);
		break;
	case SETTING_MADE:
		advise(part, subject, "profkeep's setting did not reach it; ", by_hand);
		break;
	case SETTING_IS_USERS:
		advise(part, subject, "your own setting was kept; ", by_hand);
		break;
	case SETTING_NO_DIRECTORY:
		advise(part, subject, "", "run it in a directory that is writable and not noexec");
		break;
	case SETTING_NO_MAP:
		advise(part, subject, "",
		       "make /tmp writable, and remove other users' old /tmp/perf-*.map");
		break;
	case SETTING_UNSUPPORTED:
		advise(part, subject, "its setting may not be safe here; to try, ", by_hand);
		break;
	default:
		advise(part, subject, "", by_hand);
	}
}

static bool lacks_probe(const struct part *part)
{
	return part->runtime->talks_to_gdb && *part->summary->why_no_probe;
}

static void advise_root(const struct part *part, const char *subject)
{
	log_message("  %s in %s: what a JIT tells gdb needs root and Linux 6.0 (%s)", subject,
		    part->runtime->name, part->summary->why_no_probe);
}

static void advise_on_names(struct part part)
{
	const struct sample_counts *counts = part.counts;

	if (!is_below(counts->named, counts->generated, ENOUGH_NAMES))
		return;
	/* An interpreter's own generated code always has names, so this is a library's. */
	if (part.runtime->is_interpreter || part.runtime == &runtimes[RUNTIME_OTHER]) {
		part.runtime = &runtimes[RUNTIME_OTHER];
		part.state = part.state == SETTING_OFF ? SETTING_OFF : SETTING_NOT_TRIED;
	}
	if (part.has_cut_dump && !counts->named_by_map)
		advise(&part, "names", "its jitdump was cut short, and it has no perf map; ",
		       part.runtime->has_map ? part.runtime->for_names : "let it exit by itself");
	else if (part.has_cut_map)
		advise(&part, "names", "its perf map was cut short; ", let_it_exit);
	else if (part.state == SETTING_MADE && counts->named)
		advise(&part, "names", "",
		       "it did not list some code, or a process did not get profkeep's setting");
	else
		advise_setting(&part, "names");
	if (lacks_probe(&part))
		advise_root(&part, "names");
}

static void advise_on_lines(const struct part *part)
{
	const struct sample_counts *counts = part->counts;
	const struct runtime *runtime = part->runtime;
	bool is_due_to_map = counts->named_by_map * 2 > counts->named - counts->with_line;

	if (!is_worth_raising(part, counts->with_line, counts->named, ENOUGH_LINES))
		return;
	if (part->state != SETTING_MADE && runtime->about_attached_lines)
		advise(part, "lines", "", runtime->about_attached_lines);
	else if (!is_due_to_map || (runtime->about_lines && !runtime->has_lines_in_dump))
		advise(part, "lines", "",
		       runtime->about_lines ? runtime->about_lines
					    : "the JIT gave none for that code");
	else if (part->has_cut_dump)
		advise(part, "lines", "its jitdump was cut short; ", let_it_exit);
	else if (runtime->has_lines_in_dump)
		advise_setting(part, "lines");
	else
		advise(part, "lines", "", "a perf map has none; have the JIT write a jitdump");
}

/* The share of stacks cannot show this fault, since each such stack has a caller. */
static bool may_skip_callers(const struct part *part)
{
	const struct runtime *runtime = part->runtime;

	if (!runtime->skips_callers || !is_worth_raising(part, 0, part->counts->generated, 100))
		return false;
	if (runtime->keeps_frame_pointers)
		return part->state == SETTING_NOT_TRIED || part->state == SETTING_OFF;
	return part->summary->stack_method == STACKS_FRAME_POINTERS;
}

static void advise_on_stacks(const struct part *part)
{
	const struct runtime *runtime = part->runtime;
	const struct sample_counts *counts = part->counts;
	bool is_copied = part->summary->stack_method == STACKS_COPIED;
	const char *advice = runtime->about_stacks;
	/* With a copied stack, the cure for code that has no name is to name it. */
	uint64_t possible = is_copied ? counts->named : counts->generated;

	if (part->summary->by_runtime[runtime - runtimes].lacks_frame_pointers) {
		advise(part, "stacks", "callers are missing or wrong without frame pointers; ",
		       advice);
		return;
	}
	if (part->summary->stack_method == STACKS_NONE)
		return;
	if (!advice && is_copied)
		advice = "the JIT must give unwind tables, or keep frame pointers";
	else if (!advice)
		advice = "without frame pointers, use --call-graph dwarf";
	if (!is_worth_raising(part, counts->with_stack, possible, ENOUGH_STACKS)) {
		if (may_skip_callers(part))
			advise(part, "stacks", "they may skip callers; ", advice);
	} else if (is_copied && lacks_probe(part)) {
		advise_root(part, "stacks");
	} else {
		advise(part, "stacks", "", advice);
	}
}

/* The samples are in the interpreter's own code, and the program's functions only among callers. */
static void advise_on_interpreter(const struct part *part)
{
	const struct sample_counts *counts = part->counts;
	enum stack_method method = part->summary->stack_method;
	/* Only a copied stack is sure to show the frames if they are there. */
	bool is_on = counts->with_named_frame ||
		     (part->state == SETTING_MADE && method != STACKS_COPIED);

	if (!counts->all || is_below(counts->all, part->summary->total.all, LEAST_INTERPRETED))
		return;
	if (!is_on)
		advise_setting(part, "functions");
	else if (method == STACKS_NONE)
		advise(part, "functions", "they show only in stacks; ", "add --call-graph dwarf");
	else if (method != STACKS_COPIED && is_below(counts->with_named_frames, counts->all, 50))
		advise(part, "functions", "-g needs a build with frame pointers; ",
		       "use --call-graph dwarf");
	else
		log_message("  functions in %s: the stacks of %.1f%% of its samples have them",
			    part->runtime->name, percent(counts->with_named_frame, counts->all));
}

static struct part part_of(const struct jit_summary *summary, enum runtime_id id)
{
	const struct runtime_tally *tally = &summary->by_runtime[id];

	return (struct part){summary,
			     &runtimes[id],
			     &tally->counts,
			     tally->has_cut_dump,
			     tally->has_cut_map,
			     runtime_settings_state(summary->settings, id)};
}

/* For a recording with no stacks: the method that suits the runtime with the most JIT samples. */
static void advise_stack_method(const struct jit_summary *summary)
{
	enum runtime_id main_id = 0;

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (summary->by_runtime[id].counts.generated >
		    summary->by_runtime[main_id].counts.generated)
			main_id = id;
	if (!runtimes[main_id].is_interpreter)
		log_message("  stacks: add %s",
			    runtimes[main_id].keeps_frame_pointers ? "-g" : "--call-graph dwarf");
}

static bool has_failed(int exit_status)
{
	return exit_status > 0 && exit_status != 128 + SIGINT && exit_status != 128 + SIGTERM &&
	       exit_status != 128 + SIGKILL;
}

static void print_advice(const struct jit_summary *summary)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		struct part part = part_of(summary, id);

		advise_on_names(part);
		if (part.runtime->is_interpreter) {
			advise_on_interpreter(&part);
		} else {
			advise_on_lines(&part);
			advise_on_stacks(&part);
		}
		if (has_failed(summary->exit_status) && part.counts->all && part.runtime->risk &&
		    runtime_settings_has_changed(summary->settings, id))
			log_message("  if %s fails only under profkeep, use --keep-env: %s",
				    part.runtime->name, part.runtime->risk);
	}
	if (summary->total.generated && summary->stack_method == STACKS_NONE)
		advise_stack_method(summary);
	if (summary->total.doubtful)
		log_message("  %" PRIu64 " of the names are guesses: a perf map has no times, and "
			    "gives their address to more than one function",
			    summary->total.doubtful);
}

void jit_summary_print(const struct jit_summary *summary, const char *output)
{
	const struct sample_counts *total = &summary->total;
	_cleanup_free_ char *quoted = text_shell_quote(output);

	if (total->generated)
		log_message("%" PRIu64 " of %" PRIu64
			    " samples are in JIT code: %.1f%% have names, "
			    "%.1f%% lines, %.1f%% stacks",
			    total->generated, total->all, percent(total->named, total->generated),
			    percent(total->with_line, total->generated),
			    percent(total->with_stack, total->generated));
	else
		log_message("none of the %" PRIu64 " samples is in JIT code", total->all);
	print_advice(summary);
	if (is_below(total->named, total->generated, ENOUGH_NAMES))
		log_message("recorded, but %" PRIu64 " JIT samples have no name; see "
			    "`perf report -i %s`",
			    total->generated - total->named, quoted ? quoted : output);
	else
		log_message("recorded; see `perf report -i %s`", quoted ? quoted : output);
}
