#include "server.h"

#include <unistd.h>

int square(int number)
{
	return number * number;
}

void serve(int socket)
{
	int number;

	while (read(socket, &number, sizeof(number)) > 0) {
		number = square(number);
		if (write(socket, &number, sizeof(number)) < 0)
			break;
	}
}
