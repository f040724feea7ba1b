/*
 * Finding the notes (the .gcno file) of a module's objects.
 *
 * A binary records only where each object's .gcda goes, and the compiler put the notes beside that
 * path. But objects move: a build tree is renamed, or a compiler cache hands an object to another
 * checkout. So other places are tried too. A file is taken only if it has the object's stamp, and
 * the checksums of each of the object's functions.
 *
 * gcov_module_notes(), in module.h, tries where the compiler put the notes, and beside the binary.
 */
#pragma once

#include "toolchain/gcov/place.h"
#include "toolchain/reporting.h"

/* For an object that has no notes yet, tries beside a .gcda file that was written for it. */
void gcov_notes_seek_beside(struct gcov_module *module, size_t object, const char *data_path);

/* As gcov_module_notes(), and then tries base/kept.h's folder in the output directory `dir_fd`. */
const struct gcov_notes *gcov_notes_seek_kept(struct gcov_module *module, size_t object,
					      int dir_fd);

/* As gcov_notes_seek_beside(), for every object's file in a place that a process has chosen. */
void gcov_notes_seek_at_place(struct gcov_module *module, const struct gcov_place *place);

/* As module_find_tables() in struct toolchain_reporting. */
int gcov_notes_seek_all(struct module *module, const struct stored_module *stored,
			size_t stored_count, struct file_finder *finder, struct error *error);
/*
 * For --append: takes the copy that the earlier run stored, since the .gcno file may have gone by
 * now. Does nothing for an object whose notes have been sought. 0 or -ENOMEM.
 */
int gcov_notes_seek_earlier(struct gcov_module *module, size_t index, int dir_fd,
			    json_object *entry);
