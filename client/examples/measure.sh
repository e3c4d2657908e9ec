#!/bin/sh
# Measures a file with curl and jq: measure.sh part.dat 'trim=5&limits=surface.pv_nm<63.3'
# It exits with 4 if the part fails, and with 5 if its verdict is undecided.
set -eu
file=${1:?usage: measure.sh FILE [QUERY]}
case $file in /*) ;; *) file=./$file ;; esac
true <"$file" # curl would send an empty body for a file that it cannot read

# The token goes through a pipe, since any user of this host can read curl's command line.
answer=$(printf 'Authorization: Bearer %s\n' "${FLATD_TOKEN:-}" |
    curl --silent --show-error --globoff --noproxy '*' --max-time 120 \
        --header @- --data-binary "@$file" \
        "${FLATD_URL:-http://127.0.0.1:6328}/v1/measurements?${2:-}") || exit 1

# A result that was stored before there were three outcomes has only `pass`.
outcome='def outcome: .outcome // if .pass then "pass" else "fail" end;'

printf '%s' "$answer" | jq --raw-output "$outcome"'
    if .surface | not then "\(.detail // .)\n" | halt_error(1) else . end
    | "\(.input.quantity // "surface") PV \(.surface.pv_nm) nm, RMS \(.surface.rms_nm) nm",
      (.warnings[] | if .accepted then "accepted: \(.message)"
                     elif .kind == "doubt" then "doubt: \(.message)", "  cure: \(.cure)"
                     else "\(.kind // "warning"): \(.message)" end),
      (.verdict // empty
       | (.limits[] | "\(outcome): \(.figure) is \(.value // "unknown"), and must be \(.relation) \(.limit)"
          + if .within_uncertainty then "; within its uncertainty of \(.uncertainty)" else "" end),
         "verdict: \(outcome | ascii_upcase)")' || exit 1

case $(printf '%s' "$answer" | jq --raw-output "$outcome"'if .verdict then .verdict | outcome else .status end') in
pass | done) exit 0 ;;
fail) exit 4 ;;
undecided) exit 5 ;;
*) exit 1 ;;
esac
