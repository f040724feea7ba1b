#include "shared.h"

int used(int value)
{
	return least(sign(value), 5);
}
