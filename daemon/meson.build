daemon_needs = [
  gpu,
  proto,
  libzmq,
  dependency('inih'),
  dependency('libmicrohttpd'),
  dependency('libsystemd'),
]

daemon = declare_dependency(
  link_with: static_library(
    'daemon',
    'config.c',
    'config_file.c',
    'http/address.c',
    'http/server.c',
    'http/upload.c',
    'lanes.c',
    'log.c',
    'measure.c',
    'measurements.c',
    'pool.c',
    'recent.c',
    'request.c',
    'routes.c',
    'service.c',
    'signals.c',
    'status.c',
    'warm.c',
    'zmq/endpoint.c',
    'zmq/message.c',
    'zmq/publisher.c',
    'zmq/router.c',
    dependencies: daemon_needs,
  ),
  dependencies: daemon_needs,
)

executable('flatd', 'main.c', dependencies: daemon, install: true)
