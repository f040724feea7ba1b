/* The HTML report's index.html: one file with no script, which loads nothing. */
#pragma once

#include "report/coverage.h"
#include "report/death_list.h"

/* What the page shows. `folder` is where index.html goes, and `labels` are those of --label. */
struct front_page {
	const char *folder;
	const struct run_dirs *dirs;
	const struct coverage *coverage;
	const struct word_list *labels;
	const struct processes *runs; /* one for each directory */
	const struct death_list *deaths;
};

int front_page_write(const struct front_page *page, struct error *error);
