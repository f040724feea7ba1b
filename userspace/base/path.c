#include "base/path.h"

#include <string.h>

#include "base/text.h"

char *path_join(const char *directory, const char *path)
{
	bool alone = *path == '/' || !directory || !*directory;
	char *joined = alone ? strdup(path) : text_format("%s/%s", directory, path);

	if (!joined)
		return NULL;

	char *start = joined + (*joined == '/'), *out = start;
	size_t removable = 0; /* components that ".." can take back */

	for (const char *at = start; *at; at += *at == '/') {
		size_t length = strcspn(at, "/");
		bool is_parent = length == 2 && !memcmp(at, "..", 2);
		bool is_here = length == 0 || (length == 1 && *at == '.');
		/* A relative path keeps its leading "..", but the root is its own parent. */
		bool is_kept = is_parent ? start == joined : !is_here;

		if (is_parent && removable) {
			removable--;
			out = memrchr(start, '/', out - start);
			if (!out)
				out = start;
		} else if (is_kept) {
			if (out > start)
				*out++ = '/';
			out = (char *)memmove(out, at, length) + length;
			removable += !is_parent;
		}
		at += length;
	}
	*out = 0;
	return joined;
}

bool path_has_tail(const char *path, const char *tail)
{
	while (text_starts_with(tail, "./") || text_starts_with(tail, "../"))
		tail = strchr(tail, '/') + 1;
	if (!text_ends_with(path, tail))
		return false;

	size_t head = strlen(path) - strlen(tail);

	return !head || (*tail != '/' && path[head - 1] == '/');
}

const char *path_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

char *path_with_suffix(const char *path, const char *suffix)
{
	const char *dot = strrchr(path_base_name(path), '.');
	int length = dot ? (size_t)(dot - path) : strlen(path);

	return text_format("%.*s%s", length, path, suffix);
}

size_t path_common_tail(const char *a, const char *b)
{
	const char *a_end = a + strlen(a), *a_at = a_end, *b_at = b + strlen(b);
	size_t length = 0;

	while (a_at > a && b_at > b && a_at[-1] == b_at[-1]) {
		a_at--;
		b_at--;
		if (*a_at != '/' && (a_at == a || a_at[-1] == '/') &&
		    (b_at == b || b_at[-1] == '/'))
			length = a_end - a_at;
	}
	return length;
}
