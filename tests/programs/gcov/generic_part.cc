/* Compiled twice: as a second object of the program, and as its shared library. */
#include "generic.h"

#ifndef PART
#define PART in_object
#endif

int PART(int x)
{
	return checked(x) + larger<long>(x, 3);
}
