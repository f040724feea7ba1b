#include "toolchain/llvm/shapes.h"

#include "unit.h"

static uint32_t counter_term(char letter)
{
	return LLVM_FIRST_COUNTER_TERM + letter - 'a';
}

/* Adds the expressions of the word at *text, steps over it, and returns its term. */
static uint32_t read_term(struct llvm_mapping *mapping, const char **text)
{
	uint32_t term = counter_term(*(*text)++);

	for (; **text == '+' || **text == '-'; *text += 2) {
		struct llvm_expression wanted = {term, counter_term((*text)[1]), **text == '+', 0};
		const struct llvm_expression *known = mapping->expressions;
		size_t index = 0;

		/* Like a compiler, give equal expressions one term. */
		while (index < mapping->expression_count &&
		       (known[index].left != wanted.left || known[index].right != wanted.right ||
			known[index].adds != wanted.adds))
			index++;
		mapping->expression_count += index == mapping->expression_count;
		mapping->expressions[index] = wanted;
		mapping->order[index] = index;
		term = LLVM_FIRST_COUNTER_TERM + SHAPE_COUNTERS + index;
	}
	return term;
}

void shape_init(struct shape *shape, const char *text, const uint64_t *counters)
{
	struct llvm_mapping *mapping = &shape->mapping;
	size_t outer = 0;

	*shape = (struct shape){.mapping = {.counter_count = SHAPE_COUNTERS, .file_count = 1}};
	mapping->regions = calloc(SHAPE_MAX_PLACES, sizeof(*mapping->regions));
	mapping->expressions = calloc(SHAPE_MAX_EXPRESSIONS, sizeof(*mapping->expressions));
	mapping->order = calloc(SHAPE_MAX_EXPRESSIONS, sizeof(*mapping->order));
	for (uint32_t line = 1; *text; line++, text += *text == ' ') {
		if (*text == '{') {
			outer = mapping->region_count - 1;
			text++;
		} else if (*text == '}') {
			mapping->regions[outer].end = llvm_position(line, 1);
			text++;
		} else {
			mapping->regions[mapping->region_count++] = (struct llvm_region){
				.start = llvm_position(line, 1),
				.end = llvm_position(line, 9),
				.term = read_term(mapping, &text),
			};
		}
	}
	assert_int_equal(llvm_places_find(&shape->places, mapping), 0);
	memcpy(shape->terms + LLVM_FIRST_COUNTER_TERM, counters,
	       SHAPE_COUNTERS * sizeof(*counters));
	llvm_mapping_evaluate(mapping, shape->terms);
}

void shape_deinit(struct shape *shape)
{
	llvm_mapping_deinit(&shape->mapping);
	llvm_places_deinit(&shape->places);
}
