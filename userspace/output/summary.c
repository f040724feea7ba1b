#include "output/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "toolchain/registry.h"

#define MAX_LOSSES 5
#define MAX_NOTES 3
#define MAX_NAMES 3

static const char *text_or(json_object *object, const char *key, const char *fallback)
{
	const char *text = json_get_text(object, key);

	return text ? text : fallback;
}

/* Writes a list such as "make pid 12, cc pid 13, ..." */
static void name_processes(char *out, size_t size, json_object *object, const char *key)
{
	size_t count = json_get_length(object, key);

	*out = '\0';
	for (size_t i = 0; i < MIN(count, MAX_NAMES); i++) {
		json_object *process = json_get_item(object, key, i);
		size_t used = strlen(out);

		snprintf(out + used, size - used, "%s%.40s pid %" PRIu64 "%s", i ? ", " : "",
			 text_or(process, "name", "?"), json_get_u64(process, "pid"),
			 i == MAX_NAMES - 1 && count > MAX_NAMES ? ", ..." : "");
	}
}

static void print_findings(json_object *run, const char *key, const char *word, size_t most,
			   const char *directory)
{
	size_t count = json_get_length(run, key);
	char names[256];

	for (size_t i = 0; i < MIN(count, most); i++) {
		json_object *finding = json_get_item(run, key, i);
		const char *module = text_or(finding, "module", "");
		const char *detail = text_or(finding, "detail", "");

		if (strstr(detail, module))
			module = "";
		name_processes(names, sizeof(names), finding, "processes");
		log_message("%s: %s%s%s%s%s%s", word, module, *module ? ": " : "", detail,
			    *names ? " (" : "", names, *names ? ")" : "");
		log_message("  fix: %s", text_or(finding, "fix", ""));
	}
	if (count > most)
		log_message("%zu more %s are in %s/run.json", count - most, key, directory);
}

/* The compile command that follows `previous` in the alphabet, of any toolchain; or NULL. */
static const char *next_compile_command(const char *previous)
{
	const char *next = NULL;

	for (size_t i = 0; toolchains[i]; i++)
		for (const char *const *command = toolchains[i]->compile_commands; *command;
		     command++)
			if (strcmp(*command, previous) > 0 && (!next || strcmp(*command, next) < 0))
				next = *command;
	return next;
}

static void print_build_advice(json_object *run)
{
	bool needs_runtime = strcmp(json_get_text(run, "mode"), "bpf") != 0;
	char commands[512] = "";

	for (const char *command = next_compile_command(""), *next; command; command = next) {
		size_t used = strlen(commands);
		const char *separator = "";

		next = next_compile_command(command);
		if (used)
			separator = next ? ", " : " or ";
		snprintf(commands + used, sizeof(commands) - used, "%s%s", separator, command);
	}
	log_message("no coverage or PGO counters were seen; build with %s%s", commands,
		    needs_runtime ? ", and with $(profkeep flags)" : "");
}

static void print_next_step(json_object *run, const char *directory)
{
	_cleanup_free_ char *quoted = text_shell_quote(directory);
	size_t modules = json_get_length(run, "modules"), for_pgo = 0;

	for (size_t i = 0; i < modules; i++) {
		const char *kind = json_get_text(json_get_item(run, "modules", i), "kind");

		for_pgo += kind && (!strcmp(kind, "ir") || !strcmp(kind, "front-end"));
	}
	if (modules)
		log_message("next: profkeep report %s%s", quoted ? quoted : directory,
			    for_pgo == modules ? " --profdata default.profdata" : "");
	else if (!json_get_length(run, "losses"))
		print_build_advice(run);
}

void summary_print(json_object *run, const char *directory, const char *why_limited, bool quiet,
		   bool advises)
{
	bool is_complete = json_get_bool(run, "complete");
	uint64_t processes = json_get_u64(run, "processes"), killed = json_get_u64(run, "killed");
	size_t modules = json_get_length(run, "modules");
	const char *mode = json_get_text(run, "mode");
	char text[256] = "";

	if (quiet && is_complete)
		return;
	if (killed)
		snprintf(text, sizeof(text), " (%" PRIu64 " killed)", killed);
	log_message("%s: %zu module%s from %" PRIu64 " process%s%s, %s, in %s",
		    is_complete ? "complete" : "INCOMPLETE", modules, modules == 1 ? "" : "s",
		    processes, processes == 1 ? "" : "es", text,
		    strcmp(mode, "no-bpf") ? "with BPF" : "without BPF", directory);
	if (why_limited && (advises || !is_complete))
		log_message("only programs linked with the runtime are collected: %s", why_limited);
	print_findings(run, "losses", "lost", MAX_LOSSES, directory);
	if (quiet)
		return;
	print_findings(run, "notes", "note", MAX_NOTES, directory);
	name_processes(text, sizeof(text), run, "running");
	if (*text)
		log_message("left running, and counted up to now: %s", text);
	if (advises)
		print_next_step(run, directory);
}
