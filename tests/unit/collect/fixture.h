/* A collection of modules that clang has built, each with a single counter. */
#pragma once

#include "collect/collection.h"
#include "unit.h"

#define STRINGS(text) ((struct strings){text, sizeof(text)})

/* Reads the module "first" or "second" into the catalog. */
struct tracked_module *fixture_module(struct collection *collection, const char *name);

/* Both give the share a sample in which its module's counter is `count`. `owner` may be NULL. */
void fixture_commit(struct collection *collection, struct contribution *contribution,
		    const struct producer *producer, uint64_t count);
void fixture_view(struct collection *collection, struct contribution *contribution,
		  const struct producer *producer, uint64_t count);

uint64_t fixture_count(const struct tally *tally);
/* The sum of what these records of labels.bin give to one label. */
uint64_t fixture_labelled(struct cursor records, const char *label);
