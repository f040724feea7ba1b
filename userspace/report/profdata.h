/* `report --profdata`: the one file that a compiler reads for profile-guided optimisation. */
#pragma once

#include "report/measure.h"

int profdata_write(const struct report_input *input, const char *path, struct error *error);
