#include "source/region/submission.h"

#include <xxhash.h>

#include "source/region/region_calls.h"

static const struct cause began_in_race = {
	.id = "counted-during-move",
	.is_loss = true,
	.fix = "reset the counters, and load libraries, while no other thread runs their code",
};

/* One reading of a region, for the view or for the totals. */
struct submission {
	struct regions *regions;
	struct held_region *region;
	struct contents *contents;
	int fd;
	bool is_live;
	/* Each of these three takes note of every slice, unless it is NULL. */
	struct recycling *recycling;
	uint64_t *digest;
	struct counts *functions; /* those in which the region has counts */
	bool lacks_functions;	  /* memory ran out */
};

static const struct module *module_of(const struct held_region *region)
{
	return region->contribution.tracked ? region->contribution.tracked->module : NULL;
}

static struct findings *findings_of(const struct submission *submission)
{
	struct collection *collection = submission->regions->collection;

	return process_blame(submission->is_live ? &collection->view_findings
						 : &collection->findings,
			     submission->region->producer.process);
}

static void report_unreadable(const struct submission *submission, const struct error *error)
{
	const struct module *module = module_of(submission->region);

	findings_add(findings_of(submission), &cause_bad_region, module ? module->path : NULL, "%s",
		     error->text);
}

/* Reports what the runtime has noted in the header. */
static void report_events(const struct submission *submission)
{
	struct findings *findings = findings_of(submission);
	const struct module *module = module_of(submission->region);
	const char *path = module ? module->path : NULL;
	uint32_t events = submission->contents->header.events;

	if (events & REGION_WAS_SHARED)
		findings_add(findings, &cause_shared_with_child, path,
			     "a forked child could not get a region and counted in its parent's, "
			     "where the two may have overwritten each other's counts");
	if (events & REGION_BEGAN_IN_RACE)
		findings_add(findings, &began_in_race, path,
			     "other threads were running while its counters moved to a new region");
	if (events & REGION_OUT_OF_NODES && module && module->toolchain->out_of_value_nodes)
		findings_add(findings, module->toolchain->out_of_value_nodes, path,
			     "some profiled values found no room, as without profkeep");
}

static void add_slice(const struct submission *submission, const struct snapshot *words)
{
	struct collection *collection = submission->regions->collection;
	struct held_region *region = submission->region;
	const struct process *process = region->producer.process;
	struct sample sample = submission->contents->sample;

	sample.now = words;
	sample.cut_short = process && process_was_killed(process);
	sample.is_delivered_elsewhere = region->is_delivered_elsewhere;
	if (submission->is_live)
		collection_view(collection, &region->contribution, &region->producer, sample);
	else
		collection_commit(collection, &region->contribution, &region->producer, sample);
}

uint64_t submission_digest(uint64_t digest, const struct snapshot *slice)
{
	return XXH3_64bits_withSeed(slice->words, slice->count * sizeof(*slice->words), digest);
}

static void note_functions(struct submission *submission, const struct counts *counts)
{
	if (submission->functions && open_calls_list_functions(module_of(submission->region),
							       counts, submission->functions) < 0)
		submission->lacks_functions = true;
}

/* Reads and adds all the slices. Returns false, with a finding, if one could not be read. */
static bool add_counts(struct submission *submission)
{
	struct spare *spare = submission->region->spare;
	struct spare_memory *ended = spare && !submission->is_live ? &spare->memory : NULL;
	struct contents *contents = submission->contents;
	struct error error;

	report_events(submission);
	while (!contents->slicing.is_last) {
		if (contents_read_slice(contents, submission->fd, ended, &error) < 0) {
			report_unreadable(submission, &error);
			return false;
		}
		add_slice(submission, &contents->words);
		note_functions(submission, &submission->regions->collection->added);
		if (submission->recycling)
			spares_note_slice(submission->recycling, &contents->words);
		if (submission->digest)
			*submission->digest =
				submission_digest(*submission->digest, &contents->words);
	}
	return true;
}

static void add_calls(const struct submission *submission, const struct region_calls *found)
{
	struct collection *collection = submission->regions->collection;
	struct held_region *region = submission->region;

	if (found->is_unverified && submission->is_live)
		unverified_note_live(collection, region->producer.process, found->reason);
	else if (found->is_unverified)
		unverified_note(collection, region->producer.process, found->reason);
	if (submission->is_live)
		open_calls_view(collection, &region->account, &region->producer, &found->calls);
	else
		open_calls_commit(collection, &region->account, &region->producer, &found->calls);
}

/* Like add_counts(), and also adds the calls of the stacks that the runtime has put there. */
static bool add_counts_and_calls(struct submission submission)
{
	_cleanup_(region_calls_deinit) struct region_calls found = {0};
	_cleanup_(counts_deinit) struct counts functions = {0};
	struct collection *collection = submission.regions->collection;
	struct held_region *region = submission.region;
	struct region_source source = {
		.fd = submission.fd,
		.header = &submission.contents->header,
		.message = &region->message,
		.binary = region->binary,
		.pid = region->pid,
	};
	int r = region_calls_find(&submission.regions->unwinder, &collection->catalog, &source,
				  &found);

	if (r == 0 && found.lone_starts.count)
		submission.functions = &functions;
	/* The region's counts are those that labels have had already, and those that it adds. */
	note_functions(&submission, &region->contribution.labelled);
	if (!add_counts(&submission))
		return false;
	if (submission.functions)
		r = open_calls_add_resumed(collection, region->contribution.tracked, &functions,
					   &found.lone_starts, &found.calls);
	if (r < 0 || submission.lacks_functions)
		findings_add(findings_of(&submission), &cause_out_of_memory, NULL,
			     "cannot keep a stack: out of memory");
	else
		add_calls(&submission, &found);
	return true;
}

/* Returns whether all of the region's counts were read. `fd` may be a negative errno. */
static bool submit(struct submission submission)
{
	const struct held_region *region = submission.region;
	struct error error;
	int r;

	submission.contents = &submission.regions->contents;
	if (submission.fd < 0)
		r = error_system(&error, submission.fd, "cannot open its region");
	else
		r = contents_open(submission.contents, submission.fd, &region->message,
				  module_of(region), &error);
	if (r < 0) {
		report_unreadable(&submission, &error);
		return false;
	}
	if (!submission.contents->header.live)
		return false;
	if (submission.regions->has_fallback || !tracked_has_lines(region->contribution.tracked))
		return add_counts(&submission);
	return add_counts_and_calls(submission);
}

/* Whether all of a module's counters start at zero, so that zeroing can clean its region. */
static bool starts_at_zero(const struct module *module)
{
	for (size_t i = 0; module && i < module->section_count; i++)
		if (module->sections[i].fill)
			return false;
	return module;
}

void submission_commit(struct regions *regions, struct held_region *region, int fd)
{
	struct recycling recycling = {.spare = region->spare, .message = &region->message};
	bool is_read = submit((struct submission){
		.regions = regions, .region = region, .fd = fd, .recycling = &recycling});

	recycling.is_whole = is_read && starts_at_zero(module_of(region));
	if (!region->is_forwarded)
		spares_recycle(&regions->spares, &recycling, fd, region->uid);
}

bool submission_view(struct regions *regions, struct held_region *region, uint64_t *digest)
{
	int fd = held_file_borrow(&region->memfd);

	if (digest)
		*digest = 0;

	bool is_read = submit((struct submission){
		.regions = regions, .region = region, .fd = fd, .is_live = true, .digest = digest});

	held_file_return(&region->memfd, fd);
	return is_read;
}

void submission_view_slices(struct regions *regions, struct held_region *region,
			    struct contents *contents, const struct snapshot *slices, size_t count)
{
	struct submission submission = {
		.regions = regions, .region = region, .contents = contents, .is_live = true};

	report_events(&submission);
	for (size_t i = 0; i < count; i++) {
		contents->slicing.is_last = i + 1 == count;
		add_slice(&submission, &slices[i]);
	}
}
