/* Which programs get a wrapper, going by their names. */
#pragma once

/* The name of the wrapper that Cargo calls with rustc as its first argument. */
#define TOOL_CARGO_NAME "rustc-for-cargo"

enum tool {
	TOOL_NONE,
	TOOL_CC,       /* such as x86_64-linux-gnu-g++-12; and gfortran, which may link C */
	TOOL_LAUNCHER, /* takes a compiler as its argument, as ccache does */
	TOOL_RUSTC,
	TOOL_RUSTDOC,
	TOOL_CARGO,
};

/* Only the last component of `path` matters. */
enum tool tool_of(const char *path);
