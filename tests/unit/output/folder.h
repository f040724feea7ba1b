/* A temporary folder, which is the working directory of one test. */
#pragma once

#include "base/json.h"
#include "unit.h"

/* A setup and a teardown for cmocka. */
int folder_enter(void **state);
int folder_leave(void **state);
#define FOLDER_CASE(test) cmocka_unit_test_setup_teardown(test, folder_enter, folder_leave)

/* Makes the folders above the file too. */
void folder_write(const char *path, const char *text);
/* To free(). */
char *folder_read(const char *path);
bool folder_has(const char *path);
json_object *folder_read_json(const char *path);

/* Compares a value with JSON text. */
void assert_json_equal(json_object *value, const char *expected);
void assert_contains(const char *text, const char *part);
