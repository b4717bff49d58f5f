debian knot nsd unbound
PATH="$PATH:/usr/sbin"

python_env dns-clients dnspython==2.9.2 dns-aid==0.28.1
export DNS_PYTHON="$CI_TOOLS/dns-clients/bin/python"
