# production.sh installs Prometheus.
conda_forge traefik 'traefik>=3.7'
PATH="$CI_TOOLS/traefik/bin:$PATH"
