"""Command lines that the compiler wrappers must serve, or must leave alone."""
import pytest
from support.compilers import GCC, GXX, NEW_CLANG, OLD_CLANG, OLD_GCC
from support.covering import Project
from support.tools import need
from support.workbench import Workbench

both = pytest.mark.parametrize("compiler", [GCC, OLD_CLANG])


@pytest.fixture(scope="module")
def bench(common_dir):
    (common_dir / "cover-flags").mkdir()
    return Workbench(common_dir / "cover-flags")


@pytest.fixture
def project(bench, work):
    return Project(bench, work, only=["main.c", "twice.c", "idle.c"])


def cover(project, script, options="", **more):
    project.write("build.sh", script)
    return project.sh(f"profkeep cover {options} -- sh -e build.sh", **more)


@both
def test_what_is_left_alone(project, compiler):
    project.write("a.S", ".text\n")
    project.write("configure", "#!/bin/sh\n$CC -O2 -c twice.c -o trial.o; cat trial.o; rm trial.o")
    project.write("ask.sh", """
        CC="$1 -Werror"; export CC; exec 2>&1
        $CC --version; $1 -v; $CC -dumpmachine; $CC -print-libgcc-file-name
        $CC -O2 -E -dM twice.c; $CC -M twice.c; $CC -O2 -S twice.c -o -
        $CC -c a.S; cat a.o; sh ./configure
        echo 'int main(void) { return 0; }' | $CC -x c - -o piped; cat piped
        $CC -m32 -c twice.c -o 32.o; $CC -ffreestanding -c idle.c; cat 32.o idle.o
        $CC -r -nostdlib a.o idle.o -o joined.o; cat joined.o
        $CC -c 2>&1 || echo $?""")
    project.sh(f"sh -e ask.sh {need(compiler)} > plain")
    result = cover(project, f"sh -e ask.sh {compiler} > wrapped; cmp plain wrapped", status=125)
    assert "differ" not in result.stdout and project.run_json()["status"] == 0
    assert "twice.c is not counted: it was built for another machine" in result.stderr
    assert "idle.c is not counted: it was built without the C library" in result.stderr


def test_a_cross_compiler_is_left_alone(project):
    need("aarch64-linux-gnu-gcc")
    result = cover(project, "aarch64-linux-gnu-gcc -shared -Wl,-z,defs idle.c -o cross.so\n"
                            "cc main.c twice.c; ./a.out")
    assert "idle.c is not counted: it was built for another machine" in result.stderr
    project.check("main.c twice.c")


def test_another_compiler_is_left_alone(project):
    project.write("other/cc", f'#!/bin/sh\n[ "$2" != -dM ] && exec {need(GCC)} "$@"')
    project.sh("chmod +x other/cc")
    result = cover(project, "$CC -c idle.c; gcc main.c twice.c; ./a.out", env={"CC": "other/cc"})
    assert "idle.c is not counted: it was built by a compiler that did not" in result.stderr


BUILDS = {
    "static": "$CC -static main.c twice.c",
    "lto": "$CC -O2 -flto -c main.c twice.c; $CC -flto main.o twice.o",
    "partial link": "$CC -c main.c twice.c; $CC -r main.o twice.o -o all.o; $CC all.o",
    "response files": "echo '-c \"twice.c\" -o t.o' > a; echo @a > b; $CC @b; $CC main.c t.o",
    "a language": "$CC -x c main.c twice.c",
    "a header": "echo 'int f(void);' > p.h; $CC -O2 -x c-header p.h -o p.h.gch\n"
                "$CC -O2 -Winvalid-pch -include p.h main.c twice.c",
    "fortified": "$CC -O2 -Wp,-D_FORTIFY_SOURCE=2 -Wall main.c twice.c",
    "#line": "printf '\\n\\nint f(void)\\n#line 1\\n{ return 0; }' > f.c; $CC -c f.c; rm f.c\n"
             "$CC main.c twice.c",
    "own coverage": "$CC --coverage -c main.c twice.c; $CC --coverage main.o twice.o",
    "own coverage in part": "$CC --coverage -c main.c; $CC main.o twice.c",
    "a library": "$CC -shared -fPIC -Wl,--no-undefined twice.c -o t.so; $CC main.c ./t.so",
    "a library without libc": "$CC -shared -fPIC -nostdlib twice.c -o t.so; $CC main.c ./t.so",
    "gold": "$CC -fuse-ld=gold main.c twice.c",
    "lld": "$CC -fuse-ld=lld main.c twice.c",
    "mold": "$CC -fuse-ld=mold main.c twice.c",
}


@both
def test_what_is_served(project, compiler):
    need(compiler)
    for name, build in BUILDS.items():
        result = cover(project, f"rm -f *.o *.so a.out; CC='{compiler} -Werror'\n{build}\n./a.out",
                       status=None)
        assert result.returncode == 0 and "warning" not in result.stderr, (name, result.stderr)
        project.check("main.c twice.c")


@pytest.mark.parametrize("first, second, linker", [
    (GCC, OLD_CLANG, GCC), (GCC, OLD_CLANG, OLD_CLANG), (OLD_GCC, OLD_GCC, GXX),
    (NEW_CLANG, NEW_CLANG, OLD_CLANG), (GCC, OLD_CLANG, f"{GCC} -fuse-ld=lld")])
def test_another_compiler_links(project, first, second, linker):
    need(first), need(second), need(linker.split()[0])
    cover(project, f"{first} -c main.c; {second} -c twice.c; mkdir lib\n"
                   f"ar rcsT lib/libthin.a twice.o; {linker} main.o -Llib -lthin; ./a.out")
    project.check("main.c twice.c")


@both
def test_a_program_without_libc_still_links(project, compiler):
    project.write("start.c", "int idle(void);\nvoid _start(void) { idle(); }\n")
    need(compiler)
    cover(project, f"{compiler} -c start.c idle.c; {compiler} -nostdlib -static start.o idle.o")


def test_an_inline_function_that_needs_optimization(project):
    project.write("fast.c", "inline int zero(void) { return 0; }\n"
                            "int main(void) { return zero(); }\n")
    assert "--keep-optimization" in cover(project, "cc -O2 fast.c", status=1).stderr
    cover(project, "cc -O2 fast.c; ./a.out", "--keep-optimization")


@both
def test_threads_lose_no_count(project, compiler):
    project.write("race.c", """#include <pthread.h>
        static void hit(void) { } /* ran 4000000 */
        static void *work(void *none) { for (int i = 0; i < 2000000; i++) hit(); return none; }
        int main(void)
        {
            pthread_t other;
            pthread_create(&other, 0, work, 0);
            return pthread_join(other, work(0));
        }""")
    need(compiler)
    cover(project, f"{compiler} -c race.c; cc -pthread race.o; ./a.out")
    project.check("race.c")


def test_an_object_whose_code_is_all_made_up_is_no_gap(project):
    project.write("table.cc", "struct a { a(); } one;\n")
    cover(project, f"{OLD_CLANG} -c table.cc; {OLD_CLANG} main.c twice.c; ./a.out")
