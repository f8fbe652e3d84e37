#!/usr/bin/env bash
# The exported file on ARM64, against this machine: arm64.sh [stream|parity]. Emulation says nothing of speed.
# Needs Debian 12 with qemu-user. The emulated side has that system's own Python, and only onnxruntime and NumPy.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root/lists/partial" "$root/site"
apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 "-oDir::State::Lists=$root/lists" -oDir::State::status=/dev/null -oDir::Cache::pkgcache= -oDir::Cache::srcpkgcache=)
"${apt[@]}" update
(
  cd "$root"
  "${apt[@]}" download python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libstdc++6 libgcc-s1 zlib1g libexpat1 libffi8
  for package in *.deb; do dpkg -x "$package" .; done
)
pip install --quiet --target "$root/site" --only-binary :all: --python-version 3.11 \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 onnxruntime numpy
# onnxruntime crashes on the host's /proc/cpuinfo, and qemu looks in this root first.
mkdir "$root/proc"
printf 'processor: %d\nFeatures: fp asimd\nCPU implementer: 0x41\nCPU architecture: 8\nCPU variant: 0x0\nCPU part: 0xd08\nCPU revision: 3\n\n' \
  $(seq 0 $(($(nproc --all) - 1))) > "$root/proc/cpuinfo"
BARE_PYTHON="env PYTHONHOME=$root/usr PYTHONPATH=$root/site qemu-aarch64 -cpu cortex-a72 -L $root $root/usr/bin/python3.11" \
  python "$(dirname "$0")/fidelity.py" "${1:-stream}"
