/* Several changes to one file, as in a series of commits, made into one change. */
#pragma once

#include "diff/patch.h"

/*
 * Makes `first` the change from its own old side to the new side of `second`, and takes the new
 * path from `second`. -EBADMSG when `second` does not start where `first` ends; or -ENOMEM.
 */
int series_join(struct patch_file *first, struct patch_file *second);
