subdir('lib')

# Each step of the site's schema becomes a C string. A released step never changes: add another.
schema_steps = []
foreach step : ['flatctl/forward/schema-1.sql']
  sql = import('fs').read(step)
  schema_steps += '"' + sql.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n') + '"'
endforeach
configure_file(output: 'schema_steps.h', configuration: {'SCHEMA_STEPS': ', '.join(schema_steps)})

executable(
  'flatctl',
  'flatctl/absolute_plan.c',
  'flatctl/absolute_solve.c',
  'flatctl/acquisition.c',
  'flatctl/ask.c',
  'flatctl/basis.c',
  'flatctl/complete.c',
  'flatctl/copy.c',
  'flatctl/export.c',
  'flatctl/files.c',
  'flatctl/flatctl.c',
  'flatctl/forward/forward.c',
  'flatctl/forward/postgres.c',
  'flatctl/forward/site.c',
  'flatctl/history.c',
  'flatctl/keygen.c',
  'flatctl/list_text.c',
  'flatctl/measure.c',
  'flatctl/output.c',
  'flatctl/part_name.c',
  'flatctl/practice/bench.c',
  'flatctl/practice/sets.c',
  'flatctl/procedures/derive.c',
  'flatctl/procedures/match.c',
  'flatctl/procedures/verbs.c',
  'flatctl/progress.c',
  'flatctl/set_list.c',
  'flatctl/simulate.c',
  'flatctl/stack.c',
  'flatctl/statistics.c',
  'flatctl/status.c',
  'flatctl/terminal.c',
  'flatctl/watch/examine.c',
  'flatctl/watch/folder.c',
  'flatctl/watch/group.c',
  'flatctl/watch/journal.c',
  'flatctl/watch/watch.c',
  link_with: libflatd,
  dependencies: [libflatd_needs, dependency('libpq', include_type: 'system')],
  install: true,
)

executable('example', 'examples/measure.c', include_directories: 'lib', link_with: libflatd, dependencies: libflatd_needs)
