/* Two nested calls, which the unwinder's test has compiled in several ways. */
typedef void callback(void);

__attribute__((noinline)) int chain_inner(callback *innermost)
{
	volatile int local = 0;

	innermost();
	return local;
}

int chain_outer(callback *innermost)
{
	volatile int local = 0;

	return chain_inner(innermost) + local;
}
