/* A shared library with a leaf of its own. */
static volatile int sink;

__attribute__((noinline)) void library_hit(void)
{
	sink = 1;
}

void library_hits(long count)
{
	while (count--)
		library_hit();
}
