/*
 * What the pages of one HTML report are made from, and the frame that they all have.
 *
 * The pages hold all counts as plain HTML, so they can be read with scripts off. The scripts in
 * assets/ add the folding, sorting, searching, lists of tests and keys. Nothing is loaded from
 * outside the report's folder, and no script or style stands in a page, so the pages'
 * Content-Security-Policy can forbid all that.
 */
#pragma once

#include <stdio.h>

#include "report/change/run_sources.h"
#include "report/changes.h"
#include "report/death_list.h"
#include "report/html/line_labels.h"

/* The names within the report's folder. The page of the source /a/b.c is source/a/b.c.gcov.html. */
#define SITE_FRONT_PAGE "index.html"
#define SITE_CHANGES_PAGE "changes.html"
#define SITE_SOURCES_FOLDER "source"
#define SITE_SOURCE_SUFFIX ".gcov.html"
#define SITE_ASSETS_FOLDER "profkeep-assets"

/* How each page begins, in this release and in all earlier ones. */
#define SITE_PAGE_START                                                                            \
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"                          \
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "

struct site {
	const char *folder;
	const char *project; /* its name */
	const struct coverage *coverage;
	size_t prefix; /* coverage_common_prefix() */
	const struct changes *changes;
	const struct run_dirs *dirs;
	const struct processes *runs; /* one for each directory */
	const struct death_list *deaths;
	const struct run_sources *versions;    /* of the sources, as they ran */
	const struct word_list *chosen_labels; /* those of --label */
	const struct line_labels *tests;
	const char *why_no_tests; /* if the runs have labels that could not be read */
	/* A digest of the assets, so that a browser's cache never pairs a page with older ones. */
	uint64_t stamp;
};

enum site_page_kind {
	SITE_FRONT,
	SITE_CHANGES,
	SITE_SOURCE,
};

struct site_page {
	enum site_page_kind kind;
	const char *title;
	const char *top; /* the relative URL of the report's folder: "", or some "../" */
};

/* Everything before and after a page's content. */
void site_begin_page(const struct site *site, const struct site_page *page, FILE *out);
void site_end_page(FILE *out);

bool site_has_changes(const struct site *site);
/* How the file with this path differs from --base. NULL if it does not, or without that option. */
const struct file_comparison *site_find_comparison(const struct site *site, const char *path);
/* Prints the URL of a source's page, as seen from the report's folder. */
void site_print_source_url(const struct coverage_file *file, FILE *out);
/* A path as the pages show it: without the folders that all the report's files are in. */
const char *site_short_path(const struct site *site, const char *path);
/* Writes a file in the report's folder, as outfile_print() does. */
int site_write(const struct site *site, const char *name,
	       bool (*print)(const void *context, FILE *out), const void *context,
	       struct error *error);
