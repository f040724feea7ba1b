#include "report/export/sonar.h"

#include <inttypes.h>

#include "report/export/xml.h"

static void write_file(const struct export_input *input, const struct coverage_file *file,
		       FILE *out)
{
	struct xml_lines lines = {.file = file};

	fputs("<file path=\"", out);
	xml_text(export_path(input, file->path), out);
	fputs("\">\n", out);
	for (struct xml_line line; xml_next_line(&lines, &line);) {
		/* "#line 0" makes such a line, and Sonar would refuse the whole report for it. */
		if (!line.number)
			continue;
		fprintf(out, "<lineToCover lineNumber=\"%" PRIu32 "\" covered=\"%s\"", line.number,
			line.count ? "true" : "false");
		if (line.branches.total)
			fprintf(out,
				" branchesToCover=\"%" PRIu64 "\" coveredBranches=\"%" PRIu64 "\"",
				line.branches.total, line.branches.hit);
		fputs("/>\n", out);
	}
	fputs("</file>\n", out);
}

bool sonar_write(const void *export_input, FILE *out)
{
	const struct export_input *input = export_input;

	fputs(XML_DECLARATION "<coverage version=\"1\">\n", out);
	for (const struct coverage_file *file = input->coverage->files; file; file = file->hh.next)
		write_file(input, file, out);
	fputs("</coverage>\n", out);
	return true;
}
