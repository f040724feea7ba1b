/* Where killed processes were. deaths.h finds the places. */
#pragma once

#include <stdint.h>

struct death_place {
	const struct module *module; /* of the file that has the code */
	char *file;		     /* as the compiler recorded it; NULL when it is not known */
	uint32_t line;
	char *function; /* the linker's name; NULL when it is not known */
};

/* What is known of each address at which a killed process stood. Start it zeroed. */
struct death_places {
	struct death_frame *frames;
};

void death_places_deinit(struct death_places *places);
