#include "collect/label.h"

#include "collect/label_file.h"
#include "toolchain/counts.h"

/*
 * A sum goes to the log early when it has more items than this, and takes more memory than its
 * module's counters.
 */
#define FEW_COUNTS (1 << 19)

struct label_sum {
	struct label_sum *next;
	const struct module *module;
	struct counts counts;
};

static void flush(struct label *label)
{
	for (struct label_sum *sum; (sum = label->sums);) {
		labels_put_record(&label->table->log, label->name, sum->module->id, &sum->counts);
		label->sums = sum->next;
		counts_deinit(&sum->counts);
		free(sum);
	}
}

void label_table_flush(struct label_table *table)
{
	for (struct label *label = table->by_name; label; label = label->hh.next)
		flush(label);
}

void label_table_deinit(struct label_table *table)
{
	buffer_deinit(&table->log);
}

struct label *label_get(struct label_table *table, const char *name)
{
	size_t length = name ? strnlen(name, LABEL_MAX_BYTES) : 0;
	struct label *label;

	if (!length)
		return NULL;
	HASH_FIND(hh, table->by_name, name, length, label);
	if (label)
		return label_hold(label);
	label = calloc(1, sizeof(*label) + length + 1);
	if (label) {
		label->table = table;
		memcpy(label->name, name, length);
		HASH_ADD_KEYPTR(hh, table->by_name, label->name, length, label);
	}
	if (label && !HASH_ADD_FAILED(label))
		return label_hold(label);
	free(label);
	table->failed = true;
	return NULL;
}

struct label *label_hold(struct label *label)
{
	if (label)
		label->holds++;
	return label;
}

void label_release(struct label *label)
{
	if (!label || --label->holds)
		return;
	flush(label);
	HASH_DEL(label->table->by_name, label);
	free(label);
}

void label_add(struct label *label, const struct module *module, const struct counts *counts)
{
	struct label_sum *sum;

	if (!label || !counts->count)
		return;
	LL_SEARCH_SCALAR(label->sums, sum, module, module);
	if (!sum && (sum = calloc(1, sizeof(*sum)))) {
		sum->module = module;
		LL_PREPEND(label->sums, sum);
	}
	if (!sum || counts_add(&sum->counts, counts) < 0)
		label->table->failed = true;
	else if (sum->counts.count > MAX(FEW_COUNTS, module->counter_count / 2))
		flush(label);
}
