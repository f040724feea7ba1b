/* The functions of one line, for tests of evaluate_label(). */
#pragma once

#include "toolchain/reporting.h"

struct line_search {
	struct stretch_visitor visitor;
	uint32_t line;
	struct function_set *functions;
};

static inline int keep_if_at_line(struct stretch_visitor *visitor, const struct stretch *stretch)
{
	struct line_search *search = CONTAINER_OF(visitor, struct line_search, visitor);

	if (search->line < stretch->first_line || search->line > stretch->last_line)
		return 0;
	return function_set_add(search->functions, stretch->function);
}

static inline int functions_at_line(struct module *module, struct coverage_sink *sink,
				    uint32_t line, struct function_set *out)
{
	struct line_search search = {{keep_if_at_line}, line, out};
	struct error error;

	out->count = 0;

	int r = module->toolchain->reporting->list_stretches(module, sink, &search.visitor, &error);

	function_set_sort(out);
	return r;
}
