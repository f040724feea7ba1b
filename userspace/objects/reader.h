/* From a file that a build made, and each member if it is an archive, to line tables. */
#pragma once

#include "toolchain/objects.h"

/*
 * Gives `sink` the tables in the file at the real path `path`. Returns 1 if any of it is built for
 * coverage, and 0 if none is. After a member that cannot be read it goes on, and fails at the end.
 */
int object_reader_read(const char *path, struct tables_sink *sink, struct error *error);
/* The same for the content of a file, which may be overwritten. */
int object_reader_read_bytes(const char *path, void *data, size_t size, struct tables_sink *sink,
			     struct error *error);

/* Whether the file is an ELF program or shared library. */
bool object_reader_is_linked(const char *path);
