/* A program for GCC, with a line for each argument. */
#include <string.h>

int main(int argc, char **argv)
{
	int sum = argc;

	if (!strcmp(argv[1], "hot"))
		sum += 1; /* hot */
	if (!strcmp(argv[1], "cold"))
		sum += 2; /* cold */
	if (!strcmp(argv[1], "mild"))
		sum += 3; /* mild */
	return sum == 0;
}
