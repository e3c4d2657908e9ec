prefix = get_option('prefix')
source_root = meson.project_source_root()
docdir = get_option('datadir') / 'doc/flatd'

# A system-wide install reads /etc/flatd, as the package does.
confdir = prefix / get_option('sysconfdir') / 'flatd'
if confdir == '/usr/local/etc/flatd'
  confdir = '/etc/flatd'
endif
meson.add_install_script('install-config.sh', source_root / 'config/flatd.ini', confdir / 'flatd.ini')

# systemd looks in lib/, whatever libdir is.
unitdir = 'lib/systemd/system'
services = {
  'flatd.service': {'description': 'Interferometry daemon', 'name': 'flatd', 'flags': ''},
  'flatd@.service': {
    'description': 'Interferometry daemon on GPU %i',
    'name': 'flatd-%i',
    'flags': ' --device %i --node %l-%i',
  },
}
foreach unit, values : services
  configure_file(
    input: 'systemd/flatd.service.in',
    output: unit,
    configuration: values + {'bindir': prefix / get_option('bindir'), 'confdir': confdir},
    install_dir: unitdir,
  )
endforeach

foreach verb : ['watch', 'forward']
  configure_file(
    input: 'systemd/flatd-' + verb + '.service.in',
    output: 'flatd-' + verb + '@.service',
    configuration: {'bindir': prefix / get_option('bindir'), 'confdir': confdir},
    install_dir: unitdir,
  )
endforeach

# A socket unit gives one name to all its descriptors, so each listener has its own.
sockets = [
  {'name': 'http', 'port': 6328, 'purpose': 'HTTP'},
  {'name': 'zmq', 'port': 6329, 'purpose': 'ZeroMQ requests'},
  {'name': 'publish', 'port': 6330, 'purpose': 'published results'},
]
foreach values : sockets
  configure_file(
    input: 'systemd/flatd.socket.in',
    output: 'flatd-@0@.socket'.format(values['name']),
    configuration: values,
    install_dir: unitdir,
  )
endforeach
install_data('systemd/flatd-gpu.service', install_dir: unitdir)
install_data('systemd/sysusers.conf', rename: 'flatd.conf', install_dir: 'lib/sysusers.d')

install_data('completion/flatctl.sh', rename: 'flatctl', install_dir: get_option('datadir') / 'bash-completion/completions')

# The pages quote each program's --help, so they are written once the programs are built.
meson.add_install_script(
  'man/install.py',
  meson.project_build_root() / 'daemon/flatd',
  meson.project_build_root() / 'client/flatctl',
  confdir,
  prefix / get_option('mandir'),
)

# The manual keeps the repository's layout, so that its links hold.
install_data(source_root / 'README.md', source_root / 'CHANGELOG.md', install_dir: docdir)
install_data(source_root / 'config/flatd.ini', install_dir: docdir / 'config')
install_data(
  'debian/copyright',
  'grafana/site-history.json',
  'haproxy/haproxy.cfg',
  'prometheus/alerts.yml',
  preserve_path: true,
  install_dir: docdir / 'deploy',
)
install_subdir(source_root / 'docs', exclude_files: ['meson.build', 'reference.c'], install_dir: docdir)
install_subdir(source_root / 'client/examples', exclude_directories: ['__pycache__'], install_dir: docdir / 'client')
