# Lua as a shared library, with debug information. `lua` is a link to its sources.

project('lua', 'c', default_options: ['buildtype=debugoptimized'])

cc = meson.get_compiler('c')
assert(cc.get_id() == 'clang' and cc.has_function('mkstemp') and cc.sizeof('short') == 2)

sources = run_command('sh', '-c', 'ls lua/*.c', check: true).stdout().split()
shared_library('lua', sources, c_args: '-DLUA_USE_POSIX', dependencies: cc.find_library('m'))
