# Debian's prometheus has promtool, and conda-forge's does not.
debian haproxy prometheus
conda_forge deployment kustomize kubernetes-client docker-compose coredns
PATH="$CI_TOOLS/deployment/bin:$PATH:/usr/sbin"
