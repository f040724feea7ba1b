/* Where killed processes were. deaths.h finds the places. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct death_place {
	const struct module *module; /* of the file that has the code */
	char *file;		     /* as the compiler recorded it; NULL when it is not known */
	uint32_t line;
	char *function; /* the linker's name; NULL when it is not known */
};

/* The places of one process's threads, as far as they matter. Start it zeroed. */
struct death_choice {
	const struct death_place *best; /* or NULL */
	unsigned best_score;
	bool has_signalled_thread;
	const struct death_place *signalled; /* that thread's; or NULL */
};

/* The place of the process, if `signal` has killed it; or NULL. */
const struct death_place *death_choice_get(const struct death_choice *choice, int signal);

/* What is known of each address at which a killed process stood. Start it zeroed. */
struct death_places {
	struct death_frame *frames;
};

void death_places_deinit(struct death_places *places);
