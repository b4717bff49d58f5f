# identity.sh installs the API server and the controller manager, and production.sh installs kubectl.
debian iproute2
conda_forge helm kubernetes-helm
PATH="$CI_TOOLS/helm/bin:$PATH"
