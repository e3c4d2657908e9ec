executable(
  'flatctl',
  'connection.c',
  'copy.c',
  'flatctl.c',
  'http_connection.c',
  'keygen.c',
  'measure.c',
  'report.c',
  'simulate.c',
  'zmq_connection.c',
  dependencies: [proto, libzmq, dependency('libcurl', version: '>=7.85')],
  install: true,
)
