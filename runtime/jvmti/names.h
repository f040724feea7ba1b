/*
 * Turns the JVM's names into those of Java source. A class comes as a signature, such as
 * "Ljava/util/HashMap;". The results are UTF-8 without control characters, to free(); or NULL when
 * out of memory.
 */
#pragma once

/*
 * Such as "java.util.HashMap.put(Object, Object)", from the descriptor of the method's parameters.
 * Their types keep their packages, except java.lang, so that overloads have distinct names.
 */
char *names_method(const char *class_signature, const char *name, const char *descriptor);
/* Such as "java/util/HashMap.java". Without a `source_name`, "java/util/HashMap.class". */
char *names_file(const char *class_signature, const char *source_name);
