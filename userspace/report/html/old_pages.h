/* Clears an earlier report out of a folder, so that no link or bookmark leads to old counts. */
#pragma once

#include "base/error.h"

/*
 * Removes only files that profkeep wrote, as their names and their first bytes show, and the
 * folders that this leaves empty. Follows no symbolic link within `folder`.
 */
int old_pages_remove(const char *folder, struct error *error);
