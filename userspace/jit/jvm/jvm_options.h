/* The options with which a JVM loads profkeep's JVMTI agent (runtime/jvmti) at its start. */
#pragma once

/*
 * The words to put in JAVA_TOOL_OPTIONS, to free(); or NULL when out of memory. Put them before the
 * user's own, so that the user's win. `program` is the first word of the command.
 *
 * A JVM does not start if it cannot load its agent. So the agent is left out, with a message, if it
 * is not installed, or if `program` or the default `java` is a JVM for another kind of machine.
 * Where its path would not do, as under /root, the words name a copy in /var/tmp. The copy stays,
 * because processes that outlive the recording keep the variable.
 */
char *jvm_options(const char *program);

/* The path of the installed agent, to free(); or NULL. */
char *jvm_find_agent(void);
