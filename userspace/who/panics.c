#include "who/panics.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "report/change/placement.h"
#include "syntax/definitions.h"

#define PANIC_WORDS "should_panic catch_unwind"

static bool is_name_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

static bool has_word(const char *text, const struct token *word)
{
	for (const char *at = text; *at; at++)
		if (!strncmp(at, word->text, word->length) && !is_name_byte(at[word->length]) &&
		    (at == text || !is_name_byte(at[-1])))
			return true;
	return false;
}

static bool mentions_panics(const struct patch_file *file)
{
	for (size_t i = 0; i < file->line_count; i++)
		if (strstr(file->lines[i].text, "should_panic") ||
		    strstr(file->lines[i].text, "catch_unwind"))
			return true;
	return false;
}

static int mark_from_file(struct labels *labels, const char *path)
{
	_cleanup_(patch_deinit) struct patch texts = {0};
	_cleanup_(patch_file_deinit) struct patch_file file = {.paths[SIDE_NEW] = strdup(path)};
	_cleanup_(definitions_deinit) struct definitions source = {0};

	if (!file.paths[SIDE_NEW] || patch_fill(&texts, &file, path) < 0 ||
	    (mentions_panics(&file) && definitions_init(&source, &file, SIDE_NEW) < 0))
		return -ENOMEM;
	for (size_t i = 0; i < source.count; i++) {
		const struct definition *function = &source.items[i];

		if (!definition_is_function(function) ||
		    !tokens_have(&source.tokens, function->first, function->last, PANIC_WORDS))
			continue;
		/* `cargo test` runs a program's tests under one label, which starts with "-p". */
		for (struct known_label *label = labels->all; label; label = label->hh.next)
			if (text_starts_with(label->name, "-p ") ||
			    has_word(label->name, &source.tokens.items[function->name]))
				label->trust = MAX(label->trust, LABEL_ROUGH);
	}
	return 0;
}

int panics_mark_labels(struct labels *labels, const struct run_sources *sources,
		       const struct patch *patch, const char *tree)
{
	const struct patch_file *changed = NULL;

	for (size_t i = 0; i < patch->file_count; i++)
		if (patch->files[i].source && language_of(patch->files[i].source) == LANGUAGE_RUST)
			changed = &patch->files[i];
	if (!changed)
		return 0;

	for (const struct source_facts *source = sources->table; source; source = source->hh.next) {
		/* The run may have had the tree in another folder. */
		const char *relative = placement_relative(changed, source->path);
		_cleanup_free_ char *path = path_join(tree, relative ? relative : source->path);

		if (!path ||
		    (language_of(path) == LANGUAGE_RUST && mark_from_file(labels, path) < 0))
			return -ENOMEM;
	}
	return 0;
}
