/* Runs the test that its argument names. */
#include <string.h>

#include "src/shop.h"

int main(int argc, char **argv)
{
	const char *test = argv[argc - 1];

	if (!strcmp(test, "first"))
		return price(0) != 12;
	if (!strcmp(test, "second"))
		return price(1) != 25;
	if (!strcmp(test, "other"))
		return price(7) != 36;
	if (!strcmp(test, "negative"))
		return discount(-5, 0) != -1;
	if (!strcmp(test, "member"))
		return discount(200, 1) != 185;
	if (!strcmp(test, "guest"))
		return discount(200, 0) != 199;
	if (!strcmp(test, "light"))
		return shipping(1) != 0;
	return shipping(5) != 15;
}
