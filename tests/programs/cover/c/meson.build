project('parts', 'c', default_options: ['buildtype=release', 'werror=true', 'b_lto=true'])

meson.get_compiler('c').run('int main(void) { return 0; }')

static_library('idle', 'idle.c')
test('check', executable('check', 'main.c', link_with: shared_library('twice', 'twice.c')))
