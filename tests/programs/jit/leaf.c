/* A function that needs no relocation, for JITs that load an object file. */
#ifndef NAME
#define NAME leaf
#endif

unsigned long NAME(unsigned long rounds)
{
	unsigned long value = 1;

	do
		value = value * value * value + 1; /* hot */
	while (--rounds);			   /* loop */
	return value;
}
