/* Writing HTML in which names from a program stay text. */
#pragma once

#include <stdio.h>

/* Safe between tags and in a quoted attribute. Accepts NULL. */
void markup_text(const char *text, FILE *out);
/* A file's path, as part of a URL. */
void markup_path(const char *path, FILE *out);
