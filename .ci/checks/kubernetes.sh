# The mock pods of each test file listen on the same port.
# Kubernetes discovery, against a real API server.
test/support/kubernetes/in-pod-network.sh npx jest --selectProjects kubernetes --runInBand
