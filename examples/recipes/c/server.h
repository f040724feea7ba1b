#pragma once

int square(int number);
/* Answers each number that comes over the socket, until it is killed. */
void serve(int socket);
