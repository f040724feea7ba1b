#include <csignal>

#include "generic.h"

int main(int argc, char **)
{
	int sum = larger(2.0, 1.0) > 0;

	for (int i = -2; i < 8; i++) {
		try {
			sum += checked(i) + in_object(i) + in_library(i);
		} catch (int) {
			sum--;
		}
	}
	if (argc > 1)
		raise(SIGKILL);
	return sum == 0;
}
