proto_needs = [optics, dependency('jansson')]

proto = declare_dependency(
  link_with: static_library(
    'proto',
    'csv.c',
    'flags.c',
    'formats/format.c',
    'formats/npy.c',
    'formats/samples.c',
    'formats/zygo_dat.c',
    'input.c',
    'json.c',
    'measure_options.c',
    'option.c',
    'option_types.c',
    'result.c',
    'secret.c',
    'settings.c',
    'text.c',
    'timestamp.c',
    dependencies: proto_needs,
  ),
  dependencies: proto_needs,
)
