# pytest runs these, from unit/test_unit.py.
cmocka = dependency('cmocka')
foreach name : ['backends', 'masks', 'memory']
  executable(name, 'unit' / name + '.c', dependencies: [daemon, cmocka])
endforeach

executable('engine', 'bench/engine.c', dependencies: gpu)
