/*
 * Building and reading json-c values. Text is made valid UTF-8 on the way in.
 *
 * The builders take over `value`, accept a NULL parent or value as a failed allocation, and return
 * false on failure, so that they chain with &&.
 */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(json_object *, json_object_put)
#define _cleanup_json_ _cleanup_(json_object_put_p)

json_object *json_text(const char *text);

bool json_set(json_object *object, const char *key, json_object *value);
bool json_set_text(json_object *object, const char *key, const char *text);
bool json_set_u64(json_object *object, const char *key, uint64_t value);
bool json_set_bool(json_object *object, const char *key, bool value);
bool json_append(json_object *array, json_object *value);
/* Adds an empty array under `key` and returns it, borrowed; or NULL. */
json_object *json_set_array(json_object *object, const char *key);

/* The member `key`, borrowed. NULL, or 0, if it is missing or has another type. */
json_object *json_get(json_object *object, const char *key, enum json_type type);
const char *json_get_text(json_object *object, const char *key);
uint64_t json_get_u64(json_object *object, const char *key);
bool json_get_bool(json_object *object, const char *key);
/* The length of the array `key`, and one of its items; 0 and NULL when there is no such thing. */
size_t json_get_length(json_object *object, const char *key);
json_object *json_get_item(json_object *object, const char *key, size_t index);

/* Declares `item` as each item of the array `key` in turn. Does not support `break`. */
#define JSON_FOR_EACH(item, object, key)                                                           \
	for (size_t item##_at = 0; item##_at < json_get_length(object, key); item##_at++)          \
		for (json_object * (item) = json_get_item(object, key, item##_at); (item);         \
		     (item) = NULL)

/* Sorts the items of an array by their JSON text. */
void json_sort_by_text(json_object *array);

/* The text lives as long as `value`. NULL when out of memory. */
const char *json_to_text(json_object *value, bool indent);
/* Writes `value`, indented, through file_replace(). 0 or a negative errno. */
int json_replace_file(int dir_fd, const char *name, json_object *value);
/* Parses a whole file of at most `limit` bytes. -EBADMSG when it is not JSON. */
int json_read_file(int dir_fd, const char *name, size_t limit, json_object **value);
