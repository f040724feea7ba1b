/*
 * Prints a flame graph as SVG. The picture is whole without its script (assets/flame.js), which
 * adds zooming and search, and reads all that it needs from the boxes.
 */
#pragma once

#include <stdio.h>

#include "jit/flame/boxes.h"

struct picture {
	const char *title;
	const struct boxes *boxes;
	bool is_html; /* the SVG goes inside a web page */
};

/* The caller checks `out` for errors. */
void picture_print(const struct picture *picture, FILE *out);
