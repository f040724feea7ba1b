project('part', 'c')
test('first', executable('probe', '../../../probe.c'), args: 'l')
