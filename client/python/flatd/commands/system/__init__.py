"""What differs between Windows and the rest. Both modules have each of these functions."""

import sys

if sys.platform == "win32":
    from flatd.commands.system import windows as host
else:
    from flatd.commands.system import posix as host

changed_ns = host.changed_ns
expand = host.expand
is_hidden = host.is_hidden
is_link = host.is_link
is_open_for_writing = host.is_open_for_writing
is_passing = host.is_passing
lock = host.lock
long_form = host.long_form
open_to_read = host.open_to_read
state_folder = host.state_folder
unquoted = host.unquoted
