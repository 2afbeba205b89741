#!/usr/bin/env bash
# Lays out the root folder of a stand-in image, then prints its user and its entrypoint.
#
#   rootfs.sh scylla|agent|manager|provisioner BINARY DIR
#
# BINARY is the statically linked stand-in. Pack DIR with every file owned by root.
# BUSYBOX names a static busybox.
set -euo pipefail

usage() {
  echo "usage: $0 scylla|agent|manager|provisioner BINARY DIR" >&2
  exit 2
}

[ $# -eq 3 ] || usage
kind=$1 binary=$2 root=$3
files=$(dirname "${BASH_SOURCE[0]}")/image
busybox=${BUSYBOX:-/bin/busybox}
umask 022

# base USER UID
base() {
  mkdir -p "$root"/{bin,etc,tmp,usr/bin}
  chmod 755 "$root"
  chmod 1777 "$root/tmp"
  install -m 755 "$binary" "$root/usr/bin/stand-in"
  install -m 755 "$busybox" "$root/bin/busybox"
  for applet in $("$busybox" --list); do
    [ "$applet" = busybox ] || ln -sf busybox "$root/bin/$applet"
  done
  printf 'root:x:0:0::/root:/bin/sh\n%s:x:%s:%s::/tmp:/bin/sh\n' "$1" "$2" "$2" >"$root/etc/passwd"
  printf 'root:x:0:\n%s:x:%s:\n' "$1" "$2" >"$root/etc/group"
  echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
  echo "$2:$2"
}

# The binary picks its role from the name that it is called by.
role() { ln -sf /usr/bin/stand-in "$root$1"; }

case $kind in
  scylla)
    base scylla 999
    mkdir -p "$root"/{etc/scylla,etc/scylla.d,var/lib/scylla}
    chmod 1777 "$root/var/lib/scylla"
    install -m 644 "$files"/{scylla.yaml,cassandra-rackdc.properties} "$root/etc/scylla/"
    install -m 755 "$files/scylla-service.sh" "$root/"
    for path in /docker-entrypoint.py /usr/bin/{scylla,nodetool,supervisorctl}; do role "$path"; done
    echo /docker-entrypoint.py
    ;;
  agent)
    base scylla-manager 998
    mkdir -p "$root/etc/scylla-manager-agent"
    echo '# Every setting is at its default.' >"$root/etc/scylla-manager-agent/scylla-manager-agent.yaml"
    role /usr/bin/scylla-manager-agent
    echo /usr/bin/scylla-manager-agent
    ;;
  manager)
    base scylla-manager 998
    role /usr/bin/scylla-manager
    echo /usr/bin/scylla-manager
    ;;
  provisioner)
    base provisioner 997
    role /usr/bin/provisioner
    echo /usr/bin/provisioner
    ;;
  *) usage ;;
esac
