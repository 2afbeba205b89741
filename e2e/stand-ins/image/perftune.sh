#!/bin/sh
# Stands in for perftune.py. It changes nothing, and fails as the real one does on a virtual or missing device.
for flag; do
  case $flag in
    --tune=system | --tune=net | --tune=disks | --tune-clock | --irq-cpu-mask=0x*) ;;
    --nic=*) [ -e "/sys/class/net/${flag#*=}" ] ;;
    --dev=md* | --dev=loop* | --dev=dm-*) false ;;
    --dev=*) [ -b "/dev/${flag#*=}" ] ;;
    *) false ;;
  esac || {
    echo "perftune.py: error: $flag" >&2
    exit 2
  }
done
