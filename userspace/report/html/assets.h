/* The styles, the scripts and the data about tests, which the pages of a report share. */
#pragma once

#include "report/html/site.h"

/* Writes them into the report's folder, and sets site->stamp. */
int assets_write(struct site *site, struct error *error);
