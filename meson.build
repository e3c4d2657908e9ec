project(
  'flatd',
  'c',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'werror=true', 'optimization=3', 'debug=true', 'b_pie=true'],
)

cc = meson.get_compiler('c')
root = include_directories('.')

# No -ffast-math, ever: NaN marks missing pixels, and sums must keep their order. Doing without errno
# and traps changes no value, and lets GCC vectorise loops that test for NaN.
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFLATD_VERSION="@0@"'.format(meson.project_version()),
  '-fno-math-errno',
  '-fno-trapping-math',
  '-ffp-contract=off',
  '-fstack-protector-strong',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  cc.get_supported_arguments('-mpopcnt'),
  language: 'c',
)

add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

# glibc's checks need an optimiser, and would hide calls from a sanitizer. Level 2 checks only buffers
# whose size is known when compiling, which a frame's never is.
if get_option('optimization') not in ['plain', '0'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif

if get_option('fuzz')
  unguided = meson.project_source_root() / 'tests/fuzz/unguided.txt'
  add_project_arguments('-fsanitize-coverage-ignorelist=' + unguided, language: 'c')
endif

# Loops join their tests with & so that they have no branches, and can be vectorised.
if cc.get_id() == 'clang'
  add_project_arguments(cc.get_supported_arguments('-Wno-bitwise-instead-of-logical'), language: 'c')
endif

xxhash = dependency('libxxhash')
if cc.has_function('XXH3_128bits_dispatch', prefix: '#include <xxh_x86dispatch.h>', dependencies: xxhash)
  add_project_arguments('-DHAVE_XXH_DISPATCH', language: 'c')
endif

libzmq = dependency('libzmq', include_type: 'system')

subdir('optics')
subdir('gpu')
subdir('proto')
subdir('daemon')
subdir('client')
subdir('docs')
subdir('deploy')
subdir('tests')
