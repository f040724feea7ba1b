#include "collect/deaths.h"

void deaths_note(struct collection *collection, struct process *process,
		 const struct open_call *frames, size_t count)
{
	(void)collection, (void)process, (void)frames, (void)count;
}
