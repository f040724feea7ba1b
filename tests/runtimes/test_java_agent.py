"""The JVMTI agent is built without a JDK or a C library, and must fit the real ones."""
import re
from pathlib import Path

import pytest

from support.java import AGENT, java_home
from support.tools import ROOT, need, run

pytestmark = pytest.mark.usefixtures("work")

# Each of our structures, with the JDK's name for it and for its fields.
LAYOUTS = {
    ("ti_vm_functions", "struct JNIInvokeInterface_"): "get_env=GetEnv",
    ("ti_functions", "jvmtiInterface_1"): """
        set_event_mode=SetEventNotificationMode deallocate=Deallocate
        get_class_signature=GetClassSignature get_source_file_name=GetSourceFileName
        get_method_name=GetMethodName get_method_class=GetMethodDeclaringClass
        get_lines=GetLineNumberTable set_callbacks=SetEventCallbacks
        generate_events=GenerateEvents add_capabilities=AddCapabilities""",
    ("ti_callbacks", "jvmtiEventCallbacks"): """
        vm_init=VMInit vm_death=VMDeath method_load=CompiledMethodLoad
        method_unload=CompiledMethodUnload stub_generated=DynamicCodeGenerated""",
    ("ti_line", "jvmtiLineNumberEntry"): "start=start_location line=line_number",
    ("ti_point", "PCStackInfo"):
        "address=pc depth=numstackframes methods=methods bytecode_indexes=bcis",
    ("ti_record", "jvmtiCompiledMethodLoadRecordHeader"):
        "kind=kind major_version=majorinfoversion next=next",
    ("ti_inlining", "jvmtiCompiledMethodLoadInlineRecord"): "point_count=numpcs points=pcinfo",
}
NUMBERS = """
    VERSION_1_0=VERSION_1_0 ENABLE=ENABLE DISABLE=DISABLE VM_INIT=EVENT_VM_INIT
    VM_DEATH=EVENT_VM_DEATH METHOD_LOAD=EVENT_COMPILED_METHOD_LOAD
    METHOD_UNLOAD=EVENT_COMPILED_METHOD_UNLOAD STUB_GENERATED=EVENT_DYNAMIC_CODE_GENERATED
    RECORD_INLINING=CMLR_INLINE_INFO RECORD_MAJOR_VERSION=CMLR_MAJOR_VERSION"""
CAPABILITIES = """
    GET_SOURCE_FILE_NAME=get_source_file_name GET_LINE_NUMBERS=get_line_numbers
    REPORT_METHOD_LOADS=generate_compiled_method_load_events"""


def pairs(text):
    return [word.split("=") for word in text.split()]


def test_the_declarations_agree_with_a_jdk_s():
    facts = ["sizeof(struct ti_capabilities) == sizeof(jvmtiCapabilities)"]
    facts += [f"(int)TI_{ours} == (int)JVMTI_{theirs}" for ours, theirs in pairs(NUMBERS)]
    facts += [f"!memcmp(&(struct ti_capabilities){{{{TI_CAN_{ours}}}}}, "
              f"&(jvmtiCapabilities){{.can_{theirs} = 1}}, 4)"
              for ours, theirs in pairs(CAPABILITIES)]
    for (our_type, their_type), fields in LAYOUTS.items():
        for ours, theirs in pairs(fields):
            facts += [f"offsetof(struct {our_type}, {ours}) == offsetof({their_type}, {theirs})",
                      f"sizeof((struct {our_type}){{}}.{ours}) == "
                      f"sizeof(({their_type}){{}}.{theirs})"]
    headers = "assert.h stddef.h string.h jvmti.h jvmticmlr.h runtime/jvmti/interface.h".split()
    Path("agree.c").write_text("".join(f"#include <{name}>\n" for name in headers) + "int main() {"
                               + "".join(f"assert(({fact}));\n" for fact in facts) + "}")
    include = java_home() / "include"
    run("gcc", f"-I{ROOT}", f"-I{include}", f"-I{include}/linux", "agree.c")
    run("./a.out")


def test_it_asks_for_no_library_and_exports_only_its_entries():
    assert not re.search("NEEDED|VERNEED", run("readelf", "-d", AGENT).stdout)
    assert re.findall(r"\S+$", run("nm", "-D", "--defined-only", AGENT).stdout, re.M) == [
        "Agent_OnAttach", "Agent_OnLoad"]


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_it_loads_with_either_c_library(compiler):
    Path("load.c").write_text("""
        #include <dlfcn.h>
        #include <stdio.h>
        int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW) && puts(dlerror()); }
    """)
    run(need(compiler), "load.c")
    run("./a.out", AGENT)
