/* C++ that every object gets a copy of, and of which the linker keeps one. */
#pragma once

template <typename T> T larger(T a, T b)
{
	if (a > b)
		return a; // the first
	return b;
}

inline int checked(int x)
{
	if (x < 0)
		throw x; // thrown
	return larger(x, 5);
}

int in_object(int x);
int in_library(int x);
