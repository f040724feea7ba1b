/*
 * Puts files into the program at build time:
 *
 *   EMBED(styles, EMBED_FILE("userspace/a.css") EMBED_FILE("userspace/b.css"));
 *
 * defines `const char styles[]`, with the files end to end and then a NUL. The compiler's lists of
 * dependencies leave these files out, so a build.mk must make the object depend on them.
 */
#pragma once

#define EMBED_FILE(path) ".incbin \"" path "\"\n"
#define EMBED(name, files)                                                                         \
	__asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n" files   \
		".byte 0\n.popsection\n");                                                         \
	extern const char(name)[]
