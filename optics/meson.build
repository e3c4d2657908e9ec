simd_kernels = []
if host_machine.cpu_family() == 'x86_64'
  instruction_sets = {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mfma'],
  }
  foreach name, flags : instruction_sets
    simd_kernels += static_library(name, 'cpu' / name + '.c', c_args: flags, include_directories: root)
  endforeach
endif

optics_needs = [
  dependency('threads'),
  dependency('openblas', include_type: 'system'),
  dependency('lapacke', include_type: 'system'),
  dependency('libxxhash'),
  cc.find_library('m'),
]

optics = declare_dependency(
  link_with: static_library(
    'optics',
    'absolute/design.c',
    'absolute/detail.c',
    'absolute/diagnosis.c',
    'absolute/diameter.c',
    'absolute/figure.c',
    'absolute/outline.c',
    'absolute/planning.c',
    'absolute/reading.c',
    'absolute/refine.c',
    'absolute/solution.c',
    'average.c',
    'bitmask.c',
    'cache.c',
    'circle.c',
    'cpu/cpu.c',
    'cpu/descent.c',
    'cpu/plain.c',
    'cpu/team.c',
    'error.c',
    'fit.c',
    'gram.c',
    'harmonics.c',
    'islands.c',
    'padding.c',
    'patch.c',
    'plan.c',
    'precision.c',
    'pupil.c',
    'quadrature.c',
    'simulate.c',
    'solver.c',
    'warp.c',
    'zernike.c',
    link_with: simd_kernels,
    dependencies: optics_needs,
    include_directories: root,
  ),
  dependencies: optics_needs,
  include_directories: root,
)
