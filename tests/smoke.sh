#!/bin/sh
# Smoke-tests a running flatd with curl and a POSIX shell: tests/smoke.sh [URL]
set -eu
url=${1:-${FLATD_URL:-http://127.0.0.1:6328}}
url=${url%/}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# ask STATUS PATH [CURL ARGUMENTS]: leaves the answer in $body.
ask() {
    wanted=$1 path=$2
    shift 2
    body=$(curl --silent --show-error --max-time 30 --write-out '%{http_code}' "$@" "$url$path") ||
        fail "no answer from $url"
    [ "${body%"$wanted"}" != "$body" ] || fail "$path should give $wanted, but gave: $body"
}

# holds TEXT...: the last answer holds one of them.
holds() {
    for text; do
        case $body in *"$text"*) return ;; esac
    done
    fail "expected $1 in: $body"
}

# 8 x 8 16-bit pixels: a chequerboard of 65 and 75, on a tilt of 1 a column. Less its plane, the
# surface has a PV of 10 and an RMS of 5.
frame() {
    for _ in 1 2 3 4; do
        printf 'A\0L\0C\0N\0E\0P\0G\0R\0K\0B\0M\0D\0O\0F\0Q\0H\0'
    done
}

ask 200 /healthz
ask 200 /readyz
ask 200 /v1/info
holds '"backend":'

options='width=8&height=8&dtype=i16&unit=nm&source=smoke-test&keep=none&terms=3'
result=$(frame | { ask 200 "/v1/measurements?$options" --data-binary @- && echo "$body"; })
body=${result#*'"surface":'}
body=${body%%\}*}
holds '"pv_nm":10.0000' '"pv_nm":9.9999' '"pv_nm":10.0,' '"pv_nm":10,'
holds '"rms_nm":5.0000' '"rms_nm":4.9999' '"rms_nm":5.0,' '"rms_nm":5,'

id=${result#*'"id":"'}
id=${id%%\"*}
ask 200 "/v1/measurements/$id"
holds "\"id\":\"$id\""
ask 200 '/v1/measurements/latest?source=smoke-test'
holds '"source":"smoke-test"'

ask 422 "/v1/measurements?$options" --data-binary 'too short'
holds '"code":"length_mismatch"'
ask 400 '/v1/measurements?trims=1' --data-binary 'x'
holds '"code":"unknown_option"'

echo "flatd at $url is working."
