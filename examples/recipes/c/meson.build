project('squares', 'c')

check = executable('check', 'check.c', 'server.c')

test('unit', check, args: 'unit')
test('server', check, args: 'server')
