#include "toolchain/gcov/mend.h"

#include <errno.h>

#include "toolchain/gcov/flow.h"

static void store_counters(const struct gcov_flow *flow, uint8_t *counters)
{
	for (size_t i = 0; i < flow->arc_count; i++)
		if (flow->arcs[i].counted)
			counters = mempcpy(counters, &flow->arcs[i].count, 8);
}

int gcov_mend(struct buffer *image, const struct gcov_notes *notes, bool cut_short,
	      json_object *names, struct error *error)
{
	_cleanup_(gcov_flow_deinit) struct gcov_flow flow = {0};
	struct gcda_function function;
	struct gcda_reader reader;
	int r = gcda_reader_init(&reader, "a profile", image, error), mended = 0;

	while (r >= 0 && (r = gcda_read_function(&reader, &function, error)) > 0) {
		const struct gcda_array *arcs = &function.arrays[GCOV_ARCS];

		if (!(function.kinds & 1U << GCOV_ARCS) || !arcs->data)
			continue;

		const struct gcov_notes_function *graph =
			gcov_notes_function(notes, &function.identity);
		int solved = graph ? gcov_flow_solve(&flow, notes, graph, arcs) : -EBADMSG;

		if (solved == -ENOMEM)
			return error_no_memory(error);
		if (solved < 0 || !gcov_flow_mend(&flow, cut_short))
			continue;
		store_counters(&flow, image->data + (arcs->data - image->data));
		if (names && !json_append(names, json_text(graph->name)))
			return error_no_memory(error);
		mended++;
	}
	return r < 0 ? r : mended;
}
