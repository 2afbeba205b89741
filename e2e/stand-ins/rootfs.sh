#!/usr/bin/env bash
# Lays out the root folder of a stand-in image, then prints its user, its entrypoint, and the folders
# that the user owns.
#
#   rootfs.sh scylla|agent|manager|provisioner PROGRAMS DIR
#
# PROGRAMS is a folder with static Linux builds of stand-in, bash and busybox, and busybox's list of
# applets. None of them is run, so this works on any system.
set -euo pipefail

usage() {
  echo "usage: $0 scylla|agent|manager|provisioner PROGRAMS DIR" >&2
  exit 2
}

[ $# -eq 3 ] || usage
kind=$1 programs=$2 root=$3
files=$(dirname "${BASH_SOURCE[0]}")/image
umask 022

# base USER UID
base() {
  mkdir -p "$root"/{bin,etc,tmp,usr/bin}
  chmod 755 "$root"
  chmod 1777 "$root/tmp"
  install -m 755 "$programs/stand-in" "$root/usr/bin/"
  install -m 755 "$programs"/{bash,busybox} "$root/bin/"
  ln -sf /bin/bash "$root/usr/bin/bash"
  while read -r applet; do
    [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"
  done <"$programs/applets"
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
    install -m 644 "$files"/{scylla.yaml,cassandra-rackdc.properties} "$root/etc/scylla/"
    install -m 755 "$files/scylla-service.sh" "$root/"
    install -D -m 755 "$files/perftune.sh" "$root/opt/scylladb/scripts/perftune.py"
    for path in /docker-entrypoint.py /usr/bin/{cqlsh,iotune,scylla,nodetool,supervisorctl}; do role "$path"; done
    echo /docker-entrypoint.py
    echo ./etc/scylla ./etc/scylla.d ./var/lib/scylla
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
