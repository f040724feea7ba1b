#include "toolchain/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct cause cause_shared_with_child = {
	.id = "shared-with-child",
	.is_loss = true,
	.fix = "fork by fork(), outside any new seccomp filter, and within 'ulimit -f' and -n; "
	       "the counts are right all the same if the build has -fprofile-update=atomic",
};

const struct cause cause_unattributed = {
	.id = "unattributed-counts",
	.fix = "the totals are exact; for whole labels, link the program with 'profkeep flags', or "
	       "run fewer at once",
};
const struct cause cause_raced_counters = {
	.id = "raced-counters",
	.fix = "if threads run that code, build with -fprofile-update=atomic",
};

const struct cause cause_counted_nothing = {
	.id = "counted-nothing",
	.is_loss = true,
	.fix = "see whether it ended before main(), as when a library is missing; or whether it "
	       "counts in a file of its own, as with -fprofile-continuous",
};

const struct cause cause_unsupported_module = {
	.id = "unsupported-module",
	.is_loss = true,
	.fix = "build it with a supported compiler and options. What its own runtime wrote at "
	       "clean exits is in the stock-* files of the output directory, or where your own "
	       "LLVM_PROFILE_FILE says; for --coverage, it is in the build tree",
};

void findings_deinit(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		free(findings->items[i].module);
		free(findings->items[i].detail);
	}
	memset(findings, 0, sizeof(*findings));
}

static bool is_same_module(const char *a, const char *b)
{
	return !strcmp(a ? a : "", b ? b : "");
}

/* NULL when there is no room. */
static struct finding *find_or_create(struct findings *findings, const struct cause *cause,
				      const char *module, const char *detail)
{
	struct finding *finding = findings->items;

	findings->any_loss |= cause->is_loss;
	for (; finding < findings->items + findings->count; finding++)
		if (finding->cause == cause && is_same_module(finding->module, module))
			return finding;
	/* Notes leave room for losses. */
	if (findings->count >= (cause->is_loss ? FINDINGS_MAX : FINDINGS_MAX / 2))
		return NULL;
	*finding = (struct finding){
		.cause = cause,
		.module = module ? strdup(module) : NULL,
		.detail = strdup(detail),
	};
	if (!finding->detail || (module && !finding->module)) {
		free(finding->module);
		free(finding->detail);
		return NULL;
	}
	findings->count++;
	return finding;
}

static void name_process(struct finding *finding, int pid, const char *name)
{
	size_t at = 0;

	while (at < finding->process_count && finding->processes[at].pid != pid)
		at++;
	if (!pid || at < finding->process_count || at == FINDING_MAX_PROCESSES)
		return;
	finding->processes[at].pid = pid;
	snprintf(finding->processes[at].name, sizeof(finding->processes[at].name), "%s", name);
	finding->process_count++;
}

void findings_blame(struct findings *findings, int pid, const char *name)
{
	size_t length = strnlen(name, sizeof(findings->process_name) - 1);

	findings->pid = pid;
	memmove(findings->process_name, name, length);
	findings->process_name[length] = '\0';
}

void findings_add(struct findings *findings, const struct cause *cause, const char *module,
		  const char *format, ...)
{
	char detail[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);

	struct finding *finding = find_or_create(findings, cause, module, detail);

	if (!finding) {
		findings->unlisted++;
		return;
	}
	finding->count++;
	name_process(finding, findings->pid, findings->process_name);
}

void findings_merge(struct findings *findings, const struct findings *other)
{
	findings->unlisted += other->unlisted;
	findings->any_loss |= other->any_loss;
	for (const struct finding *from = other->items; from < other->items + other->count;
	     from++) {
		struct finding *to =
			find_or_create(findings, from->cause, from->module, from->detail);

		if (!to) {
			findings->unlisted += from->count;
			continue;
		}
		to->count += from->count;
		for (size_t i = 0; i < from->process_count; i++)
			name_process(to, from->processes[i].pid, from->processes[i].name);
	}
}
