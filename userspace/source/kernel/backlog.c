#include "source/kernel/backlog.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/macros.h"
#include "base/memory.h"

/* A round's bytes, read from first to last. */
struct round_reader {
	const struct backlog *backlog;
	uint64_t next_key;
	uint64_t left_bytes;
	size_t cell_offset;
	struct cell cell;
	int failure;
};

uint64_t backlog_tail(const struct backlog *backlog)
{
	/* Pairs with the hooks' addition, which comes after their earlier records in the ring. */
	return __atomic_load_n(&backlog->state->tail, __ATOMIC_ACQUIRE);
}

void backlog_count_waiting(const struct backlog *backlog, int64_t bytes)
{
	__atomic_fetch_add(&backlog->state->waiting_bytes, bytes, __ATOMIC_RELAXED);
}

bool backlog_end_round(const struct backlog *backlog, uint64_t tail)
{
	__u64 *finished = &backlog->state->finished_bytes[tail >> ROUND_SHIFT & 1];
	__u64 size = tail & ROUND_OFFSET_MASK, expected = tail;

	if (!__atomic_compare_exchange_n(&backlog->state->tail, &expected,
					 (tail | ROUND_OFFSET_MASK) + 1, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_RELAXED))
		return false;
	backlog_count_waiting(backlog, size);
	/* Pairs with send_record(). The next round but one uses this counter again. */
	while (__atomic_load_n(finished, __ATOMIC_ACQUIRE) != size)
		sched_yield();
	__atomic_store_n(finished, 0, __ATOMIC_RELAXED);
	return true;
}

/* A cell that BPF could not allocate reads as zeros. */
static void take_next_cell(struct round_reader *reader)
{
	int r = tables_take_cell(reader->backlog->tables, reader->next_key++, &reader->cell);

	if (r < 0)
		memset(&reader->cell, 0, sizeof(reader->cell));
	if (r < 0 && r != -ENOENT)
		reader->failure = r;
	reader->cell_offset = 0;
	backlog_count_waiting(reader->backlog, -(int64_t)MIN(reader->left_bytes, CELL_BYTES));
}

static void read_bytes(struct round_reader *reader, void *out, size_t size)
{
	for (size_t piece; size; size -= piece, out = (uint8_t *)out + piece) {
		if (reader->cell_offset == CELL_BYTES)
			take_next_cell(reader);
		piece = MIN(size, CELL_BYTES - reader->cell_offset);
		memcpy(out, reader->cell.bytes + reader->cell_offset, piece);
		reader->cell_offset += piece;
		reader->left_bytes -= piece;
	}
}

int backlog_read_round(const struct backlog *backlog, uint64_t tail, record_handler *handler,
		       void *context)
{
	struct round_reader reader = {.backlog = backlog,
				      .next_key = tail & ~ROUND_OFFSET_MASK,
				      .left_bytes = tail & ROUND_OFFSET_MASK,
				      .cell_offset = CELL_BYTES};
	uint64_t record[MAX_RECORD_BYTES / 8], header;

	while (reader.left_bytes) {
		read_bytes(&reader, &header, sizeof(header));
		/* After a failure, a word may not be a header. Go on only to free the cells. */
		if (reader.failure)
			continue;

		size_t size = header & ~BACKLOG_IS_BROKEN;

		if (size > MIN(sizeof(record), reader.left_bytes)) {
			reader.failure = -EBADMSG;
			continue;
		}
		read_bytes(&reader, record, ALIGN_UP(size, 8));
		if (size && !(header & BACKLOG_IS_BROKEN) && !reader.failure)
			handler(context, record, size);
	}
	return reader.failure;
}

bool backlog_is_dependable(const struct backlog *backlog)
{
	return !backlog->allocates_late && memory_measure().free_bytes >= backlog->max_bytes;
}
