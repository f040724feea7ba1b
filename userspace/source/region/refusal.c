#include "source/region/refusal.h"

#define LAYOUT_FIX                                                                                 \
	"put the flags last on the link line, and link with bfd or lld and no linker script of "   \
	"your own; with --coverage, give the flags (-fdata-sections) when compiling too"
#define HEADERS_FIX "use plain strip in place of --strip-sections or sstrip"
#define SYSTEM_FIX "raise its limits ('ulimit -f', 'ulimit -n'), or run profkeep with sudo"
/* Indexed by whether the kernel route collects the module instead, so that nothing is lost. */
static const struct cause no_layout[] = {
	[false] = {.id = "no-layout", .is_loss = true, .fix = LAYOUT_FIX},
	[true] = CAUSE_VARIANT(no_layout[false], false, LAYOUT_FIX),
};
static const struct cause no_headers[] = {
	[false] = CAUSE_VARIANT(no_layout[false], true, HEADERS_FIX),
	[true] = CAUSE_VARIANT(no_layout[false], false, HEADERS_FIX),
};
static const struct cause not_shared[] = {
	[false] = {.id = "not-shared", .is_loss = true, .fix = SYSTEM_FIX},
	[true] = CAUSE_VARIANT(not_shared[false], false, SYSTEM_FIX),
};

static bool lacks_section_headers(int fd)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct error ignored;

	return elf_file_create(fd, "", &file, &ignored) == 0 && !file->has_section_headers;
}

static const char *describe_failure(const struct protocol_message *fields)
{
	if (fields->refusal == REFUSAL_SYSTEM)
		return strerror(fields->detail);
	return "its runtime is older than its compiler";
}

void refusal_report(struct catalog *catalog, const struct protocol_message *fields, int fd,
		    bool has_fallback, struct findings *findings)
{
	_cleanup_free_ char *path = fd < 0 ? NULL : catalog_path_of(fd);
	bool is_kept = has_fallback && fields->kind != REGION_NAMED;
	const char *outcome = "only what it writes itself at a clean exit is kept";

	if (is_kept)
		outcome = "BPF copies them instead";
	if (fields->refusal == REFUSAL_VERSION && fd >= 0) {
		const struct binary *binary = catalog_read(catalog, fd);

		if (binary && binary->is_unusable)
			return;
	}
	if (fields->refusal == REFUSAL_LAYOUT && lacks_section_headers(fd))
		findings_add(findings, &no_headers[is_kept], path,
			     "it has no section headers, by which its runtime finds the counters, "
			     "so %s",
			     is_kept ? "they are left to BPF" : outcome);
	else if (fields->refusal == REFUSAL_LAYOUT)
		findings_add(findings, &no_layout[is_kept], path,
			     "its counters are not on pages of their own, so %s", outcome);
	else
		findings_add(findings, &not_shared[is_kept], path,
			     "it could not share its counters (%s), so %s",
			     describe_failure(fields), outcome);
}
