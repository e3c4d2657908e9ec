cmocka = dependency('cmocka')
executable('backends', 'unit/backends.c', dependencies: [gpu, cmocka])
executable('engine', 'bench/engine.c', dependencies: gpu)
