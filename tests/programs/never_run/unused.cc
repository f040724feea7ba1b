#include "shared.h"

long unused(long value)
{
	if (value > 3 && value < 9)
		return twice(value);
	return least(value, 5L);
}
