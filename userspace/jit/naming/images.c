#include "jit/naming/images.h"

#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "jit/naming/image_file.h"

/* An image ends at a longer gap, or at this size: `perf annotate` reads all of its code. */
#define MAX_GAP_BYTES (1 << 20)
#define MAX_SPAN_BYTES (16 << 20)
/* A table refers to the code by 32-bit offsets. */
#define MAX_TABLE_DISTANCE_BYTES (3ULL << 29)
#define MAX_FORK_DEPTH 64

struct layout {
	const struct overview *overview;
	const char *directory;
	const struct area **file_areas; /* the mappings of real files, by pid */
	size_t file_area_count;
	struct image **last; /* where the next image joins the list */
	size_t image_count;
	/* For the present process: its real files at first, and then its functions and tables too.
	 */
	struct range_table taken;
	struct image **open; /* the images that can take more functions */
	size_t open_count;
	size_t open_capacity;
	/* Where the last search for a table's place began and ended. */
	struct range searched;
};

static void layout_deinit(struct layout *layout)
{
	free(layout->file_areas);
	free(layout->open);
	range_table_deinit(&layout->taken);
}

void images_destroy(struct image *images, bool removes_files)
{
	while (images) {
		struct image *image = images;

		images = image->next;
		if (removes_files && image->path)
			unlink(image->path);
		free(image->path);
		free(image->functions);
		free(image);
	}
}

static int compare_area_pids(const void *left, const void *right)
{
	return COMPARE((*(const struct area *const *)left)->pid,
		       (*(const struct area *const *)right)->pid);
}

static int list_file_areas(struct layout *layout)
{
	const struct overview *overview = layout->overview;

	layout->file_areas = calloc(overview->area_count + 1, sizeof(const struct area *));
	if (!layout->file_areas)
		return -ENOMEM;
	for (size_t i = 0; i < overview->area_count; i++)
		if (recorded_file_may_be_program(overview->areas[i].file))
			layout->file_areas[layout->file_area_count++] = &overview->areas[i];
	qsort(layout->file_areas, layout->file_area_count, sizeof(const struct area *),
	      compare_area_pids);
	return 0;
}

/* Fills `taken` with the files that the process ever mapped, or may have inherited. */
static int take_files(struct layout *layout, uint32_t pid)
{
	uint64_t time_ns = UINT64_MAX;

	range_table_deinit(&layout->taken);
	for (int depth = 0; depth < MAX_FORK_DEPTH; depth++) {
		const struct area *key = &(struct area){.pid = pid};
		size_t at = array_count_up_to(&key, layout->file_areas, layout->file_area_count,
					      sizeof(const struct area *), compare_area_pids);

		for (; at && layout->file_areas[at - 1]->pid == pid; at--) {
			const struct area *area = layout->file_areas[at - 1];

			if (area->time_ns <= time_ns &&
			    range_table_set(&layout->taken, area->start, area->end, layout) < 0)
				return -ENOMEM;
		}

		const struct perf_task *birth = forks_find(&layout->overview->forks, pid, time_ns);

		if (!birth)
			break;
		pid = birth->parent_pid;
		time_ns = birth->time_ns;
	}
	return 0;
}

/* libdw takes an image for all the addresses that it spans, so it must not span a library. */
static bool is_out_of_reach(const struct layout *layout, const struct image *image,
			    uint64_t address)
{
	if (address <= image->end)
		return false;
	return address - image->end > MAX_GAP_BYTES || address - image->base > MAX_SPAN_BYTES ||
	       (range_table_overlap(&layout->taken, image->end, address) &&
		!range_table_get(&layout->taken, image->end - 1));
}

static struct image *open_image(struct layout *layout, const struct code_function *function)
{
	struct image *image = malloc(sizeof(*image));

	if (!image)
		return NULL;
	*image = (struct image){
		.pid = function->pid,
		.has_code = function_kind(function) != SOURCE_MAP,
		.base = ALIGN_DOWN(function->address, IMAGE_ALIGNMENT) - IMAGE_HEADER_BYTES,
		.path = text_format("%s/jitted-%u-%zu.so", layout->directory, function->pid,
				    ++layout->image_count),
	};
	*layout->last = image;
	layout->last = &image->next;
	if (!image->path ||
	    ARRAY_RESERVE(layout->open, layout->open_capacity, layout->open_count + 1) < 0)
		return NULL;
	layout->open[layout->open_count++] = image;
	return image;
}

/* The first open image with room for the function, or a new one. Closes those that are too far. */
static struct image *find_image(struct layout *layout, const struct code_function *function)
{
	bool has_code = function_kind(function) != SOURCE_MAP;
	struct image *found = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < layout->open_count; i++) {
		struct image *image = layout->open[i];

		if (!found && is_out_of_reach(layout, image, function->address))
			continue;
		layout->open[kept++] = image;
		if (!found && image->has_code == has_code && image->end <= function->address)
			found = image;
	}
	layout->open_count = kept;
	return found ? found : open_image(layout, function);
}

static int assign(struct layout *layout, struct code_function *function)
{
	struct image *image = find_image(layout, function);

	if (!image || ARRAY_RESERVE(image->functions, image->capacity, image->count + 1) < 0)
		return -ENOMEM;
	image->functions[image->count++] = function;
	image->end = function->address + function->size;
	function->image = image;
	return 0;
}

/* Gives the table the first free addresses after the code, if there are any. */
static int place_table(struct layout *layout, struct image *image)
{
	uint64_t start = image->end;

	/* One address may have had thousands of functions, whose tables then lie in a row. */
	if (layout->searched.start <= start && start < layout->searched.end)
		start = layout->searched.end;
	else
		layout->searched = (struct range){start, start, NULL};
	while (start - image->base < MAX_TABLE_DISTANCE_BYTES) {
		start = ALIGN_UP(start, IMAGE_ALIGNMENT);

		uint64_t end = start + image->table_size;
		const struct range *taken = range_table_overlap(&layout->taken, start, end);
		uint64_t sampled = taken ? 0 : overview_address_in(layout->overview, start, end);

		if (!taken && !sampled) {
			image->table_address = start;
			layout->searched.end = end;
			return range_table_set(&layout->taken, start, end, layout);
		}
		start = taken ? taken->end : sampled + 1;
	}
	return 0;
}

static int write_image(struct layout *layout, struct image *image, struct error *error)
{
	_cleanup_(image_file_deinit) struct image_file file = {.image = image};

	if (image_file_describe(&file) < 0 ||
	    (perf_data_stack_method(layout->overview->data) == STACKS_COPIED &&
	     place_table(layout, image) < 0))
		return error_no_memory(error);

	int r = image_file_write(&file);

	return r < 0 ? error_system(error, r, "cannot write %s", image->path) : 0;
}

/* `functions` are those of one process, by address. */
static int add_process(struct layout *layout, struct code_function **functions, size_t count,
		       struct error *error)
{
	struct image **first = layout->last;
	int r = take_files(layout, functions[0]->pid);

	layout->open_count = 0;
	layout->searched = (struct range){0};
	for (size_t i = 0; i < count && r == 0; i++)
		r = assign(layout, functions[i]);
	for (struct image *image = *first; image && r == 0; image = image->next)
		r = range_table_set(&layout->taken, image->base, image->end, layout);
	if (r < 0)
		return error_no_memory(error);
	for (struct image *image = *first; image && r == 0; image = image->next)
		r = write_image(layout, image, error);
	return r;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct code_function *a = *(struct code_function *const *)left;
	const struct code_function *b = *(struct code_function *const *)right;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(a, b);
}

int images_create(struct functions *functions, const struct overview *overview,
		  const char *directory, struct image **images, struct error *error)
{
	_cleanup_(layout_deinit) struct layout layout = {
		.overview = overview, .directory = directory, .last = images};
	_cleanup_free_ struct code_function **used =
		calloc(functions->count + 1, sizeof(struct code_function *));
	size_t count = 0;
	int r = 0;

	if (!used || list_file_areas(&layout) < 0)
		return error_no_memory(error);
	for (size_t i = 0; i < functions->count; i++)
		if (functions->items[i].is_used)
			used[count++] = &functions->items[i];
	qsort(used, count, sizeof(struct code_function *), compare_addresses);
	for (size_t first = 0, after = 0; first < count && r == 0; first = after) {
		while (after < count && used[after]->pid == used[first]->pid)
			after++;
		r = add_process(&layout, used + first, after - first, error);
	}
	return r;
}
