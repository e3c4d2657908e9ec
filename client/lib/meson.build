# flatctl has its own copy, so that it runs wherever it is put.
libflatd_needs = [proto, libzmq, dependency('libcurl', version: '>=7.85')]
libflatd = static_library(
  'flatd-parts',
  'flatd.c',
  'head.c',
  'http_connection.c',
  'local_connection.c',
  'reply.c',
  'zmq_connection.c',
  gnu_symbol_visibility: 'hidden',
  dependencies: libflatd_needs,
)

shared_library(
  'flatd',
  objects: libflatd.extract_all_objects(recursive: false),
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: libflatd_needs,
  version: meson.project_version(),
  install: true,
)
install_headers('flatd.h')
import('pkgconfig').generate(
  name: 'flatd',
  description: 'A client of the flatd daemon',
  libraries: ['-L${libdir}', '-lflatd'],
)
