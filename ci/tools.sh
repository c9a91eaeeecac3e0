# shellcheck shell=bash
# Sourced by the scripts that need Python, Go, Temporal or actionlint; ./pgresidue needs none of
# them. Installs them if they are missing, puts them first on PATH, and sets
#   PGRESIDUE_TOOLS  their conda prefix
# besides what bazel/toolchain.sh sets.

# shellcheck source=bazel/toolchain.sh
source "$(dirname "${BASH_SOURCE[0]}")/../bazel/toolchain.sh"

conda_tools=(actionlint=1.7.12 go-nocgo=1.26.3 pip python=3.12 temporalio-cli=1.7.0)
python_tools=$root/clients/python/requirements-dev.txt
PGRESIDUE_TOOLS=$PGRESIDUE_CACHE_DIR/tools/$(cat - "$python_tools" <<<"${conda_tools[*]}" | sha256sum | cut -c1-12)
export PGRESIDUE_TOOLS PATH=$PGRESIDUE_TOOLS/bin:$PATH
export CGO_ENABLED=0 GOTOOLCHAIN=local GOWORK=off PYTHONNOUSERSITE=1
unset GOROOT PYTHONHOME
# The checks reach only package mirrors, unless this is set; empty means the makers' release.
export PGRESIDUE_PGTT_SOURCE=${PGRESIDUE_PGTT_SOURCE-none}

install_tools() {
  local conda log=$PGRESIDUE_TOOLS.log
  conda=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
  [ -n "$conda" ] || die "the tools come from conda-forge: install micromamba, mamba or conda"
  echo "pgresidue: installing Python, Go and Temporal (0.8 GB) in $PGRESIDUE_TOOLS" >&2
  rm -rf "$PGRESIDUE_TOOLS"
  if ! {
    "$conda" create --yes --quiet --prefix "$PGRESIDUE_TOOLS" --override-channels --channel conda-forge \
      "${conda_tools[@]}" &&
      "$PGRESIDUE_TOOLS/bin/python" -m pip install --no-compile --only-binary :all: --requirement "$python_tools"
  } >"$log" 2>&1 </dev/null; then
    tail -n 20 "$log" >&2
    die "the tools could not be installed; the whole log is $log"
  fi
  touch "$PGRESIDUE_TOOLS/.complete"
}

if [ ! -e "$PGRESIDUE_TOOLS/.complete" ]; then
  mkdir -p "$PGRESIDUE_CACHE_DIR/tools" || die "cannot create $PGRESIDUE_CACHE_DIR; set PGRESIDUE_CACHE_DIR"
  {
    flock 9
    [ -e "$PGRESIDUE_TOOLS/.complete" ] || install_tools
  } 9>"$PGRESIDUE_TOOLS.lock"
fi

# Sets PGRESIDUE_BINARY, unless it is set, to this checkout's launcher, after a build.
use_built_binary() {
  export PGRESIDUE_BINARY=${PGRESIDUE_BINARY:-$root/pgresidue}
  "$PGRESIDUE_BINARY" --version >/dev/null
}
