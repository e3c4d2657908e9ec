# nvcc makes plain objects, and the C compiler links them with CUDA's static runtime. The program
# then starts on a host with no driver, and sanitizer builds need nothing special.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))

if nvcc.found()
  # Nothing here throws, but the CUB of CUDA 12.0 to 12.6 does not compile with -fno-exceptions.
  nvcc_args = [
    '-std=c++17', '--extended-lambda', '-O3', '-lineinfo', '-I', meson.project_source_root(), '-Werror=all-warnings',
    '-Xcompiler=-fPIC,-Wall,-Wextra,-Werror',
  ]
  known = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  supported = ['75', '80', '86', '90', '100', '120']
  gpus = get_option('gpus').length() > 0 ? get_option('gpus') : supported
  # Later cards, and those that this nvcc does not know, compile PTX when the daemon first starts.
  oldest = 'sm_' + gpus[0] in known ? gpus[0] : supported[0]
  nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(oldest)
  foreach sm : gpus
    if 'sm_' + sm in known
      nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(sm)
    endif
  endforeach

  compile_cuda = generator(
    nvcc,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    arguments: nvcc_args + ['@EXTRA_ARGS@', '-MMD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  gpu_sources = compile_cuda.process(
    'cgls/cgls.cu',
    'dense/build.cu',
    'dense/gram.cu',
    'dense/residuals.cu',
    'device/backend.cu',
    'device/decode.cu',
    'device/early_copy.cu',
    'device/upload.cu',
    'fit/deviations.cu',
    'fit/grid_reduce.cu',
    'fit/moments.cu',
    'fit/render.cu',
    'image/fft.cu',
    'image/median.cu',
    'image/pixel_passes.cu',
    'image/points.cu',
    'image/ranks.cu',
    'image/smooth.cu',
    'image/spectrum.cu',
    'image/table.cu',
    'image/windows.cu',
    'mask/islands.cu',
    'mask/measure.cu',
  )
  # Phase and circles are rounded to integers, which must be the CPU's to the last bit.
  gpu_sources = [
    gpu_sources,
    compile_cuda.process('mask/words.cu', 'phase/forest.cu', 'phase/passes.cu', extra_args: '--fmad=false'),
  ]

  # nvcc may be a link or a wrapper, so ask it where its libraries are.
  cuda_dirs = []
  foreach word : run_command(nvcc, '--dryrun', 'probe.o', check: true).stderr().replace('"', ' ').split()
    if word.startswith('-L/')
      cuda_dirs += word.substring(2)
    endif
  endforeach
  gpu_needs = [
    cc.find_library('cudart_static', dirs: cuda_dirs, static: true),
    cc.find_library('stdc++'),
    cc.find_library('dl'),
    cc.find_library('rt'),
  ]
else
  gpu_sources = files('device/absent.c')
  gpu_needs = []
endif

gpu = declare_dependency(
  link_with: static_library('gpu', gpu_sources, dependencies: optics),
  dependencies: [optics, gpu_needs],
)
