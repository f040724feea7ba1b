#include "wrapper/tool.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "base/path.h"

#define VERSION "?(?(-)[0-9]*([0-9.]))"

enum tool tool_of(const char *path)
{
	static const struct {
		const char *pattern;
		enum tool tool;
	} names[] = {
		{"?(*-)@(cc|c++|gcc|g++|clang|clang++|gfortran)" VERSION, TOOL_CC},
		{"@(ccache|sccache|distcc|icecc)", TOOL_LAUNCHER},
		{"rustc" VERSION, TOOL_RUSTC},
		{"rustdoc" VERSION, TOOL_RUSTDOC},
		{TOOL_CARGO_NAME, TOOL_CARGO},
	};
	const char *name = path_base_name(path);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (fnmatch(names[i].pattern, name, FNM_EXTMATCH) == 0)
			return names[i].tool;
	return TOOL_NONE;
}
