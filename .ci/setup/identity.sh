conda_forge kubernetes kubernetes-server etcd
export TEST_KUBERNETES_BIN="$CI_TOOLS/kubernetes/bin"
