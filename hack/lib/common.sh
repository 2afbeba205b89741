# shellcheck shell=bash disable=SC2034
# Sourced by every script: where things are, and how to talk to the person running it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/scylla-operator/tools
CLUSTERS=${XDG_STATE_HOME:-$HOME/.local/state}/scylla-operator/clusters
export ROOT

case :$PATH: in
  *":$TOOLS/bin:"*) ;;
  *) export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin ;;
esac

step() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

is_linux() { [ "$(uname -s)" = Linux ]; }

own_architecture() { uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }

# What to build for, as Kubernetes names it.
architecture() {
  local name=${ARCHITECTURE:-$(own_architecture)}
  [[ $name =~ ^(amd64|arm64)$ ]] || die "there is no build for $name: set ARCHITECTURE to amd64 or arm64"
  echo "$name"
}

is_cross_build() { [ "$(architecture)" != "$(own_architecture)" ]; }

# The same, as compilers name it.
cpu() { architecture | sed 's/amd64/x86_64/; s/arm64/aarch64/'; }

# Sets `triple` for cargo's --target, and `cargo_target` to the prefix of cargo's variables for it.
choose_target() {
  triple=$(rustc -vV | sed -n 's/^host: //p')
  ! is_cross_build || triple=$(cpu)-unknown-linux-gnu
  cargo_target=CARGO_TARGET_$(tr '[:lower:]-' '[:upper:]_' <<<"$triple")
  is_cross_build || return 0
  "$ROOT/hack/tools" cross
  [ -d "$(rustc --print target-libdir --target "$triple")" ] || rustup target add "$triple"
  export "${cargo_target}_LINKER=$(cpu)-linux-gnu-gcc"
}

is_root() { [ "$(id -u)" = 0 ]; }

# Whether test clusters are dual-stack, with IPv4 first. Docker often lacks IPv6, so there it takes IPV6=1.
has_ipv6() { [ "$IPV6" = 1 ]; }

choose_ip_families() {
  if [ -z "${IPV6:-}" ]; then
    IPV6=0
    if [ -e /proc/net/if_inet6 ] && { [ "${BACKEND:-}" = local ] || ! docker_answers; }; then IPV6=1; fi
  fi
  export IPV6
}

docker_answers() { has docker && docker info >/dev/null 2>&1; }

# Only a Docker engine can be expected to pull the official images.
default_images() { if docker_answers; then echo real; else echo stand-in; fi; }

has_static_busybox() { has busybox && ! ldd "$(command -v busybox)" >/dev/null 2>&1; }

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$output"
}

# wait_until WHAT COMMAND...: repeats COMMAND until it succeeds, for three minutes or WAIT_SECONDS at most.
wait_until() {
  local what=$1 deadline=$((SECONDS + ${WAIT_SECONDS:-180})) output
  shift
  until output=$("$@" 2>&1); do
    [ $SECONDS -lt $deadline ] || die "gave up waiting until $what. Last seen: $output"
    sleep 0.3
  done
}

# Prints the comment at the top of the calling script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}
