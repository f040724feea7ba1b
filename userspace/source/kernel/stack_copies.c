#include "source/kernel/stack_copies.h"

#include <string.h>

#include "base/array.h"

void stack_copy_destroy(struct stack_copy *copy)
{
	free(copy->areas);
	free(copy->runs);
	buffer_deinit(&copy->bytes);
	free(copy);
}

void stack_copies_deinit(struct stack_copies *copies)
{
	HASH_DESTROY(copies->waiting, stack_copy_destroy);
}

static struct stack_copy *find_copy(struct stack_copies *copies, uint32_t stream, uint64_t serial)
{
	struct stack_copy *copy;

	HASH_FIND(hh, copies->waiting, &stream, sizeof(stream), copy);
	if (!copy || copy->serial == serial)
		return copy;
	/* The stream has gone on to another stack, so this one's record was dropped. */
	HASH_DEL(copies->waiting, copy);
	stack_copy_destroy(copy);
	return NULL;
}

static struct stack_copy *get_copy(struct stack_copies *copies, const struct part_head *head)
{
	struct stack_copy *copy = find_copy(copies, head->stream, head->serial);

	if (copy || !(copy = calloc(1, sizeof(*copy))))
		return copy;
	copy->stream = head->stream;
	copy->serial = head->serial;
	HASH_ADD(hh, copies->waiting, stream, sizeof(copy->stream), copy);
	if (HASH_ADD_FAILED(copy))
		free(TAKE_PTR(copy));
	return copy;
}

static bool add_area(struct stack_copy *copy, const struct area_part *part)
{
	if (ARRAY_RESERVE(copy->areas, copy->area_capacity, copy->area_count + 1) < 0)
		return false;
	copy->areas[copy->area_count++] = *part;
	return true;
}

static bool add_memory(struct stack_copy *copy, const struct memory_part *part, size_t size)
{
	struct stack_run run = {{part->address, part->address + size}, copy->bytes.size};

	if (ARRAY_RESERVE(copy->runs, copy->run_capacity, copy->run_count + 1) < 0)
		return false;
	buffer_bytes(&copy->bytes, part->bytes, size);
	if (copy->bytes.size != run.offset + size)
		return false;
	if (copy->run_count && copy->runs[copy->run_count - 1].extent.end == run.extent.start)
		copy->runs[copy->run_count - 1].extent.end = run.extent.end;
	else
		copy->runs[copy->run_count++] = run;
	return true;
}

void stack_copies_add(struct stack_copies *copies, const struct part_head *head, size_t size)
{
	const void *record = head;
	const struct registers_part *registers = record;
	struct stack_copy *copy = get_copy(copies, head);

	if (!copy)
		return;
	switch (head->type) {
	case RECORD_REGISTERS:
		registers_from_kernel(&copy->registers, (const uint64_t *)registers->words);
		copy->has_registers = true;
		copy->part_count++;
		break;
	case RECORD_AREA:
		copy->part_count += add_area(copy, record);
		break;
	case RECORD_STACK_MEMORY:
		copy->part_count += add_memory(copy, record, size - sizeof(struct memory_part));
		break;
	}
}

struct stack_copy *stack_copies_take(struct stack_copies *copies, const struct stack_record *record)
{
	struct stack_copy *copy = find_copy(copies, record->stream, record->serial);

	if (copy)
		HASH_DEL(copies->waiting, copy);
	return copy;
}

bool stack_copy_read(void *context, uint64_t address, void *out, size_t size)
{
	struct stack_copy *copy = context;

	for (size_t i = 0; i < copy->run_count; i++) {
		const struct stack_run *run = &copy->runs[i];

		if (address < run->extent.start || address >= run->extent.end ||
		    size > run->extent.end - address)
			continue;
		memcpy(out, copy->bytes.data + run->offset + (address - run->extent.start), size);
		return true;
	}
	copy->has_missed = true;
	return false;
}
