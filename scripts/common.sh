# Sourced by the other scripts: moves to the repository's root, and defines the set-up steps.
# Each step does only what is missing.
set -euo pipefail
caller_folder=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH=$PWD/.venv/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
# A compiler for each core, but no more than one for each gigabyte: small boards have few.
gigabytes=$(awk '/^MemTotal/ { print int($2 / 2^20) + 1 }' /proc/meminfo)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(OMP_THREAD_LIMIT=$gigabytes nproc)}

announce() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS" >&2; }

# Calls the script's function part_NAME for each name.
run_parts() {
  local part
  for part; do
    [[ $(type -t "part_$part") ]] || { echo "error: there is no part named $part" >&2 && exit 2; }
  done
  for part; do
    announce "$part"
    "part_$part"
  done
}

apt_install() {
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  announce "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

install_build_tools() {
  apt_install ca-certificates cmake flatbuffers-compiler g++ libbenchmark-dev libcli11-dev libexif-dev \
    libflatbuffers-dev libfmt-dev libgmock-dev libgtest-dev libminizip-dev libprotozero-dev \
    libsndfile1-dev libstb-dev libxxhash-dev ninja-build nlohmann-json3-dev opencl-c-headers \
    pkg-config python3-dev python3-venv python3-xstatic-dagre
}

# Devices that need no GPU: PoCL compiles for the processor, and Oclgrind simulates one.
install_opencl() { apt_install ocl-icd-opencl-dev oclgrind pocl-opencl-icd; }

# Makes .venv and configures build/release. Arguments go to CMake.
configure() {
  install_build_tools
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  pip install -q nanobind numpy scikit-build-core
  cmake --preset release --log-level=WARNING "$@"
}

# Configures build/arm64. An Arm host's own compiler has the cross compiler's name.
configure_arm64() {
  install_build_tools
  [[ $(dpkg --print-architecture) == arm64 ]] || apt_install g++-aarch64-linux-gnu
  apt_install googletest
  cmake --preset arm64 --log-level=WARNING "$@"
}

# Installs Twite into .venv; the arguments are pip's, such as ".[test]". The wheel is built in
# build/release, so the tests reuse its objects.
install_twite() {
  configure
  announce "Building Twite"
  cmake --build --preset release --target twite_cli twite_python
  pip install -q --no-build-isolation --config-settings=build-dir=build/release "$@"
}
