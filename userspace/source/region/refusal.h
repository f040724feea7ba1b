/* Telling the user why a linked module could not make a region. */
#pragma once

#include "collect/catalog.h"
#include "runtime/counters/protocol.h"

/* `fd` is the module's file, or -1. With `has_fallback`, the kernel route collects the module. */
void refusal_report(struct catalog *catalog, const struct protocol_message *fields, int fd,
		    bool has_fallback, struct findings *findings);
