#include "pool.h"

#include <stdbool.h>

#include "file.h"

#define FIRST_CHUNK_BYTES (16 << 10)
#define MAX_CHUNK_BYTES (2 << 20) /* a huge page */

struct jit_pool_chunk {
	struct jit_pool_chunk *older;
	size_t size;
};

void jit_pool_deinit(struct jit_pool *pool)
{
	while (pool->chunks) {
		struct jit_pool_chunk *chunk = pool->chunks;

		pool->chunks = chunk->older;
		munmap(chunk, chunk->size);
	}
}

static bool add_chunk(struct jit_pool *pool)
{
	size_t size = pool->chunks ? 2 * pool->chunks->size : FIRST_CHUNK_BYTES;

	if (size > MAX_CHUNK_BYTES)
		size = MAX_CHUNK_BYTES;

	struct jit_pool_chunk *chunk =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunk == MAP_FAILED)
		return false;
	if (size == MAX_CHUNK_BYTES)
		madvise(chunk, size, MADV_HUGEPAGE);
	madvise(chunk, size, MADV_POPULATE_WRITE);
	*chunk = (struct jit_pool_chunk){pool->chunks, size};
	pool->chunks = chunk;
	pool->next = (uint8_t *)(chunk + 1);
	pool->left = size - sizeof(*chunk);
	return true;
}

void *jit_pool_take(struct jit_pool *pool, size_t size)
{
	void **block = pool->free_blocks[size / 8];

	if (block) {
		pool->free_blocks[size / 8] = *block;
		return block;
	}
	if (pool->left < size && !add_chunk(pool))
		return NULL;
	pool->left -= size;
	pool->next += size;
	return pool->next - size;
}

void jit_pool_give_back(struct jit_pool *pool, void *block, size_t size)
{
	*(void **)block = pool->free_blocks[size / 8];
	pool->free_blocks[size / 8] = block;
}
