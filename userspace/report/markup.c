#include "report/markup.h"

#include <ctype.h>
#include <string.h>

void markup_text(const char *text, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)text; at && *at; at++) {
		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			putc(*at < ' ' ? '?' : *at, out);
	}
}

void markup_path(const char *path, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
		if ((isascii(*at) && isalnum(*at)) || strchr("/._-", *at))
			putc(*at, out);
		else
			fprintf(out, "%%%02X", *at);
	}
}
