# shellcheck shell=bash
# What the scripts in this folder share. Sourcing it moves to the top of the checkout.
set -euo pipefail

LJPROF_BUILD=$(realpath -m "${LJPROF_BUILD:-$(dirname "${BASH_SOURCE[0]}")/../build}")
export LJPROF_BUILD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck disable=SC2034
readonly arm64_cache=${XDG_CACHE_HOME:-$HOME/.cache}/ljprof-arm64

say() {
    printf '\n== %s\n' "$*"
}

fail() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "this needs root, and there is no sudo. Run it as root, then try again: $*"
    fi
}

# Prints the packages of the named lists in scripts/packages.
listed_packages() {
    (cd scripts/packages && sed 's/#.*//; /^\s*$/d' "$@")
}

# Installs what is missing of those.
install_packages() {
    local wanted missing package
    mapfile -t wanted < <(listed_packages "$@")
    if ! command -v apt-get >/dev/null; then
        echo "$0: there is no apt-get, so install your system's forms of these yourself: ${wanted[*]}" >&2
        return
    fi
    missing=()
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
    as_root "${apt[@]}" update
    as_root "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs packages from conda-forge in the folder $1. With --quiet, micromamba would not say why it failed.
install_from_conda() {
    local output
    output=$(micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" 2>&1) ||
        fail "cannot get ${*:2} from conda-forge:"$'\n'"$output"
}

# Builds everything. The arguments are for CMake.
build() {
    say "Building in $LJPROF_BUILD"
    local generator=(-G Ninja)
    [[ ! -e $LJPROF_BUILD/CMakeCache.txt ]] || generator=()
    cmake -S . -B "$LJPROF_BUILD" "${generator[@]}" --log-level=WARNING "$@"
    cmake --build "$LJPROF_BUILD" --parallel "$(nproc)"
}
