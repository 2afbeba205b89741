#!/bin/sh
# As in the real image, a shell reads the arguments, then splits and globs them.
for file in /etc/scylla.d/*.conf; do
  # shellcheck disable=SC1090  # the entrypoint writes these files
  . "$file"
done
# shellcheck disable=SC2086
exec /usr/bin/scylla --log-to-syslog 0 --log-to-stdout 1 --network-stack posix \
  $SEASTAR_IO $DEV_MODE $CPUSET $SCYLLA_DOCKER_ARGS
