/*
 * The few parts of the JVM Tool Interface (JVMTI) that the agent uses, after its specification, so
 * that the agent builds without a JDK. The numbers are part of the interface, and never change.
 * tests/runtimes/test_java_agent.py compares them with a JDK's headers.
 */
#pragma once

#include <stdint.h>

#define TI_VERSION_1_0 0x30010000

/* Handles, which only the JVM can look into. */
struct ti_method;
struct ti_class;

/* Each of these points at a table of functions. An environment is one agent's use of JVMTI. */
typedef const struct ti_vm_functions *ti_vm;
typedef const struct ti_functions *ti_env;

enum ti_event {
	TI_VM_INIT = 50,
	TI_VM_DEATH = 51,
	TI_METHOD_LOAD = 68,
	TI_METHOD_UNLOAD = 69,
	TI_STUB_GENERATED = 70,
};

enum ti_mode {
	TI_DISABLE,
	TI_ENABLE
};

/* Bits of the first word of struct ti_capabilities. */
#define TI_CAN_GET_SOURCE_FILE_NAME (1U << 11)
#define TI_CAN_GET_LINE_NUMBERS (1U << 12)
#define TI_CAN_REPORT_METHOD_LOADS (1U << 27)

struct ti_capabilities {
	uint32_t words[4];
};

/* The bytecode from index `start` on belongs to `line`. */
struct ti_line {
	int64_t start;
	int32_t line;
};

/* The methods that are active at one point in compiled code, innermost first. */
struct ti_point {
	const uint8_t *address;
	int32_t depth;
	struct ti_method **methods;
	int32_t *bytecode_indexes;
};

/* HotSpot's `compile_info` is a list of these; jvmticmlr.h in a JDK describes it. */
struct ti_record {
	int32_t kind;
	int32_t major_version;
	int32_t minor_version;
	const struct ti_record *next;
};

#define TI_RECORD_INLINING 2
#define TI_RECORD_MAJOR_VERSION 1

struct ti_inlining {
	struct ti_record header;
	int32_t point_count;
	const struct ti_point *points; /* by rising address */
};

struct ti_callbacks {
	void (*vm_init)(ti_env *env, void *jni, void *thread);
	void (*vm_death)(ti_env *env, void *jni);
	void *events_52_to_67[16];
	void (*method_load)(ti_env *env, struct ti_method *method, int32_t size, const void *code,
			    int32_t map_length, const void *map, const void *compile_info);
	void (*method_unload)(ti_env *env, struct ti_method *method, const void *code);
	void (*stub_generated)(ti_env *env, const char *name, const void *code, int32_t size);
};

/* All these functions return 0 on success. */
struct ti_vm_functions {
	void *slots_1_to_6[6];
	int32_t (*get_env)(ti_vm *vm, ti_env **env, int32_t version);
};

struct ti_functions {
	void *slot_1;
	int (*set_event_mode)(ti_env *env, enum ti_mode mode, enum ti_event event, void *thread,
			      ...);
	void *slots_3_to_46[44];
	int (*deallocate)(ti_env *env, void *memory);
	int (*get_class_signature)(ti_env *env, struct ti_class *owner, char **signature,
				   char **generic);
	void *slot_49;
	int (*get_source_file_name)(ti_env *env, struct ti_class *owner, char **name);
	void *slots_51_to_63[13];
	int (*get_method_name)(ti_env *env, struct ti_method *method, char **name, char **signature,
			       char **generic);
	int (*get_method_class)(ti_env *env, struct ti_method *method, struct ti_class **owner);
	void *slots_66_to_69[4];
	int (*get_lines)(ti_env *env, struct ti_method *method, int32_t *count,
			 struct ti_line **lines);
	void *slots_71_to_121[51];
	int (*set_callbacks)(ti_env *env, const struct ti_callbacks *callbacks, int32_t size);
	int (*generate_events)(ti_env *env, enum ti_event event);
	void *slots_124_to_141[18];
	int (*add_capabilities)(ti_env *env, const struct ti_capabilities *capabilities);
};
