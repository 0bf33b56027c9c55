#!/bin/sh
# Runs an unpacked kit's tests on a GPU. It needs nothing but the driver, and for AMD, ld.lld.
# Usage: test.sh [DEVICE [FLAG...]], where the flags go to `ferrule test` and `ferrule verify`.
kit=$(dirname "$0")
device=${1:-$([ -e /dev/kfd ] && [ ! -e /dev/nvidiactl ] && echo hip || echo cuda)}
[ $# -gt 0 ] && shift
export LD_LIBRARY_PATH="$kit/bin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" FERRULE_CACHE=off

outcome=0
for model in "$kit"/checked/*; do
  "$kit/bin/ferrule" verify "$model" --device="$device" "$@"
  case $? in
    0) ;;
    3) exit 3 ;; # no driver, device or linker
    *) outcome=1 ;;
  esac
done
if [ -d "$kit/cases" ]; then
  "$kit/bin/ferrule" test "$kit/cases" --device="$device" "$@" || outcome=1
else
  echo "The kit has no case folders: make it with FERRULE_TEST_DATA set"
fi
[ $outcome = 0 ] && echo "All passed on $device" || echo "Something FAILED on $device"
exit $outcome
