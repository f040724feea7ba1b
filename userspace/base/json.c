#include "base/json.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

json_object *json_text(const char *text)
{
	_cleanup_free_ char *copy = strdup(text);

	if (!copy)
		return NULL;
	text_make_utf8(copy);
	return json_object_new_string(copy);
}

bool json_set(json_object *object, const char *key, json_object *value)
{
	if (object && value && json_object_object_add(object, key, value) == 0)
		return true;
	json_object_put(value);
	return false;
}

bool json_set_text(json_object *object, const char *key, const char *text)
{
	return json_set(object, key, json_text(text));
}

bool json_set_u64(json_object *object, const char *key, uint64_t value)
{
	return json_set(object, key, json_object_new_uint64(value));
}

bool json_set_bool(json_object *object, const char *key, bool value)
{
	return json_set(object, key, json_object_new_boolean(value));
}

bool json_append(json_object *array, json_object *value)
{
	if (array && value && json_object_array_add(array, value) == 0)
		return true;
	json_object_put(value);
	return false;
}

json_object *json_set_array(json_object *object, const char *key)
{
	json_object *array = json_object_new_array();

	return json_set(object, key, array) ? array : NULL;
}

json_object *json_get(json_object *object, const char *key, enum json_type type)
{
	json_object *member = json_object_object_get(object, key);

	return json_object_is_type(member, type) ? member : NULL;
}

const char *json_get_text(json_object *object, const char *key)
{
	return json_object_get_string(json_get(object, key, json_type_string));
}

bool json_get_bool(json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

uint64_t json_get_u64(json_object *object, const char *key)
{
	return json_object_get_uint64(json_get(object, key, json_type_int));
}

size_t json_get_length(json_object *object, const char *key)
{
	json_object *array = json_get(object, key, json_type_array);

	return array ? json_object_array_length(array) : 0;
}

json_object *json_get_item(json_object *object, const char *key, size_t index)
{
	json_object *array = json_get(object, key, json_type_array);

	return array ? json_object_array_get_idx(array, index) : NULL;
}

const char *json_to_text(json_object *value, bool indent)
{
	int layout = indent ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0;

	/* json-c can leave pieces out when an allocation fails, and tells only through errno. */
	errno = 0;

	const char *text =
		json_object_to_json_string_ext(value, layout | JSON_C_TO_STRING_NOSLASHESCAPE);

	return errno == ENOMEM ? NULL : text;
}

static int compare_texts(const void *left, const void *right)
{
	const char *a = json_to_text(*(json_object *const *)left, false);
	const char *b = json_to_text(*(json_object *const *)right, false);

	return a && b ? strcmp(a, b) : 0;
}

void json_sort_by_text(json_object *array)
{
	json_object_array_sort(array, compare_texts);
}

int json_replace_file(int dir_fd, const char *name, json_object *value)
{
	const char *text = json_to_text(value, true);
	_cleanup_free_ char *line = text ? text_format("%s\n", text) : NULL;

	return line ? file_replace(dir_fd, name, line, strlen(line)) : -ENOMEM;
}

int json_read_file(int dir_fd, const char *name, size_t limit, json_object **value)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};
	int r = file_read(dir_fd, name, limit, &content);

	if (r < 0)
		return r;

	json_object *parsed = json_tokener_parse((const char *)content.data);

	if (!parsed)
		return -EBADMSG;
	*value = parsed;
	return 0;
}
