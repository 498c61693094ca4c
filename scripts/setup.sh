# shellcheck shell=bash
# Set-up shared by the scripts, which source this file. It prints only when there is work to do,
# and only to stderr, so that stdout stays the program's own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

say() { printf '%s\n' "$*" >&2; }
die() {
  say "$*"
  exit 1
}
have() { command -v "$1" >/dev/null; }

# Lets checkouts in different folders share compiled objects.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

# An active conda environment stands in for apt if it was made from environment.yml. Any other one,
# such as the base that many shells start in, is left out of the build.
conda_env=
if [[ -n ${CONDA_PREFIX:-} && -f $CONDA_PREFIX/lib/pkgconfig/OpenImageIO.pc ]]; then
  conda_env=$CONDA_PREFIX
  # Or CMake would pair the system's headers with the environment's libraries.
  export CMAKE_PREFIX_PATH=$conda_env${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
fi

# packages_in GROUP...: the packages under those headings of apt-packages.txt.
packages_in() {
  awk -v groups=" $* " '
    /^\[/ { wanted = index(groups, " " substr($1, 2, length($1) - 2) " "); next }
    wanted && /^[^#]/ { print $1 }' "$root/scripts/apt-packages.txt"
}

# list_packages GROUP...: what to install by hand on a system without apt.
list_packages() {
  say "gpuimg needs these packages (Debian's names); install your system's equivalents:"
  packages_in "$@" | sed 's/^/  /' >&2
}

# install_packages GROUP...
install_packages() {
  local wanted missing program as_root=()
  if [[ -n $conda_env ]] || ! have apt-get || ! have dpkg-query; then
    # Only programs can be looked for here; a missing library shows when CMake configures.
    local programs=(c++ cmake ninja pkg-config)
    [[ " $* " != *" python "* ]] || programs+=(python3)
    [[ " $* " != *" lint "* ]] || mapfile -t -O "${#programs[@]}" programs < <(packages_in lint)
    for program in "${programs[@]}"; do
      have "$program" && continue
      list_packages "$@"
      die "$program was not found."
    done
    return
  fi

  mapfile -t wanted < <(packages_in "$@")
  mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null |
      sed -n 's/^installed //p'
  ))
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || die "Packages are missing. As root, run: apt-get install ${missing[*]}
Without root, use conda: see docs/install.md."
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One unreachable third-party source fails the update, though our packages may well install.
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# Makes .venv, or brings it up to date with requirements.txt.
install_python() {
  local requirements=$root/scripts/requirements.txt
  cmp -s "$requirements" "$venv/requirements.txt" && return
  say "Installing Python packages into $venv"
  python3 -m venv "$venv" >&2
  "$venv/bin/python" -m pip install -q --disable-pip-version-check -r "$requirements" >&2
  cp "$requirements" "$venv/requirements.txt"
}

# build_folder PRESET: as CMakePresets.json names it.
build_folder() {
  if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build-$1"; fi
}

# The first GPU's compute capability, such as 86; nothing when there is no GPU.
native_architecture() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    sed -n '1s/^\([0-9]*\)\.\([0-9]\)$/\1\2/p' || true
}

# configure PRESET: runs CMake when the settings differ from last time. GPUIMG_WERROR=ON in the
# environment makes warnings errors, and GPUIMG_BLACKWELL=ON adds machine code for those GPUs.
configure() {
  local folder settings architecture options=(--preset "$1" "-DGPUIMG_WERROR=${GPUIMG_WERROR:-OFF}")
  folder=$(build_folder "$1")
  architecture=$(native_architecture)
  [[ $1 != quick || -z $architecture ]] || options+=("-DCMAKE_CUDA_ARCHITECTURES=$architecture")
  ((${architecture:-0} < 100)) || local GPUIMG_BLACKWELL=ON
  options+=("-DGPUIMG_BLACKWELL=${GPUIMG_BLACKWELL:-OFF}")
  # A toolkit that is installed later must be noticed.
  settings="$conda_env: ${options[*]} $(type -ap nvcc || true) $(echo /usr/local/cuda*)"
  settings+=" $(cksum <"$root/CMakePresets.json")"
  [[ -f $folder/build.ninja && $(cat "$folder/settings.txt" 2>/dev/null) == "$settings" ]] && return

  # CMake would keep the compiler and the libraries that it found in another environment.
  [[ ! -f $folder/settings.txt || $(<"$folder/settings.txt") == "$conda_env: "* ]] ||
    rm -f "$folder/CMakeCache.txt"
  if ! cmake -S "$root" --log-level=NOTICE "${options[@]}" >&2; then
    have apt-get || list_packages build
    die "CMake could not configure the preset '$1'."
  fi
  echo "$settings" >"$folder/settings.txt"
}

# build PRESET [TARGET...]
build() {
  local folder
  folder=$(build_folder "$1")
  configure "$1"
  shift
  [[ $(ninja -C "$folder" -n "$@" 2>&1) == *"no work to do"* ]] || ninja -C "$folder" "$@" >&2
}

# The program and the modules that it opens at run time, without the tests.
build_program() { build release app/all core/all; }
