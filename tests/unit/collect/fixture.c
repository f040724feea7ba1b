#include "collect/fixture.h"

#include <fcntl.h>
#include <libgen.h>

#include "base/text.h"
#include "collect/label_file.h"
#include "toolchain/llvm/tally.h"

static const struct producer nobody;

struct tracked_module *fixture_module(struct collection *collection, const char *name)
{
	_cleanup_free_ char *test = realpath("/proc/self/exe", NULL);
	_cleanup_free_ char *path = text_format("%s/../collect/%s.so", dirname(test), name);
	_cleanup_close_ int fd = open(path, O_PATH | O_CLOEXEC);
	struct binary *binary = catalog_read_path(&collection->catalog, fd);

	assert_non_null(binary);
	assert_non_null(binary->tracked[0]);
	assert_int_equal(binary->tracked[0]->module->counter_count, 1);
	return binary->tracked[0];
}

static struct snapshot snapshot_of(const struct contribution *contribution, uint64_t count)
{
	struct snapshot snapshot = {0};
	uint64_t address = llvm_module_of(contribution->tracked->module)->counters.address;

	assert_int_equal(snapshot_append(&snapshot, address, count), 0);
	return snapshot;
}

void fixture_commit(struct collection *collection, struct contribution *contribution,
		    const struct producer *producer, uint64_t count)
{
	_cleanup_(snapshot_deinit) struct snapshot now = snapshot_of(contribution, count);

	collection_commit(collection, contribution, producer ? producer : &nobody,
			  (struct sample){.now = &now});
}

void fixture_view(struct collection *collection, struct contribution *contribution,
		  const struct producer *producer, uint64_t count)
{
	_cleanup_(snapshot_deinit) struct snapshot now = snapshot_of(contribution, count);

	collection_view(collection, contribution, producer ? producer : &nobody,
			(struct sample){.now = &now});
}

uint64_t fixture_count(const struct tally *tally)
{
	assert_non_null(tally);
	return llvm_tally_of(tally)->counters[0];
}

uint64_t fixture_labelled(struct cursor records, const char *label)
{
	uint64_t sum = 0;

	while (cursor_left(&records)) {
		struct label_record record;
		struct count count;
		struct error error;

		assert_int_equal(labels_take_record(&records, &record, &error), 0);
		while (strcmp(record.name, label) == 0 && labels_next_count(&record, &count))
			sum += count.value;
	}
	return sum;
}
