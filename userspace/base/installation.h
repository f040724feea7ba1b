/* The files that come with the profkeep command. */
#pragma once

/*
 * The prefix under which `file`, such as "lib/profkeep/wrapper", lies, to free(); or NULL. In the
 * build tree, lib/ is beside the command. In an installation, it is one level up.
 */
char *installation_find_prefix(const char *file);
