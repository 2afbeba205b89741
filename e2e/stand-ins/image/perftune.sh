#!/bin/sh
# Stands in for perftune.py. It changes nothing, and refuses a card or disk that the Node lacks.
for flag; do
  case $flag in
    --tune=system | --tune=net | --tune=disks | --tune-clock | --irq-cpu-mask=0x*) ;;
    --nic=*) [ -e "/sys/class/net/${flag#*=}" ] ;;
    --dev=*) [ -b "/dev/${flag#*=}" ] ;;
    *) false ;;
  esac || {
    echo "perftune.py: error: $flag" >&2
    exit 2
  }
done
