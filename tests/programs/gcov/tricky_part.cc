/* The second object of tricky_main.cc. */
#include "tricky.h"

int part(int x)
{
	const long items[] = {x, 4, 9 - x};
	const int others[] = {3, x};

	if (x == 5)
		throw x;
	return (int)largest(items, 3) + largest(others, 2) + shared(x) + clamp(x);
}

int never_called(int x)
{
	const char items[] = {1, (char)x};

	return x ? largest(items, 2) : clamp(x);
}
