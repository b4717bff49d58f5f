# Functions for .ci/run, and for the scripts in setup/ and checks/.

# Programs are kept outside the checkout, so that a later run can reuse them.
export CI_TOOLS="${CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rollcall-ci}"
export CHECKPOINT_DISABLE=1
mkdir -p "$CI_TOOLS"

step() { printf '\n== %s (at %ds)\n' "$1" "$SECONDS"; }

# in_background COMMAND...: a failure surfaces in wait_for_background_jobs.
BACKGROUND_PIDS=()
in_background() {
  "$@" &
  BACKGROUND_PIDS+=($!)
}

wait_for_background_jobs() {
  local pid
  for pid in "${BACKGROUND_PIDS[@]}"; do wait "$pid"; done
  BACKGROUND_PIDS=()
}

# debian PACKAGE...
debian() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  [[ -n "${APT_UPDATED:-}" ]] || apt-get update -qq
  APT_UPDATED=1
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_forge NAME SPEC...: installs into $CI_TOOLS/NAME.
conda_forge() {
  local prefix="$CI_TOOLS/$1"
  shift
  [[ "$(cat "$prefix/.installed" 2>/dev/null)" == "$*" ]] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.installed"
}

# python_env NAME REQUIREMENT...: creates the virtual environment $CI_TOOLS/NAME.
python_env() {
  local prefix="$CI_TOOLS/$1"
  shift
  [[ "$(cat "$prefix/.installed" 2>/dev/null)" == "$*" ]] && return
  python3 -m venv --clear "$prefix"
  "$prefix/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$*" >"$prefix/.installed"
}

# Exports TEST_DATABASE_URL, for a server that stops when the shell exits.
start_postgres() {
  local port=$((20000 + RANDOM % 10000)) directory
  directory="$(mktemp -d)"
  chown postgres "$directory"
  as_postgres() { (cd / && runuser -u postgres -- "$@" >/dev/null); }
  as_postgres initdb -D "$directory" -A trust -E UTF8 --no-locale --no-sync
  as_postgres pg_ctl start -w -D "$directory" -l "$directory/log" \
    -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=300"
  trap "as_postgres pg_ctl stop -D '$directory' -m immediate; rm -rf '$directory'" EXIT
  export TEST_DATABASE_URL="postgresql://postgres@127.0.0.1:$port/postgres"
}
