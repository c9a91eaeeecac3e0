# shellcheck shell=bash
# Sourced by the launcher and by ci/. Installs the pinned toolchain if it is missing, and sets
#   root                 the checkout
#   PGRESIDUE_CACHE_DIR  where the toolchain and PostgreSQL's builds are kept
#   PGRESIDUE_TOOLCHAIN  the toolchain's conda prefix

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
PGRESIDUE_CACHE_DIR=$(realpath -m "${PGRESIDUE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/pgresidue}")
PGRESIDUE_TOOLCHAIN=$(realpath -m "$PGRESIDUE_CACHE_DIR/toolchain")/$(
  cat "$root"/bazel/{toolchain-lock.txt,install-pg-query} | sha256sum | cut -c1-12
)
export PGRESIDUE_CACHE_DIR PGRESIDUE_TOOLCHAIN

# Exit code 3 is "the machine failed": a broken set-up must never read as a verdict.
die() {
  echo "pgresidue: $*" >&2
  exit 3
}

install_toolchain() {
  local conda list log=$PGRESIDUE_TOOLCHAIN.log
  [ "$(uname -sm)" = "Linux x86_64" ] || die "the platform must be Linux on x86-64, not $(uname -sm)"
  [[ $PGRESIDUE_CACHE_DIR != *[[:space:]]* ]] ||
    die "the compiler cannot live in '$PGRESIDUE_CACHE_DIR'; set PGRESIDUE_CACHE_DIR to a path without spaces"
  conda=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
  [ -n "$conda" ] || die "the toolchain comes from conda-forge: install micromamba, mamba or conda"
  echo "pgresidue: installing the toolchain (2.7 GB) in $PGRESIDUE_TOOLCHAIN" >&2
  : >"$log"
  # A mirror may have dropped an exact build; the versions that matter are also in the specs.
  for list in lock specs; do
    rm -rf "$PGRESIDUE_TOOLCHAIN"
    if "$conda" create --yes --quiet --prefix "$PGRESIDUE_TOOLCHAIN" --override-channels \
      --channel conda-forge --file "$root/bazel/toolchain-$list.txt" >>"$log" 2>&1 </dev/null; then
      "$root/bazel/install-pg-query" "$PGRESIDUE_TOOLCHAIN" >>"$log" 2>&1 </dev/null || break
      touch "$PGRESIDUE_TOOLCHAIN/.complete"
      return
    fi
    echo "pgresidue: bazel/toolchain-$list.txt could not be installed" >&2
  done
  tail -n 20 "$log" >&2
  die "no toolchain; the whole log is $log"
}

if [ ! -e "$PGRESIDUE_TOOLCHAIN/.complete" ]; then
  mkdir -p "$PGRESIDUE_CACHE_DIR/toolchain" || die "cannot create $PGRESIDUE_CACHE_DIR; set PGRESIDUE_CACHE_DIR"
  {
    flock 9
    [ -e "$PGRESIDUE_TOOLCHAIN/.complete" ] || install_toolchain
  } 9>"$PGRESIDUE_TOOLCHAIN.lock"
fi
