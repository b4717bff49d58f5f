#!/bin/sh
# Runs a command in new network and mount namespaces. Kubernetes rejects loopback addresses in an
# EndpointSlice, so the mock pods get private ones there, with no route to any other host. Needs root.
set -eu
if [ "${1:-}" != --configure ]; then exec unshare --net --mount "$0" --configure "$@"; fi
shift

ip link set lo up
ip address add 10.244.0.1/16 dev lo
# For a pod that the tests' egress rule excludes.
ip address add 10.245.0.1/32 dev lo
ip address add fd00:244::1/128 dev lo
ip address add fd00:244::2/128 dev lo

# Tests write a service account's files below /var/run.
mount -t tmpfs tmpfs /run
printf '127.0.0.1 localhost\n10.244.255.1 gateway.retail.svc.cluster.local\n' >/run/hosts
mount --bind /run/hosts /etc/hosts

unset KUBECONFIG KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT TEST_DATABASE_URL
export TEST_POD_NETWORK=1 TEST_REUSE_PROCESSES=0
exec "$@"
