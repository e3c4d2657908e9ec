# pytest runs these, from unit/test_unit.py.
cmocka = dependency('cmocka')
foreach name : ['backends', 'cgls', 'history', 'images', 'mask_ops', 'masks', 'memory', 'phase', 'solver']
  executable(name, 'unit' / name + '.c', dependencies: [daemon, cmocka])
endforeach

executable('matrices', 'unit/matrices.c', dependencies: [optics, cmocka])
executable('pipeline', 'unit/pipeline.c', dependencies: [optics, cmocka])
executable('host-program', 'host_program.c', include_directories: '..', dependencies: dependency('jansson'))
executable('grabber', 'grabber.c', link_with: libflatd, dependencies: libflatd_needs)
executable('decode', 'bench/decode.c', dependencies: daemon)
executable('fringes', 'bench/fringes.c', dependencies: daemon)
executable('stitch', 'bench/stitch.c', dependencies: daemon)
executable('engine', 'bench/engine.c', dependencies: gpu)

wrapped = ['cancel_check', 'cancelled', 'cpu_backend_new', 'cuda_backend_new']
if get_option('b_sanitize') != 'none'
  wrapped += ['malloc', 'calloc', 'realloc', 'aligned_alloc']
endif
wrap_args = []
foreach name : wrapped
  wrap_args += '-Wl,--wrap=' + name
endforeach

if get_option('fuzz')
  fuzzers = []
  foreach name : ['calibration', 'frames', 'json', 'options', 'zmq']
    fuzzers += executable('fuzz-' + name, 'fuzz' / name + '.c', dependencies: daemon, link_args: '-fsanitize=fuzzer')
  endforeach
  alias_target('fuzzers', fuzzers)
else
  executable(
    'flatd-faulty',
    '../daemon/main.c',
    'faulty/backend.c',
    'faulty/system.c',
    nvcc.found() ? compile_cuda.process('faulty/device.cu') : [],
    c_args: '-U_FORTIFY_SOURCE',
    link_args: wrap_args,
    export_dynamic: true,
    dependencies: daemon,
  )
endif
