# The Dockerfile, Compose, the package, k8s/, its chart and the alerts. Separate from the other tests,
# because the builds saturate every core.
npm_config_prefer_offline=true npx jest --selectProjects deployment
