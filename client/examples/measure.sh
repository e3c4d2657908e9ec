#!/bin/sh
# Measures a file with curl and jq: measure.sh part.dat 'trim=5&part=A17'
set -eu
file=${1:?usage: measure.sh FILE [QUERY]}

answer=$(curl --silent --show-error --globoff --noproxy '*' --max-time 120 \
    --header "Authorization: Bearer ${FLATD_TOKEN:-}" --data-binary @- \
    "${FLATD_URL:-http://127.0.0.1:6328}/v1/measurements?${2:-}" <"$file")

printf '%s' "$answer" | jq --raw-output '
    if .surface | not then "\(.detail // .)\n" | halt_error(1) else . end
    | "PV \(.surface.pv_nm) nm, RMS \(.surface.rms_nm) nm",
      "warning: \(.warnings[].message)"'
