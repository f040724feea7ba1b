/* How the pages of the HTML report show where processes were killed. */
#pragma once

#include "report/html/site.h"

/* The front page's table, with links into the sources. Prints nothing for an empty list. */
bool death_marks_print_table(const struct site *site, FILE *out);
/* The top of a source's page: links to the lines of these deaths, if there are any. */
void death_marks_print_links(const struct death *deaths, size_t count, FILE *out);
/* The mark that stands under the text of a line. */
void death_marks_print_mark(const struct death *death, FILE *out);
