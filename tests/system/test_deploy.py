"""The units, man pages, alert rules and both ways to install, all in scratch folders."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from support.daemon import BUILD, FLATCTL, FLATD, ROOT, Daemon
from support.files import flat, npy
from support.writers import fits

DEPLOY = ROOT / "deploy"
UNITS = "usr/lib/systemd/system"
PYTHON_CLIENT = "usr/lib/python3/dist-packages/flatd"

pytestmark = [
    pytest.mark.skipif(not DEPLOY.is_dir(), reason="a bundle has no deploy folder"),
    pytest.mark.skipif("san" in BUILD.name, reason="sanitizer builds are not installed"),
]


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def run(*command, quiet=False, **options):
    """Returns the standard output. With `quiet`, a warning is a failure."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not (quiet and done.stderr), done.stderr
    return done.stdout


def setting(unit, key):
    return re.findall(rf"^{key}=(.*)$", unit.read_text(), re.MULTILINE)


def check_measures(monkeypatch, programs, config, wrapper=()):
    """The installed client has the installed daemon recover a planted term."""
    monkeypatch.setattr(Daemon, "program", programs / "flatd")
    monkeypatch.chdir(programs)
    with Daemon(wrapper, config=config) as daemon:
        assert os.path.samefile(f"/proc/{daemon.process.pid}/exe", programs / "flatd")
        client = [*wrapper, programs / "flatctl", "--url", daemon.url]
        run(*client, "simulate", "--coefficients", "power=25")
        result = daemon.get("/v1/measurements/latest").ok()
        daemon.measure(fits(flat()))  # through the installed decoder
    assert result["fit"]["coefficients_nm"][3] == pytest.approx(25, abs=1e-3)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need("meson", "dpkg-deb", "dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("dist")
    quickly = os.environ | {"DPKG_DEB_COMPRESSOR_LEVEL": "0"}
    run(DEPLOY / "package.sh", BUILD, folder, cwd=ROOT, env=quickly)
    (package,) = folder.iterdir()
    return package


@pytest.fixture(scope="module")
def unpacked(package, tmp_path_factory):
    root = tmp_path_factory.mktemp("unpacked")
    run("dpkg-deb", "--extract", package, root)
    return root


def test_the_package_names_its_version_and_libraries(package):
    version = run(FLATD, "--version").split()[1]
    assert package.name == f"flatd_{version}_{run('dpkg', '--print-architecture').strip()}.deb"
    depends = run("dpkg-deb", "--field", package, "Depends")
    for library in ("libc6", "libcurl", "libmicrohttpd", "libpq", "libzmq"):
        assert library in depends
    assert "/usr/local" not in run("dpkg-deb", "--contents", package)


@pytest.fixture(scope="module")
def binaries(unpacked):
    need("readelf")
    found = [*unpacked.glob("usr/bin/*"), *unpacked.glob("usr/libexec/*")]
    found += unpacked.rglob("libflatd.so.*.*")
    assert len(found) == 4
    return found


@pytest.mark.lengthy
def test_lintian_finds_no_error(package):
    need("lintian")
    run("lintian", "--allow-root", "--no-cfg", "--fail-on", "error", package)


def test_the_programs_are_hardened(binaries):
    for binary in binaries:
        elf = run("readelf", "-W", "--file-header", "--segments", "--dynamic", "--dyn-syms", binary)
        for sign in (r"Type: +DYN", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail", r"printf_chk\b"):
            assert re.search(sign, elf), (binary.name, sign)
        assert re.search(r"GNU_STACK .* RW ", elf), binary.name


def test_the_copyright_file_lists_what_is_linked(unpacked, binaries):
    text = (unpacked / "usr/share/doc/flatd/copyright").read_text()
    rows = text.partition("Linked as\n")[2].partition("\n\n")[0].splitlines()
    listed = {name for row in rows for name in re.split(" {2,}", row)[-1].split()}
    needed = r"\(NEEDED\).*\[(ld-linux|[^.]+)"
    linked = set(re.findall(needed, run("readelf", "--dynamic", *binaries)))
    assert linked <= listed
    assert listed - linked <= {"libgcc_s", "libstdc++", "ld-linux"}  # which CUDA brings


def test_the_packaged_python_client_measures(unpacked, daemon, tmp_path):
    (tmp_path / "part.npy").write_bytes(npy(flat()))
    script = "import flatd; print(flatd.__file__, flatd.Client().measure('part.npy', unit='nm'))"
    env = {"PYTHONPATH": (unpacked / PYTHON_CLIENT).parent, "FLATD_URL": daemon.url}
    printed = run(sys.executable, "-BSc", script, env=env, cwd=tmp_path)
    assert printed.startswith(str(unpacked))
    assert f"PV {daemon.measure(npy(flat()))['surface']['pv_nm']:.3f} nm" in printed


def test_the_containers_command_has_sound_settings(unpacked, tmp_path):
    (line,) = re.findall("^ENTRYPOINT (.*)", (ROOT / "Containerfile").read_text(), re.MULTILINE)
    (tmp_path / "flatd-tokens").write_text("write 0123456789abcdef\n")
    line = line.replace("=/etc", f"={unpacked}/etc").replace("/run/secrets", str(tmp_path))
    program, *flags = json.loads(line)
    settings = run(unpacked / "usr/bin" / program, *flags, "--check-config").splitlines()
    assert {"http = 0.0.0.0:6328", "state_dir = /var/lib/flatd"} <= set(settings)


def test_the_package_measures_with_the_checkout_hidden(unpacked, monkeypatch):
    need("unshare", "mount")
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    folders = shlex.join([str(BUILD.resolve()), str(ROOT)])
    hide = f'for folder in {folders}; do mount -t tmpfs none "$folder"; done; exec "$@"'
    wrapper = ("unshare", "-rm", "sh", "-ec", hide, "sh")
    assert run(*wrapper, "ls", "-A", ROOT) == ""
    check_measures(monkeypatch, unpacked / "usr/bin", unpacked / "etc/flatd/flatd.ini", wrapper)


@pytest.mark.parametrize("program", ["flatd", "flatctl"])
def test_packaged_programs_use_only_the_systems_libraries(unpacked, program):
    need("readelf")
    dynamic = run("readelf", "--dynamic", unpacked / "usr/bin" / program)
    assert "NEEDED" in dynamic
    assert not re.search(r"RPATH|RUNPATH", dynamic), dynamic


def test_settings_survive_an_upgrade_and_state_survives_a_purge(package, tmp_path):
    need("systemd-sysusers", "deb-systemd-helper")
    if os.geteuid() != 0:
        pytest.skip("needs root, for dpkg --root")
    for folder in ("var/lib/dpkg", "var/lib/flatd", "var/lib/flatd-1", "var/cache/flatd"):
        (tmp_path / folder).mkdir(parents=True)
    kept = [tmp_path / "var/lib/flatd/results", tmp_path / "var/lib/flatd-1/results"]
    for file in kept:
        file.write_text("measurements")
    dpkg = ["dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log"]
    dpkg += ["--force-depends", "--force-script-chrootless"]
    config = tmp_path / "etc/flatd/flatd.ini"
    enabled = tmp_path / "etc/systemd/system/multi-user.target.wants/flatd.service"

    run(*dpkg, "--install", package)
    assert enabled.is_symlink()
    config.write_text("node = mine\n")
    enabled.unlink()
    run(*dpkg, "--install", package)
    assert config.read_text() == "node = mine\n"
    assert not enabled.is_symlink()

    run(sys.executable, "-m", "compileall", "-q", tmp_path / PYTHON_CLIENT)
    run(*dpkg, "--purge", "flatd")
    assert not (tmp_path / PYTHON_CLIENT).exists()
    assert not config.exists()
    assert not (tmp_path / "var/cache/flatd").exists()
    assert [file.read_text() for file in kept] == ["measurements"] * 2
    assert (tmp_path / "etc/passwd").read_text().startswith("flatd:")


def test_an_install_from_a_clone_measures_once_the_clone_is_gone(tmp_path, monkeypatch):
    need("git", "meson", "ninja")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    config = prefix / "etc/flatd/flatd.ini"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    options = [f"--prefix={prefix}", "-Dcuda=disabled", "-Doptimization=0", "-Ddebug=false"]
    run("meson", "setup", "build", *options, cwd=clone)
    run("meson", "install", "-C", "build", cwd=clone)
    assert config.read_text() == (clone / "config/flatd.ini").read_text()
    config.write_text("node = mine\n")
    run("meson", "install", "-C", "build", cwd=clone)
    assert config.read_text() == "node = mine\n"
    shutil.rmtree(clone)

    unit = prefix / "lib/systemd/system/flatd.service"
    assert setting(unit, "ExecStart") == [f"{prefix}/bin/flatd --config {config}"]
    check_measures(monkeypatch, prefix / "bin", config)


def test_systemd_accepts_every_unit(unpacked, tmp_path):
    need("systemd-analyze", "man")
    # verify wants each command and man page to exist.
    for unit in (unpacked / UNITS).iterdir():
        text = unit.read_text().replace("=/usr/bin/flat", f"={unpacked}/usr/bin/flat")
        (tmp_path / unit.name).write_text(text)
    units = [str(unit).replace("@.", "@1.") for unit in tmp_path.iterdir()]
    assert len(units) == 8
    # Without --recursive-errors, an unknown key passes.
    verify = ["systemd-analyze", "verify", "--recursive-errors=no"]
    run(*verify, *units, env=os.environ | {"MANPATH": str(unpacked / "usr/share/man")})


@pytest.mark.parametrize("name", ["flatd.service", "flatd@.service"])
def test_the_sandbox_is_tight_but_lets_cuda_and_zeromq_work(unpacked, name):
    need("systemd-analyze")
    unit = unpacked / UNITS / name
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5
    assert setting(unit, "DeviceAllow") == ["char-nvidia* rw"]
    assert "AF_NETLINK" in setting(unit, "RestrictAddressFamilies")[0]
    assert not setting(unit, "(?:PrivateDevices|ProcSubset|MemoryDenyWriteExecute)")


@pytest.mark.parametrize("name", ["flatd.service", "flatd@.service"])
def test_the_default_limits_fit_in_the_units_memory(unpacked, name):
    unit = unpacked / UNITS / name
    found = re.findall(r"^(\w+) = (\d+)$", run(FLATD, "--check-config"), re.MULTILINE)
    keys = {key: int(value) for key, value in found}
    copies_mib = keys["pool_mib"]  # each decoder has one of its upload
    decoders_mib = keys["decoders"] * keys["decoder_mib"] + copies_mib
    others_mib = keys["cache_mib"] + keys["solve_mib"] + keys["connections"] * 3 / 4 + 128
    (most,) = setting(unit, "MemoryMax")
    assert keys["pool_mib"] + decoders_mib + others_mib < int(most.removesuffix("G")) * 1024
    assert setting(unit, "OOMPolicy") == ["continue"]


def test_an_instance_has_its_own_gpu_name_settings_and_state(unpacked, tmp_path):
    unit = unpacked / UNITS / "flatd@.service"
    (tmp_path / "flatd-1.ini").write_text("http = 127.0.0.1:6338\n")
    (command,) = setting(unit, "ExecStart")
    command = command.replace("%i", "1").replace("%l", "lab").replace("/etc/flatd", str(tmp_path))
    lines = run(*f"{unpacked}{command} --check-config".split()).splitlines()
    assert {"device = 1", "node = lab-1", "http = 127.0.0.1:6338"} <= set(lines)
    assert setting(unit, "StateDirectory") == ["flatd-%i"]


@pytest.mark.parametrize("key", ["http", "zmq", "publish"])
def test_each_socket_unit_holds_the_default_address(unpacked, key):
    unit = unpacked / UNITS / f"flatd-{key}.socket"
    default = re.search(rf"^{key} = (?:tcp://)?(.*)", run(FLATD, "--check-config"), re.MULTILINE)
    assert setting(unit, "ListenStream") == [default[1]]
    assert setting(unit, "FileDescriptorName") == [key]


def test_man_pages_render_cleanly_and_name_every_option(unpacked):
    need("man", "groff")

    def page(name):
        env = os.environ | {"MANPATH": str(unpacked / "usr/share/man"), "MANWIDTH": "80"}
        return run("man", "--warnings=w", name, env=env | {"LC_ALL": "C.UTF-8"}, quiet=True)

    def entries(text, indent):
        return set(re.findall(rf"^ {{{indent}}}([a-z-][\w-]*)", text, re.MULTILINE))

    own, keys = run(FLATD, "--help").split("Configuration keys:")
    keys = {flag[2:].replace("-", "_") for flag in entries(keys, 2)}
    assert "pool_mib" in keys
    assert keys <= entries(page("flatd.ini"), "5,7")
    assert entries(own, 2) <= entries(page("flatd"), "5,7")

    flatctl = page("flatctl")
    verbs = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", run(FLATCTL, "--help"), re.MULTILINE)
    assert {"measure", "absolute solve"} <= set(verbs)
    for verb in verbs:
        assert f"flatctl {verb}" in flatctl
        assert entries(run(FLATCTL, *verb.split(), "--help"), 2) <= entries(flatctl, "5,7")


def test_the_manual_is_installed_without_source_files(unpacked):
    manual = unpacked / "usr/share/doc/flatd"
    assert (manual / "docs/deploying.md").exists()
    assert (manual / "deploy/haproxy/haproxy.cfg").exists()
    assert (manual / "client/examples/measure.c").exists()
    assert not [file for file in manual.glob("d*/**/*") if file.suffix in (".c", ".h", ".build")]


def test_each_alert_fires_when_it_should():
    need("promtool")
    rules, cases = DEPLOY / "prometheus/alerts.yml", DEPLOY / "prometheus/alerts_test.yml"
    run("promtool", "check", "rules", rules)
    run("promtool", "test", "rules", cases)
    tested = set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert set(re.findall(r"alert: (\w+)", rules.read_text())) == tested


def test_a_program_builds_and_runs_against_the_packaged_library(unpacked, daemon, tmp_path):
    need("cc", "pkg-config", "nm")
    (description,) = unpacked.rglob("flatd.pc")
    libraries = description.parents[1]
    env = os.environ | {"PKG_CONFIG_PATH": description.parent, "LD_LIBRARY_PATH": libraries}
    assert "prefix=/usr\n" in description.read_text()
    flags = run(
        "pkg-config",
        f"--define-variable=prefix={unpacked}/usr",
        "--cflags",
        "--libs",
        "flatd",
        env=env,
    )
    source = unpacked / "usr/share/doc/flatd/client/examples/measure.c"
    run("cc", "-std=c99", "-Wall", "-Werror", source, *flags.split(), "-o", tmp_path / "measure")
    assert "tilt y 5.000 nm" in run(tmp_path / "measure", daemon.url, env=env)
    names = run(
        "nm", "-D", "--defined-only", "--format=just-symbols", libraries / "libflatd.so"
    ).split()
    assert {name.partition("_")[0] for name in names} == {"flatd"}
    assert not re.search("blas|lapack", run("readelf", "--dynamic", libraries / "libflatd.so"))


def test_the_watchers_unit_runs_a_watcher(unpacked, daemon, tmp_path):
    need("systemd-analyze")
    unit, folder = unpacked / UNITS / "flatd-watch@.service", tmp_path / "a folder"
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5
    folder.mkdir()
    (folder / "a.npy").write_bytes(npy(flat()))
    (command,) = setting(unit, "ExecStart")
    env = {
        "FOLDER": folder,
        "OPTIONS": "--once --settle-s 0 --source unit --unit nm",
        "FLATD_URL": daemon.url,
    }
    run(
        "sh",
        "-c",
        f"{unpacked}" + command.replace("${FOLDER}", '"$FOLDER"'),
        env=env | {"STATE_DIRECTORY": tmp_path},
    )
    assert [result["part"] for result in daemon.history(source="unit")] == ["a.npy"]
    assert len(list(tmp_path.glob("watch-*.jsonl"))) == 1


def test_the_forwarders_unit_runs_a_forwarder(unpacked, site):
    need("systemd-analyze")
    unit = unpacked / UNITS / "flatd-forward@.service"
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5
    (command,) = setting(unit, "ExecStart")
    with Daemon() as node:
        result = node.measure(npy(flat()))
        env = {"PGHOST": site.server.folder, "PGDATABASE": site.name, "PGUSER": "admin"}
        env |= {"PGPORT": str(site.server.port), "OPTIONS": "--once --timeout-s 100"}
        env["FLATD_URL"] = node.url
        run("sh", "-c", f"{unpacked}{command}", env=env)
    assert site.column("SELECT id FROM flatd.results") == [result["id"]]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("s", "show statistics status simulate stitch"),
        ("--url http : //a : 1 ab", "absolute"),
        ("absolute ''", "plan solve"),
        ("basis ''", "put list get delete"),
        ("measure a.dat --clear-a", "--clear-aperture --clear-aperture-mm"),
        ("measure --basis = fr", "fringe fringe-extended"),
        ("measure --origin =", "top bottom"),
        ("watch --remove piston,t", "piston,tilt"),
        ("export x --format z", "zygo-dat zemax-sag"),
        ("measure ''", ""),
        ("list --tr", ""),
    ],
)
def test_bash_completes(unpacked, words, offered):
    script = f"""source {unpacked}/usr/share/bash-completion/completions/flatctl
        COMP_WORDS=(flatctl {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _flatctl {unpacked}/usr/bin/flatctl; echo "${{COMPREPLY[*]}}" """
    assert run("bash", "-c", script, quiet=True).strip() == offered
